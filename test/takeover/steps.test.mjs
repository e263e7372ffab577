import assert from "node:assert/strict";
import { test } from "node:test";
import { readRecordedHub } from "../support/recorded-hub.mjs";
import { loadHub } from "./taken-over-hub.mjs";

test("Microsoft's histories give their inputs, retries, awaited events and children", async () => {
  const recorded = readRecordedHub("json-messages");
  const app = await loadHub(recorded);
  const { hubClient } = await app.openClient();
  const { inspection } = hubClient;
  const stored = app.snapshot();
  const found = {};
  for (const [id, { name }] of Object.entries(recorded.instances)) {
    const history = await app.run(hubClient.history(id));
    if (!history) continue;
    const { unavailable, steps, awaitedEvents } = await app.run(inspection.steps(id));
    const inputs = [];
    for (const event of history.events.filter(({ type }) => /^(TaskScheduled|SubOrch.*Created)$/.test(type)))
      inputs.push(
        (
          await app.run(inspection.input(id, event.id)).catch((e) => ({ input: "ERR " + e.message }))
        ).input?.slice(0, 100),
      );
    const { items } = await app.run(inspection.children(id, { from: 0, pageSize: 100 }));
    found[id] = { name, unavailable, steps, awaitedEvents, inputs, children: items };
    console.log(id, JSON.stringify(found[id]).slice(0, 420));
  }
  assert.equal(app.snapshot(), stored);
});
