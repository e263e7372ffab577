import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { RequestError } from "#src/api/request-error";
import { HubClient } from "#src/client/hub-client";
import { DurableClient } from "#src/client/durable-client";
import { openHub } from "#src/store/open-hub";
import { createManagementApi } from "#src/management/management-api";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { systemClock } from "#src/system/clock";
import { silentLogger } from "#src/system/logger";
import { systemRandom } from "#src/system/random";
import { createKeeper } from "#src/worker/renewal/keeper";
import { makePrimary } from "#src/ownership/app-lease";
import { createOwnership } from "#src/ownership/create-ownership";
import { health } from "#src/observability/health";
import { Worker } from "#src/worker/worker";
import { settingsFrom } from "./virtual-process.mjs";

export const BASE_PATH = "/api/durabletask";
export const BASE_URL = `http://localhost:7071${BASE_PATH}`;

/**
 * Runs the engine on memory storage, in the hubs Main and Other, behind a client and the management API.
 * Orchestrators and entities are functions of `df`, and activities are functions of their input.
 */
export async function startManagedApp(
  { orchestrators = {}, activities = {}, entities = {}, limits, schedules },
  durableTask = {},
  wrapStorage = (storage) => storage,
) {
  const system = {
    clock: systemClock,
    random: systemRandom,
    logger: silentLogger,
    processName: "web-1:4242",
  };
  const storage = wrapStorage(createMemoryStorage(system));
  const program = {
    limits,
    schedules,
    orchestrator: (name) => named(orchestrators, name),
    entity: (name) => named(entities, name),
    activity(name) {
      const code = named(activities, name);
      return code && (async (call) => JSON.stringify(await code(call.input && JSON.parse(call.input), call)));
    },
  };
  async function run(hubName) {
    const hub = await openHub({
      settings: settingsFrom({ versionMatchStrategy: "None", ...durableTask, hubName }),
      system,
      storage,
    });
    const worker = new Worker(hub, program, {
      ownership: createOwnership(hub),
      keeper: createKeeper(system),
    });
    await worker.start();
    return { hub, worker, client: new HubClient(hub, program) };
  }
  const hubs = { Main: await run("Main"), Other: await run("Other") };
  const { hub } = hubs.Main;
  const address = { hubName: "Main", connectionName: "AzureWebJobsStorage" };
  async function open({ hubName }) {
    if (!named(hubs, hubName)) throw new RequestError("invalid", `There is no hub named ${hubName}.`);
    return named(hubs, hubName).client;
  }

  const newClient = (setup) =>
    new DurableClient({
      hub: address,
      open,
      clock: systemClock,
      links: { baseUrl: BASE_URL, useForwardedHost: false, key: hub.format.secret },
      ...setup,
    });
  const newApi = (setup) =>
    createManagementApi({
      basePath: BASE_PATH,
      hub: address,
      open,
      key: async () => hub.format.secret,
      localDevelopment: true,
      useForwardedHost: false,
      logger: silentLogger,
      namesOf: (kind) =>
        Object.keys({ orchestration: orchestrators, activity: activities, entity: entities }[kind]),
      health: () => health(hub),
      makePrimary: () => makePrimary(hub),
      ...setup,
    });
  const client = newClient();

  return {
    hub,
    client,
    open,
    newClient,
    newApi,
    /** Gives a function like `fetch` that takes a method, and a path below the base or a whole URL. */
    newCaller(setup) {
      const api = newApi(setup);
      return (method, path, { json, headers, ...init } = {}) => {
        const body = json === undefined ? undefined : JSON.stringify(json);
        const type = body && { "content-type": "application/json" };
        const url = new URL(path, `${BASE_URL}/`);
        return api(new Request(url, { method, body, headers: { ...type, ...headers }, ...init }));
      };
    },
    reaches: (instanceId, runtimeStatus) =>
      eventually(async () => {
        const status = await client.getStatus(instanceId);
        assert.equal(status.runtimeStatus, runtimeStatus);
        return status;
      }),
    stop: () => Promise.all(Object.values(hubs).map(({ worker }) => worker.stop())),
  };
}

function named(table, name) {
  return Object.entries(table).find(([known]) => known.toLowerCase() === name.toLowerCase())?.[1];
}

/** Repeats `check` until it stops throwing. */
export async function eventually(check, withinMs = 10_000) {
  for (const deadline = Date.now() + withinMs; ; await setTimeout(5)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
