import assert from "node:assert/strict";
import { test } from "node:test";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { seededRandom } from "#src/testing/seeded-random";
import { DrivenClock } from "../support/driven-clock.mjs";
import { NO_FAULTS, SimulatedProcess } from "./faults.mjs";

/** A process with a timer for each delay. `fired` gets each one's delay and the time at which it fired. */
function processWithTimers(...delays) {
  const clock = new DrivenClock();
  const random = seededRandom(1);
  const storage = createMemoryStorage({ clock, random });
  const sim = { clock, random, dice: random, storage, faults: NO_FAULTS, trace() {} };
  const process = new SimulatedProcess(sim, "worker");
  const fired = [];
  const cancels = delays.map((delayMs) =>
    process.system.clock.after(delayMs, () => fired.push([delayMs, clock.elapsed()])),
  );
  return { clock, process, fired, cancels };
}

test("a timer due just as a stall ends fires after those that the stall held up", async () => {
  const { clock, process, fired } = processWithTimers(1001, 1000, 500, 100);
  process.stall(1000);
  await clock.advance(2000);
  assert.deepEqual(fired, [
    [100, 1000],
    [500, 1000],
    [1000, 1000],
    [1001, 1001],
  ]);
});

test("timers keep their order when a second stall prolongs the first", async () => {
  const { clock, process, fired } = processWithTimers(100, 700, 1200);
  process.stall(1000);
  await clock.advance(500);
  process.stall(1000);
  await clock.advance(2000);
  assert.deepEqual(fired, [
    [100, 1500],
    [700, 1500],
    [1200, 1500],
  ]);
});

test("a timer that is cancelled while a stall holds it up never fires", async () => {
  const { clock, process, fired, cancels } = processWithTimers(100, 200);
  process.stall(1000);
  await clock.advance(500);
  cancels[0]();
  await clock.advance(2000);
  assert.deepEqual(fired, [[200, 1000]]);
});
