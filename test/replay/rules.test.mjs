import assert from "node:assert/strict";
import { test } from "node:test";
import { eventColumns, readEvent } from "#src/store/event-rows";
import { checkSavedHistory } from "#src/takeover/check/saved-history";
import { settingsFrom } from "../support/virtual-process.mjs";
import { Run, START, started } from "./run.mjs";

test("an episode's format is stored and read back", () => {
  for (const [fields, column] of [
    [{}, 1],
    [{ format: 2 }, 2],
    [{ format: 0 }, undefined],
  ]) {
    const event = { type: "OrchestratorStarted", timestamp: START, ...fields };
    const columns = eventColumns(event, "run1", false);
    assert.equal(columns.PerdureFormat, column);
    assert.deepEqual(readEvent(columns), event);
  }
});

test("a saved history is checked under its own format, and one of an unknown format is refused", async () => {
  function* namesAnActivity(df) {
    yield df.callActivity(df.newGuid("order"));
  }
  const [first, ...rest] = new Run(namesAnActivity, { options: { format: 2 } }).history;
  const app = {
    program: { orchestrator: () => namesAnActivity, activity: () => true },
    settings: settingsFrom({}),
  };
  const check = async (start) =>
    (await checkSavedHistory(app, JSON.stringify({ events: [start, ...rest] }))).problems;
  assert.deepEqual(await check(first), []);
  assert.equal(
    (await check({ ...first, format: undefined }))[0].errorType,
    "NonDeterministicOrchestrationError",
  );
  await assert.rejects(check({ ...first, format: 99 }), /newer release/);
});

test("a saved episode of Microsoft's engine is checked under its rules", async () => {
  function* namesItsInput(df) {
    yield df.callActivity(String(df.getInput()));
  }
  const app = {
    program: { orchestrator: () => namesItsInput, activity: () => true },
    settings: settingsFrom({}),
  };
  const check = async (fields) => {
    const rows = [
      { type: "OrchestratorStarted", ...fields },
      started(),
      { type: "TaskScheduled", id: 0, name: "null" },
    ];
    const events = rows.map((row) => ({ timestamp: START, ...row }));
    return (await checkSavedHistory(app, JSON.stringify({ events }))).problems;
  };
  assert.deepEqual(await check({ legacy: true }), []);
  assert.equal((await check({}))[0].errorType, "NonDeterministicOrchestrationError");
});
