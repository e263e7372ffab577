import assert from "node:assert/strict";
import { test } from "node:test";
import { readRecordedHub } from "../support/recorded-hub.mjs";
import { loadHub } from "./taken-over-hub.mjs";

test("Microsoft's histories give their inputs, retries, awaited events and children", async () => {
  const recorded = readRecordedHub("json-messages");
  const app = await loadHub(recorded);
  const { inspection } = (await app.openClient()).hubClient;
  const stored = app.snapshot();
  const stepsOf = (id) => app.run(inspection.steps(id));
  for (const id of Object.keys(recorded.instances))
    assert.equal((await stepsOf(id)).unavailable, undefined, id);

  const { steps, awaitedEvents } = await stepsOf("retry-exhausted");
  assert.deepEqual(steps[1], { id: 2, firstAttemptId: 0, attempt: 2, retryOf: 0 });
  assert.deepEqual(awaitedEvents, ["go"]);
  assert.deepEqual(await app.run(inspection.input("completed", 2)), { input: '"Pune"', source: "replayed" });
  assert.equal((await app.run(inspection.input("entity-called", 0))).input, "3");
  const { items } = await app.run(inspection.children("child-awaited", { from: 0, pageSize: 10 }));
  assert.deepEqual(items, [{ id: 0, instanceId: "child-named", runtimeStatus: "Running" }]);
  assert.equal(app.snapshot(), stored);
});
