import assert from "node:assert/strict";
import { test } from "node:test";
import { EntityId } from "perdure";
import { HubClient } from "#src/client/hub-client";
import { openHub } from "#src/store/open-hub";
import { StorageError } from "#src/storage/errors";
import { createOwnership } from "#src/ownership/create-ownership";
import { Worker } from "#src/worker/worker";
import { createVirtualWorld, settingsFrom } from "../support/virtual-process.mjs";

const LARGE = "x".repeat(50_000);

const orchestrators = {
  *order(df) {
    const reserved = yield df.callActivity("double", df.getInput());
    const parts = yield df.Task.all([
      df.callActivity("double", reserved),
      df.callSubOrchestrator("shipping", reserved),
    ]);
    yield df.createTimer(new Date(df.currentUtcDateTime.getTime() + 8000));
    const label = yield df.callActivity("label");
    const total = yield df.callEntity(new EntityId("till", "main"), "add", parts[0] + parts[1]);
    return [total, label === LARGE];
  },
  *shipping(df) {
    return yield df.callActivity("double", df.getInput() + 1);
  },
};

const program = {
  orchestrator: (name) => orchestrators[name],
  activity:
    (name) =>
    async ({ input }) =>
      JSON.stringify(name === "label" ? LARGE : JSON.parse(input) * 2),
  entity: () => async (df) => {
    df.setState(df.getState(() => 0) + df.getInput());
    df.return(df.getState());
  },
};

const faults = {
  "a crash before it": (perform, process) => {
    process.kill();
    return perform();
  },
  "a crash after it": async (perform, process) => perform().finally(() => process.kill()),
  "a lost reply": async (perform) => {
    await perform();
    throw new StorageError("unavailable", "The reply was lost");
  },
  "a lost reply and a retry": (perform) => perform().then(perform, perform),
};

/** One process starts and runs the order, with `fault` at one call. Gives whether that call was reached. */
async function runWithFault(settings, faultyCall, fault) {
  const world = createVirtualWorld();
  let calls = 0;
  const intercept = (request, perform, process) => {
    return ++calls === faultyCall ? fault(perform, process) : perform();
  };
  const runApp = async (process) => {
    const hub = await openHub({ settings, ...process });
    await new Worker(hub, program, { ownership: createOwnership(hub) }).start();
    const client = new HubClient(hub);
    await client.start({ name: "order", instanceId: "order", input: "5", onlyIfNew: true }).catch((error) => {
      if (error.refusal !== "conflict") throw error;
    });
    return client.waitForEnd("order", { timeoutMs: Infinity });
  };
  const superviseApp = async () => {
    for (;;) {
      const process = world.spawn({ intercept });
      let status;
      runApp(process).then(
        (result) => (status = result),
        () => process.kill(),
      );
      while (!status && process.isAlive) await new Promise((resolve) => world.clock.after(200, resolve));
      process.kill();
      if (status) return status;
    }
  };

  const { output } = await world.clock.run(superviseApp(), { withinMs: 300_000 });
  assert.equal(output, "[42,true]", `with the fault at call ${faultyCall}`);
  return calls >= faultyCall;
}

for (const [name, fault] of Object.entries(faults)) {
  test(`an orchestration's result is right whichever storage call meets ${name}`, async () => {
    const settings = settingsFrom({
      storageProvider: {
        partitionCount: 1,
        controlQueueVisibilityTimeout: "00:00:03",
        workItemQueueVisibilityTimeout: "00:00:03",
      },
      perdure: { leaseDuration: "00:00:03" },
    });
    let call = 1;
    while (await runWithFault(settings, call, fault)) call++;
    assert.ok(call > 50, `only ${call} calls were walked`);
  });
}
