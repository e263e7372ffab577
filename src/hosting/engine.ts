import { LRUCache } from "lru-cache";
import { RequestError } from "../api/request-error";
import { DurableClient } from "../client/durable-client";
import { HubClient } from "../client/hub-client";
import type { HubAddress } from "../client/hub-requests";
import type { Caller } from "../client/known-runs";
import { appSetting } from "../config/app-settings";
import { resolveConnection } from "../config/connections";
import { HUB_NAME } from "../config/hub-name";
import type { Settings } from "../config/settings";
import type { EventGridNotifier } from "../observability/event-grid";
import { observe } from "../observability/observe";
import { WakeAnnouncer } from "../pump/announcer";
import { createRunner, type Runner } from "../runner/runner";
import type { Connection } from "../storage/azure/connection";
import { HubMismatchError } from "../store/format";
import type { Hub } from "../store/hub";
import { recordKeySource, StoredKey } from "../store/management-key";
import { findHub, forClient, type FoundHub, openFoundHub } from "../store/open-hub";
import { systemClock, waitForAll } from "../system/clock";
import { errorText } from "../system/logger";
import type { Program } from "../worker/program";
import { checkStrandsNoHub, type HubSetup, type ReachedHub, reachHub, unknownHubMessage } from "./reach-hub";

const MOST_OTHER_HUBS = 100;
/** More than a runner takes to hand its work back. */
const STOP_MARGIN_MS = 10_000;
const IDLE_KEY_READ_MS = 30_000;
const LONGEST_KEY_WAIT_MS = 1000;

export interface EngineSetup extends HubSetup {
  /** Left out by a process that is only a client. */
  readonly program?: Program;
  /** Whether the logger shows debug lines. */
  readonly logsSteps?: boolean;
}

export interface ClientSetup {
  /** Of the management API, for links. */
  readonly baseUrl: string;
  readonly hub?: HubAddress;
  /** Called whenever links are made. */
  readonly onLinks?: () => void;
  readonly traceParent?: string;
  readonly caller?: Caller;
}

interface OpenHub {
  readonly hub: Hub;
  readonly client: HubClient;
  readonly storedKey: StoredKey;
  /** Only the app's own hub has one. */
  readonly runner?: Runner;
}

/** Wires settings, storage, the hub, its client and its worker together. Nothing opens before it is used. */
export class Engine {
  readonly address: HubAddress;
  readonly #setup: EngineSetup;
  readonly #own: () => Promise<OpenHub>;
  readonly #others = new LRUCache<string, () => Promise<OpenHub>>({ max: MOST_OTHER_HUBS });
  #started: Promise<Runner> | undefined;
  #stopped = false;
  #followsKey = false;

  /** `found` is the engine's own hub, if the caller has just looked for it. */
  constructor(setup: EngineSetup, found?: ReachedHub & FoundHub) {
    const { settings, program } = setup;
    this.#setup = setup;
    this.address = { hubName: settings.hubName, connectionName: settings.connectionName };
    this.#own = untilSuccess(async () => open(setup, found ?? (await findHub(reachHub(setup))), program));
  }

  async hub(): Promise<Hub> {
    return (await this.#own()).hub;
  }

  async hubClient(address: HubAddress = this.address): Promise<HubClient> {
    return (await this.#at(address)).client;
  }

  /** `PERDURE_MANAGEMENT_KEY`, which takes the place of the key that is stored with the hub. */
  get keySetting(): string | undefined {
    return keySettingOf(this.#setup);
  }

  /** Opens the management API, and signs links. */
  async key(): Promise<string> {
    return this.keySetting ?? (await this.#own()).storedKey.fresh();
  }

  /** For a client's links. If storage is away, the last key that was read will do for them. */
  async refreshKey(): Promise<void> {
    await this.key().catch(() => undefined);
  }

  async durableClient({
    baseUrl,
    hub = this.address,
    traceParent,
    caller,
    onLinks,
  }: ClientSetup): Promise<DurableClient> {
    const { keySetting } = this;
    const key: Pick<StoredKey, "latest" | "fresh"> =
      keySetting === undefined
        ? await this.#followedKey()
        : { latest: keySetting, fresh: async () => keySetting };
    return new DurableClient({
      hub,
      open: (address) => {
        // Not `refreshKey`, which searches the environment: this runs for every event and signal.
        key.fresh().catch(() => undefined);
        return this.hubClient(address);
      },
      clock: systemClock,
      links: {
        baseUrl,
        useForwardedHost: this.#setup.settings.http.useForwardedHost,
        get key() {
          onLinks?.();
          return key.latest;
        },
      },
      traceParent,
      caller,
    });
  }

  /** Starts a resident worker, or readies one on demand, once. After a failure it may be called again. */
  async start(): Promise<Runner> {
    const { runner } = await this.#own();
    if (!runner) throw new Error("This process is only a client, and runs no worker.");
    // A runner that has stopped passes its wakes on. A failed invocation would be repeated at once, until poisoned.
    if (this.#stopped && !this.#started) throw new Error("The engine has stopped.");
    this.#started ??= runner.start().then(
      () => runner,
      (error: unknown) => {
        this.#started = undefined;
        throw error;
      },
    );
    return this.#started;
  }

  /** Lets running activities finish and hands everything else back. Clients go on working. */
  async stop(): Promise<void> {
    this.#stopped = true;
    // Under throttling a start can take longer than the platform waits, and what it then takes is stopped at once.
    const stopped = this.#started?.then(
      (runner) => runner.stop(),
      () => undefined,
    );
    if (stopped)
      await waitForAll(systemClock, this.#setup.settings.shutdownTimeoutMs + STOP_MARGIN_MS, [stopped]);
  }

  /** A client makes its links synchronously, so the key is kept up to date beside its work. */
  async #followedKey(): Promise<StoredKey> {
    const { storedKey } = await this.#own();
    if (!this.#followsKey) followKey(new WeakRef(this));
    this.#followsKey = true;
    const refreshing = this.refreshKey();
    // The timer has missed a turn, because the process was frozen or storage is away.
    if (storedKey.ageMs > 2 * IDLE_KEY_READ_MS)
      await waitForAll(systemClock, LONGEST_KEY_WAIT_MS, [refreshing]);
    return storedKey;
  }

  #at({ hubName, connectionName }: HubAddress): Promise<OpenHub> {
    const id = `${hubName}/${connectionName}`.toLowerCase();
    if (id === `${this.address.hubName}/${this.address.connectionName}`.toLowerCase()) return this.#own();
    if (!HUB_NAME.test(hubName)) {
      throw new RequestError(
        "invalid",
        "A task hub's name is 3 to 50 letters and digits, starting with a letter.",
      );
    }
    const settings: Settings = {
      ...this.#setup.settings,
      hubName,
      connectionName,
      // Its tables belong to one hub, so another cannot share them.
      trackingStore: undefined,
      // A sender with this mode asks the hub whether it needs a wake.
      workerMode: "resident",
    };
    const setup = { ...this.#setup, settings };
    // Checked first, so that a connection that does not exist takes no open hub's place.
    const connection = requestedConnection(setup);
    const opener = this.#others.get(id) ?? untilSuccess(() => openExisting(setup, connection));
    this.#others.set(id, opener);
    return opener();
  }
}

async function open(setup: EngineSetup, found: ReachedHub & FoundHub, program?: Program): Promise<OpenHub> {
  if (program) await checkStrandsNoHub(setup, found);
  const announcer = new WakeAnnouncer(found);
  const hub = await openFoundHub({ ...found, announcer });
  const storedKey = new StoredKey(hub, found.askedAt);
  const client = new HubClient(hub, program);
  if (!program) return { hub, client, storedKey };
  // Before any client is given out, or an older worker could take a new function's name for a mistake.
  await Promise.all([
    program.list && hub.catalogue.register(program.list),
    recordKeySource(hub, keySettingOf(setup)),
  ]);
  const { notifier, program: observed } = observe(hub, program, setup);
  const runner = createRunner({ hub, announcer, program: observed, connection: found.connection });
  return { hub, client, storedKey, runner: notifier ? awaitingNotifications(runner, notifier) : runner };
}

/** A link may be made after days without a request. This holds neither the engine nor the process. */
function followKey(engine: WeakRef<Engine>): void {
  const timer = setInterval(() => {
    const alive = engine.deref();
    if (alive) void alive.refreshKey();
    else clearInterval(timer);
  }, IDLE_KEY_READ_MS).unref();
}

function keySettingOf({ env }: EngineSetup): string | undefined {
  return appSetting(env, "PERDURE_MANAGEMENT_KEY");
}

/** Naming another hub must neither create one that no worker reads nor take over one of Microsoft's. */
async function openExisting(setup: EngineSetup, connection: Connection): Promise<OpenHub> {
  const found = await findHub(reachHub(setup, connection));
  const existing = await forClient(found).catch((error: unknown) => {
    throw error instanceof HubMismatchError ? new RequestError("invalid", error.message) : error;
  });
  if (!existing) throw new RequestError("invalid", unknownHubMessage(setup.settings));
  return open(setup, existing);
}

function requestedConnection({ settings, env }: EngineSetup): Connection {
  try {
    return resolveConnection(settings.connectionName, env);
  } catch (error) {
    throw new RequestError("invalid", errorText(error));
  }
}

/** Once an invocation has returned, the platform may end the process without a word. */
function awaitingNotifications(runner: Runner, notifier: EventGridNotifier): Runner {
  return {
    ...runner,
    pump: (wake) => runner.pump(wake).then(() => notifier.flush()),
    stop: () => runner.stop().then(() => notifier.stop()),
  };
}

/** Shares one attempt among callers, and keeps its result unless it fails. */
function untilSuccess<Result>(attempt: () => Promise<Result>): () => Promise<Result> {
  let current: Promise<Result> | undefined;
  return () =>
    (current ??= attempt().catch((error: unknown) => {
      current = undefined;
      throw error;
    }));
}
