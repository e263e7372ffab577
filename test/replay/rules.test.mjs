import assert from "node:assert/strict";
import { test } from "node:test";
import { eventColumns, readEvent } from "#src/store/event-rows";
import { checkSavedHistory } from "#src/takeover/check/saved-history";
import { settingsFrom } from "../support/virtual-process.mjs";
import { Run, START } from "./run.mjs";

test("an episode's format is stored and read back", () => {
  for (const [fields, column] of [
    [{}, 1],
    [{ format: 2 }, 2],
    [{ legacy: true }, undefined],
  ]) {
    const event = { type: "OrchestratorStarted", timestamp: START, ...fields };
    const columns = eventColumns(event, "run1", false);
    assert.equal(columns.PerdureFormat, column);
    assert.deepEqual(readEvent(columns), event);
  }
});

test("a saved history is checked under its own format, and one of an unknown format is refused", () => {
  function* namesAnActivity(df) {
    yield df.callActivity(df.newGuid("order"));
  }
  const [first, ...rest] = new Run(namesAnActivity, { options: { format: 2 } }).history;
  const app = {
    program: { orchestrator: () => namesAnActivity, activity: () => true },
    settings: settingsFrom({}),
  };
  const check = (start) => checkSavedHistory(app, JSON.stringify({ events: [start, ...rest] })).problems;
  assert.deepEqual(check(first), []);
  assert.equal(check({ ...first, format: undefined })[0].errorType, "NonDeterministicOrchestrationError");
  assert.throws(() => check({ ...first, format: 99 }), /newer release/);
});
