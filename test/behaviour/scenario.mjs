// Runs a scenario on the real engine in each of its four modes, with as many processes as it starts.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { durableFunctions } from "#src/registration/registry";
import { HubClient } from "#src/client/hub-client";
import { DurableClient } from "#src/client/durable-client";
import { createProgram } from "#src/hosting/program/create-program";
import { loadTakeover } from "#src/hosting/reach-hub";
import { createManagementApi } from "#src/management/management-api";
import { openHub } from "#src/store/open-hub";
import { StorageError } from "#src/storage/errors";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { sleep, systemClock } from "#src/system/clock";
import { systemRandom } from "#src/system/random";
import { WakeAnnouncer } from "#src/pump/announcer";
import { health } from "#src/observability/health";
import { createRunner } from "#src/runner/runner";
import { uniqueHubName } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { createVirtualWorld, settingsFrom } from "../support/virtual-process.mjs";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const MODES = [true, false].flatMap((extendedSessionsEnabled) =>
  [true, false].map((localActivities) => ({ extendedSessionsEnabled, perdure: { localActivities } })),
);

const FINAL = ["Completed", "Failed", "Canceled", "Terminated"];
const INJECTED = "The test made this request fail.";
const SEED = process.env.SEED ?? 1;

export const timer = ({ df }, ms) => df.createTimer(new Date(df.currentUtcDateTime.getTime() + ms));
export const range = (length, first = 0) => Array.from({ length }, (_, index) => first + index);
export const never = () => new Promise(() => {});
export const outage = () => new StorageError("unavailable", INJECTED);
export const retry = (maxNumberOfAttempts, more) => ({
  firstRetryIntervalInMilliseconds: SECOND,
  maxNumberOfAttempts,
  ...more,
});

/** Gives what a task threw, in place of throwing it. */
export function* failureOf(task) {
  try {
    yield task;
  } catch (error) {
    return error;
  }
  throw new Error("The task was expected to fail.");
}

/** Tests on intercepted requests. */
export const is = {
  commit: ({ resource, operation }) => resource.endsWith("History") && operation === "transact",
  statusWrite: ({ resource, operation }) => resource.endsWith("Instances") && operation === "write",
  controlSend: ({ resource, operation }) => resource.includes("-control-") && operation === "send",
  controlDelete: ({ resource, operation }) => resource.includes("-control-") && operation === "delete",
  controlReceive: ({ resource, operation }) => resource.includes("-control-") && operation === "receive",
};

/** `body` registers its functions, which are forgotten afterwards, and then starts processes on the `Stage`. */
export function scenario(name, body, { shuffleMessages = false } = {}) {
  test(name, async () => {
    for (const [index, mode] of MODES.entries()) {
      const world = createVirtualWorld(`${SEED}/${index}`);
      if (shuffleMessages) world.storage = createMemoryStorage({ ...world, shuffleMessages });
      const stage = new Stage(world, mode);
      await inMode(mode, () => world.clock.run(stage.play(body), { withinMs: 3 * HOUR }));
    }
  });
}

/** Plays `body` on one `Stage` with the default settings, for a test that compares several. */
export function playOnce(body, withinMs = DAY) {
  const world = createVirtualWorld(SEED);
  return world.clock.run(new Stage(world, {}).play(body), { withinMs });
}

let azurite;
after(async () => (await azurite)?.stop());

/** A scenario that also runs once on Azurite, in real time. */
export function storageScenario(name, body) {
  scenario(name, body);
  test(`${name} (Azurite)`, () => playOnAzurite(body));
}

/** Plays `body` in real time. Its second argument is the emulator. */
export async function playOnAzurite(body) {
  const emulator = await (azurite ??= startAzurite());
  const { createAzureStorage } = await import("#src/storage/azure/azure-storage");
  const storage = createAzureStorage(emulator.connection);
  const spawn = ({ logger }) => ({
    system: { clock: systemClock, random: systemRandom, logger },
    storage,
    isAlive: true,
  });
  const stage = new Stage({ clock: systemClock, storage, spawn, isReal: true }, { hubName: uniqueHubName() });
  await stage.play(() => body(stage, emulator)).finally(() => stage.stopAll());
}

export async function inMode(mode, run) {
  try {
    await run();
  } catch (error) {
    throw new Error(`${error.message.slice(0, 2000)}\nwith ${JSON.stringify(mode)}`, { cause: error });
  }
}

class Stage {
  logs = [];
  #processes = [];

  constructor(world, mode) {
    this.world = world;
    this.mode = mode;
    this.clock = world.clock;
    this.storage = world.storage;
  }

  async play(body) {
    durableFunctions.length = 0;
    try {
      await body(this);
    } finally {
      // What the engine complained of explains a failure better than the timeout that follows from it.
      const complaints = this.logs.filter(
        ({ message, error }) =>
          /^(Could not|A step failed)/.test(message) && error !== INJECTED && !this.isChaotic,
      );
      assert.deepEqual(complaints.slice(0, 2), []);
    }
  }

  sleep = (ms, signal) => sleep(this.clock, ms, signal);

  async until(check, withinMs = 5 * MINUTE) {
    const deadline = this.clock.elapsed() + withinMs;
    for (let pauseMs = 20; this.clock.elapsed() < deadline; pauseMs = Math.min(pauseMs * 1.3, 2 * SECOND)) {
      await this.sleep(pauseMs);
      const result = await check();
      if (result) return result;
    }
    throw new Error(`Not so within ${withinMs} ms: ${check}`);
  }

  /**
   * Starts a process with a client and, unless `isWorker` is false, a worker.
   * `functions(process)` registers what only this process has, in place of anything of the same name.
   * `app` is its package's name, as if its host.json named no hub.
   */
  async start(
    durableTask = {},
    { host, env, app, functions, intercept, isWorker = true, trackingStorage, skewMs, name } = {},
  ) {
    const settings = settingsFrom(
      {
        ...this.mode,
        ...durableTask,
        storageProvider: { maxQueuePollingInterval: "00:00:04", ...durableTask.storageProvider },
        perdure: { ...this.mode.perdure, ...durableTask.perdure },
      },
      { host, env },
    );
    const record = (level) => (message, fields) => this.logs.push({ level, message, ...fields });
    const logger = { debug() {}, info: record("info"), warn: record("warn"), error: record("error") };
    const process = this.world.spawn({ logger, intercept, skewMs });
    const { storage } = process;
    const system = Object.assign(process.system, { processName: name });

    const sharedCount = durableFunctions.length;
    functions?.(process);
    const own = durableFunctions.splice(sharedCount);
    const registered = new Map([...durableFunctions, ...own].map((one) => [one.name, one]));
    const program = createProgram([...registered.values()], { logger, client: async () => client }, { app });

    const announcer = new WakeAnnouncer({ settings, system, storage });
    const hub = await openHub({ settings, system, storage, trackingStorage, announcer, loadTakeover });
    const hubClient = new HubClient(hub, isWorker ? program : undefined);
    const client = new DurableClient({
      hub: settings,
      clock: system.clock,
      open: async () => hubClient,
      links: { baseUrl: "http://127.0.0.1/api/durabletask", useForwardedHost: false, key: hub.format.secret },
    });
    const api = createManagementApi({
      basePath: "",
      hub: settings,
      open: async () => hubClient,
      key: async () => hub.format.secret,
      localDevelopment: true,
      logger,
      health: () => health(hub),
    });
    const runner = isWorker ? createRunner({ hub, announcer, program }) : undefined;
    let isStarted = false;
    const starting = runner?.start().finally(() => (isStarted = true));
    // The app's code may kill the process while it is still starting.
    await Promise.race([starting, this.until(() => isStarted || !runner || !process.isAlive)]);
    this.#processes.push(runner);

    const reach = (id, ...statuses) =>
      this.until(async () => {
        const status = await client.getStatus(id).catch(() => undefined);
        if (statuses.includes(status?.runtimeStatus)) return status;
        assert.ok(
          !FINAL.includes(status?.runtimeStatus),
          `${id} is ${status?.runtimeStatus}: ${JSON.stringify(status?.output)}`,
        );
        return undefined;
      });
    return Object.assign(process, {
      hub,
      hubClient,
      client,
      /** Gives the response of the management API to a GET. */
      get: (path, headers) => api(new Request(`http://127.0.0.1/${path}`, { headers })),
      stop: () => runner.stop(),
      sweep: () => runner.sweep(),
      problems: async () => (await health(hub)).problems,
      /** Gives the status once it is one of those named. */
      reach,
      run: async (name, input, options) =>
        client.waitForResult(await client.startNew(name, { input, ...options })),
      /** Gives the status of a run that must fail. */
      fail: async (name, input, options) =>
        reach(await client.startNew(name, { input, ...options }), "Failed"),
      history: async (id) => (await hubClient.history(id)).events,
      state: async (entity) => (await client.readEntityState(entity)).entityState,
    });
  }

  /** Puts the hub back to format 1, where a worker of Perdure 0.1 keeps it for `forMs`. */
  async pretendOldWorker(forMs) {
    const notes = this.storage.table("TestHubNamePerdure");
    const { columns } = await notes.get("hub", "format");
    await notes.write("hub", { kind: "upsert", rowKey: "format", columns: { ...columns, FormatVersion: 1 } });
    const now = this.clock.now();
    const presence = { LastRenewal: new Date(now), ExpiresAt: new Date(now + forMs) };
    await notes.write("workers", { kind: "upsert", rowKey: "old", columns: presence });
  }

  async stopAll() {
    await Promise.all(this.#processes.map(async (runner) => runner?.stop()));
  }

  /** The messages in all queues whose names match. */
  messages(pattern = /control|workitems/) {
    return Object.entries(this.storage.dump().queues).flatMap(([name, held]) =>
      pattern.test(name) ? held : [],
    );
  }
}
