import assert from "node:assert/strict";
import { test } from "node:test";
import { HubClient } from "#src/client/hub-client";
import { openHub } from "#src/store/open-hub";
import { StorageError } from "#src/storage/errors";
import { createOwnership } from "#src/ownership/create-ownership";
import { Worker } from "#src/worker/worker";
import { createVirtualWorld, settingsFrom } from "../support/virtual-process.mjs";

const program = {
  orchestrator: () =>
    function* (df) {
      yield df.callActivity("first");
      yield df.callActivity(df.getInput());
    },
  activity: () => async () => undefined,
  entity: () => async (df) => df.setState([...df.getState(() => []), df.getInput().toUpperCase()]),
};

/** Runs `scene` on storage that never accepts a history with the word UNSTORABLE in it. */
function withFussyStorage(scene) {
  const world = createVirtualWorld();
  const intercept = ({ operation, args }, perform) => {
    const rows =
      operation === "transact"
        ? JSON.stringify(
            args[1].filter(({ columns }) => columns?.EventType !== "ExecutionStarted" || args[0][0] === "@"),
          )
        : "";
    return rows.includes("UNSTORABLE") ? Promise.reject(new StorageError("invalid", "Bad row")) : perform();
  };
  const play = async () => {
    const hub = await openHub({ settings: settingsFrom(), ...world.spawn({ intercept }) });
    await new Worker(hub, program, { ownership: createOwnership(hub) }).start();
    await scene(new HubClient(hub), world);
  };
  return world.clock.run(play(), { withinMs: 600_000 });
}

test("a step that storage will never accept fails its instance, with the cause", () =>
  withFussyStorage(async (client) => {
    const finish = async (input) =>
      client.waitForEnd(await client.start({ name: "any", input }), { timeoutMs: 300_000 });
    const [failed, completed] = await Promise.all([finish('"UNSTORABLE"'), finish('"fine"')]);
    assert.equal(failed.runtimeStatus, "Failed");
    assert.match(failed.output, /The step cannot be stored: Bad row/);
    assert.equal(completed.runtimeStatus, "Completed");
  }));

test("an operation that storage will never accept fails alone", () =>
  withFussyStorage(async (client, { clock }) => {
    const list = { name: "list", key: "a" };
    await Promise.all(["a", "unstorable", "b"].map((item) => client.signalEntity(list, "add", `"${item}"`)));
    await clock.advance(120_000);
    assert.equal((await client.entities.get(list)).state, '["A","B"]');
  }));
