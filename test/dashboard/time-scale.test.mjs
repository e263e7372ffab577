import assert from "node:assert/strict";
import { test } from "node:test";
import { tsImport } from "tsx/esm/api";

const { createTimeScale } = await tsImport(
  "../../src/management/dashboard/timeline/time-scale.ts",
  import.meta.url,
);

const DAY = 86_400_000;
const step = (type, from, to) => ({ opened: { type, timestamp: from }, closed: to && { timestamp: to } });

test("a long wait leaves room for the activities around it", () => {
  const steps = [step("TaskScheduled", 0, 500), step("TimerCreated", 500, DAY), step("TaskScheduled", DAY)];
  const scale = createTimeScale(steps, DAY + 500);
  assert.deepEqual([0, 500, DAY, DAY + 500].map(scale.position), [0, 500 / 1200, 700 / 1200, 1]);
  assert.deepEqual([scale.span, scale.isShortened], [DAY + 500, true]);
});

test("a long activity is drawn to scale", () => {
  const scale = createTimeScale(
    [step("TaskScheduled", 0, DAY), step("TaskScheduled", DAY, 4 * DAY)],
    4 * DAY,
  );
  assert.deepEqual([scale.position(DAY), scale.isShortened], [0.25, false]);
});
