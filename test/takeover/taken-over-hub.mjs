// Perdure's engine on a recorded hub, in memory and on a virtual clock.
import * as perdure from "perdure";
import { durableFunctions } from "#src/registration/registry";
import { HubClient } from "#src/client/hub-client";
import { DurableClient } from "#src/client/durable-client";
import { resolveSettings } from "#src/config/resolve-settings";
import { createProgram } from "#src/hosting/program/create-program";
import { loadTakeover } from "#src/hosting/reach-hub";
import { openHub } from "#src/store/open-hub";
import { entityAddress, entityInstanceId } from "#src/model/entity-protocol";
import { readEntityInput, readEntitySummary } from "#src/model/entity-state";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { silentLogger } from "#src/system/logger";
import { createOwnership } from "#src/ownership/create-ownership";
import { Worker } from "#src/worker/worker";
import { registerApp } from "../fixtures/microsoft/app.cjs";
import { loadRecordedHub } from "../support/recorded-hub.mjs";
import { createVirtualWorld } from "../support/virtual-process.mjs";

export const MINUTE = 60_000;
export const DAY = 24 * 60 * MINUTE;

let activityRuns = [];
registerApp(perdure, { onActivity: (name, input) => activityRuns.push([name, input]) });

/** The recorded app. Its `callHttp` is answered here, since a virtual clock cannot wait for a server. */
export function recordedProgram() {
  const program = createProgram(durableFunctions, { logger: silentLogger });
  const order = async ({ input }) =>
    JSON.stringify({ statusCode: 201, headers: {}, content: `ordered ${JSON.parse(input).content}` });
  /** By name, orchestrators that take the place of the app's. Each is given `context.df`; null removes one. */
  const overrides = {};
  return {
    ...program,
    overrides,
    orchestrator: (name) => (name in overrides ? overrides[name] : program.orchestrator(name)),
    activity: (name) => (name === "BuiltIn::HttpActivity" ? order : program.activity(name)),
  };
}

/** `contents` is a dump of memory storage, to use instead of the recording's own rows and messages. */
export async function loadHub(recorded, { seed = 1, leases, durableTask, contents } = {}) {
  const world = createVirtualWorld(seed);
  const { clock, random } = world;
  const startsAt = Date.parse(recorded.recordedAt) + 10_000;
  clock.now = () => startsAt + clock.elapsed();
  const isTracked = recorded.hostJson.extensions.durableTask.storageProvider?.trackingStoreConnectionName;
  const trackingStorage = isTracked ? createMemoryStorage({ clock, random }) : undefined;
  if (contents) world.storage = createMemoryStorage({ clock, random, contents });
  else await loadRecordedHub(world.storage, recorded, { now: clock.now(), leases, trackingStorage });

  const hostJson = {
    extensions: { durableTask: { ...recorded.hostJson.extensions.durableTask, ...durableTask } },
  };
  const { settings } = resolveSettings({ hostJson, env: {}, cores: 1 });
  const program = recordedProgram();
  const complaints = [];
  const complain = (message, fields) => complaints.push({ message, ...fields });
  const logger = { ...silentLogger, warn: complain, error: complain };
  const address = { hubName: settings.hubName, connectionName: settings.connectionName };
  /** A test may put another connection to the tracking account here. */
  const accounts = { tracking: trackingStorage };
  activityRuns = [];

  async function open(process) {
    const hub = await openHub({ ...process, settings, trackingStorage: accounts.tracking, loadTakeover });
    const hubClient = new HubClient(hub, program);
    const links = { baseUrl: "http://localhost/api/durabletask", key: "key" };
    return {
      hub,
      hubClient,
      client: new DurableClient({ hub: address, open: async () => hubClient, clock, links }),
    };
  }

  return {
    world,
    trackingStorage,
    accounts,
    clock,
    settings,
    program,
    complaints,
    activityRuns,
    run: (work) => clock.run(work, { withinMs: 10 * MINUTE }),
    openClient: () => clock.run(open(world.spawn({ logger }))),
    /** Gives the process at once; it starts as the clock moves. */
    startWorker(options) {
      const process = world.spawn({ logger, ...options });
      const started = open(process).then(async ({ hub }) => {
        const worker = new Worker(hub, program, { ownership: createOwnership(hub) });
        await worker.start();
        return worker;
      });
      return Object.assign(process, { stop: () => clock.run(started.then((worker) => worker.stop())) });
    },
    /** Runs a worker for a few minutes. Polling through days of virtual time would take long. */
    async work(minutes = 3) {
      const worker = this.startWorker();
      await clock.advance(minutes * MINUTE);
      await worker.stop();
    },
    /** All that is stored, in a form that time alone does not change. */
    snapshot: () =>
      JSON.stringify([world.storage.dump(), trackingStorage?.dump()], (key, value) =>
        key === "hiddenForMs" ? undefined : value,
      ),
    messagesLeft: () => Object.values(world.storage.dump().queues).flat(),
  };
}

export async function makeCalls(app, client, calls) {
  for (const { method, args } of calls) {
    const [target, ...rest] = args;
    await app.run(
      client[method](target.name ? new perdure.EntityId(target.name, target.key) : target, ...rest),
    );
  }
}

/** The status and output of each instance, and the state of each entity, in the form of a recording's `outcomes`. */
export async function readOutcomes(app, { hub, client }, { instances, entities }) {
  const read = async (ids, readOne) =>
    Object.fromEntries(await Promise.all(ids.map(async (id) => [id, await readOne(id)])));
  return app.run(
    (async () => ({
      instances: await read(Object.keys(instances), async (id) => {
        const { runtimeStatus, output } = await client.getStatus(id);
        return { runtimeStatus, output };
      }),
      entities: await read(Object.keys(entities), (id) => readEntity(hub, id)),
    }))(),
  );
}

/** Goes by the row, since a client takes no key with a slash. Like a client, it writes the name in lower case. */
async function readEntity(hub, id) {
  const record = await hub.instances.get(entityInstanceId(entityAddress(id)));
  if (!record || !readEntitySummary(record.customStatus).entityExists) return { entityExists: false };
  const { state } = readEntityInput(await hub.instances.text(record, "input"));
  return { entityExists: true, entityState: JSON.parse(state) };
}

/** Makes the calls that the recorded instances wait for, and runs until the longest timer has fired. */
export async function finishEverything(app, recorded) {
  const opened = await app.openClient();
  const worker = app.startWorker();
  await app.clock.advance(5000);
  await makeCalls(app, opened.client, recorded.nextCalls);
  await app.clock.advance(3 * MINUTE);
  await worker.stop();
  for (let hop = 0; hop < 4 && app.messagesLeft().length > 0; hop++) {
    await app.clock.advance(3 * DAY);
    await app.work(2);
  }
  return readOutcomes(app, opened, recorded.outcomes);
}

/** What Microsoft's engine reached from the same state, apart from two of its faults. */
export function expectedOutcomes({ outcomes }) {
  const { instances, entities } = structuredClone(outcomes);
  // It hands an activity `true` as text.
  const values = instances["activity-queued-values"];
  if (values) values.output = values.output.map((text) => text.replace('string:"True"', "boolean:true"));
  // Its client cannot read an entity with such a key.
  if ("@counter@a/b#c" in entities) entities["@counter@a/b#c"] = { entityExists: true, entityState: 7 };
  return { instances, entities };
}
