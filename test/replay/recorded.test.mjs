import assert from "node:assert/strict";
import { test } from "node:test";
import * as perdure from "perdure";
import { durableFunctions } from "#src/registration/registry";
import { readEvent } from "#src/store/event-rows";
import { escapeKey } from "#src/store/keys";
import { LargeValues } from "#src/store/large-values";
import { restoreExecution } from "#src/replay/execution";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { seededRandom } from "#src/testing/seeded-random";
import { DrivenClock } from "../support/driven-clock.mjs";
import { registerApp } from "../fixtures/microsoft/app.cjs";
import { loadRecordedHub, readRecordedHub, RECORDED_HUBS } from "../support/recorded-hub.mjs";
import { OPTIONS } from "./run.mjs";

registerApp(perdure);

/** Each orchestration's latest execution, by instance id. */
async function readHistories(hub, clock) {
  const random = seededRandom(1);
  const storage = createMemoryStorage({ clock, random });
  await loadRecordedHub(storage, hub);
  const table = storage.table(Object.keys(hub.tables).find((name) => name.endsWith("History")));
  const container = Object.keys(hub.containers).find((name) => name.endsWith("largemessages")) ?? "unused";
  const largeValues = new LargeValues(storage.container(container), random);
  const keys = Object.values(hub.tables).flat();
  const histories = new Map();
  for (const instanceId of Object.keys(hub.instances).filter((id) => !id.startsWith("@"))) {
    const partition = escapeKey(instanceId);
    const executionId = (await table.get(partition, "sentinel"))?.columns.ExecutionId;
    const history = [];
    for (const { partitionKey, rowKey } of keys) {
      if (partitionKey !== partition || !/^[\dA-F]{16}$/.test(rowKey)) continue;
      const { columns } = await table.get(partition, rowKey);
      if (columns.ExecutionId === executionId) history.push(readEvent(await largeValues.restore(columns)));
    }
    if (history.length > 0) histories.set(instanceId, history);
  }
  return histories;
}

for (const hubName of RECORDED_HUBS) {
  test(`every history in ${hubName} replays to where Microsoft's engine left it`, async () => {
    const hub = readRecordedHub(hubName);
    const clock = new DrivenClock(Date.parse(hub.recordedAt));
    const histories = await clock.run(readHistories(hub, clock));
    assert.ok(histories.size > 0);
    for (const [instanceId, history] of histories) {
      const { name, runtimeStatus, output } = hub.instances[instanceId];
      const { handler } = durableFunctions.find((f) => f.kind === "orchestration" && f.name === name);
      const unended = history.filter(({ type }) => type !== "ExecutionCompleted");
      const execution = restoreExecution((df) => handler({ df }), unended, OPTIONS);
      const { actions, ending } = execution.advance(Date.parse(hub.recordedAt), []);
      const kind = { Completed: "completed", Failed: "failed" }[runtimeStatus];
      // Microsoft's engine has erased this one's failed step, but not yet scheduled it again.
      const owed = instanceId === "rewind-queued" ? ["charge"] : [];
      assert.deepEqual(
        [instanceId, execution.replayFailure, actions.map((action) => action.name), ending?.kind],
        [instanceId, undefined, owed, kind],
      );
      if (kind === "completed") assert.deepEqual(JSON.parse(ending.result ?? "null"), output, instanceId);
    }
  });
}
