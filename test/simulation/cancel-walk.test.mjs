import assert from "node:assert/strict";
import { test } from "node:test";
import { CanceledError, EntityId, RetryOptions } from "perdure";
import { HubClient } from "#src/client/hub-client";
import { openHub } from "#src/store/open-hub";
import { createOwnership } from "#src/ownership/create-ownership";
import { Worker } from "#src/worker/worker";
import { createVirtualWorld, settingsFrom } from "../support/virtual-process.mjs";
import { awaiting } from "./topics/common.mjs";

const TILL = new EntityId("till", "main");

const withCleanUp = (work) =>
  function* (df) {
    try {
      return yield* work(df);
    } catch (error) {
      if (error instanceof CanceledError) yield df.callActivity("cleanUp");
      throw error;
    }
  };

/** Only its cancellation ends the order. */
const orchestrators = {
  order: withCleanUp(function* (df) {
    yield df.callActivityWithRetry("flaky", new RetryOptions(200, 2));
    const jobs = [df.callActivity("job"), df.callActivity("job")];
    yield df.Task.all([...jobs, df.callSubOrchestrator("shipping", undefined, "order-shipping")]);
    const lock = yield df.lock(TILL);
    yield df.callEntity(TILL, "add");
    yield df.sleep(200);
    lock.release();
    df.setCustomStatus("waiting");
    yield df.waitForExternalEvent("never");
  }),
  shipping: withCleanUp(function* (df) {
    yield df.callActivity("job");
  }),
  *prober(df) {
    yield df.lock(TILL);
  },
};

/** Holds up one storage call until the cancel is acknowledged. Gives whether the order had steps left by then. */
async function runWithCancel(style, localActivities, cancelledCall) {
  const world = createVirtualWorld();
  const sleep = (delayMs) => new Promise((resolve) => world.clock.after(delayMs, resolve));
  const running = new Set();
  const cleanUps = [];
  const activities = {
    flaky: ({ attempt }) => assert.equal(attempt, 2),
    async job(call) {
      if (cleanUps.length > 0) cleanUps.push("a job began after a clean-up");
      running.add(call);
      await sleep(400);
      running.delete(call);
    },
    cleanUp({ instanceId }) {
      const isEarly = [...running].some((job) => job.instanceId.startsWith(instanceId));
      cleanUps.push(isEarly ? `${instanceId} while its work ran` : instanceId);
    },
  };
  const program = {
    orchestrator: (name) => style(orchestrators[name]),
    activity: (name) => async (call) => activities[name](call),
    entity: () => async () => {},
  };
  const settings = {
    ...settingsFrom({ maxConcurrentActivityFunctions: 2, storageProvider: { partitionCount: 1 } }),
    localActivities,
  };

  async function play() {
    let callsLeft = Infinity;
    let noteCancelled;
    const cancelled = new Promise((resolve) => (noteCancelled = resolve));
    const intercept = async (_, perform) => {
      if (--callsLeft === 0) {
        const { customStatus } = await outsider.status("order");
        await client.cancel("order", "stop");
        noteCancelled(customStatus !== '"waiting"');
      }
      return perform();
    };
    const outsider = new HubClient(await openHub({ settings, ...world.spawn() }));
    const hub = await openHub({ settings, ...world.spawn({ intercept }) });
    const client = new HubClient(hub);
    await new Worker(hub, program, { ownership: createOwnership(hub) }).start();
    await outsider.start({ name: "order", instanceId: "order" });
    callsLeft = cancelledCall;
    const hadStepsLeft = await cancelled;

    const { runtimeStatus, output } = await client.waitForEnd("order", { timeoutMs: Infinity });
    assert.deepEqual([runtimeStatus, output], ["Canceled", '"stop"']);
    const { runtimeStatus: childStatus = "Completed" } = (await client.status("order-shipping")) ?? {};
    const expected = { Completed: ["order"], Canceled: ["order-shipping", "order"] };
    await client.start({ name: "prober", instanceId: "prober" });
    await client.waitForEnd("prober", { timeoutMs: Infinity });
    assert.deepEqual(cleanUps, expected[childStatus]);
    return hadStepsLeft;
  }
  return world.clock.run(play(), { withinMs: 300_000 }).catch((cause) => {
    throw new Error(`With the cancel at call ${cancelledCall}: ${cause.message}`, { cause });
  });
}

const WALKS = {
  "a generator with queued activities": [(generator) => generator, false],
  "async code with local activities": [awaiting, true],
};

for (const [name, [style, localActivities]] of Object.entries(WALKS)) {
  test(`${name} cleans up and ends, at whichever storage call it is cancelled`, async () => {
    let call = 1;
    while (await runWithCancel(style, localActivities, call)) call++;
    assert.ok(call > 40, `only ${call} calls were walked`);
  });
}
