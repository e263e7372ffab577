import assert from "node:assert/strict";
import { it } from "node:test";
import { sleep } from "#src/system/clock";
import { seededRandom } from "#src/testing/seeded-random";
import { DrivenClock } from "../support/driven-clock.mjs";

it("fires timers by time, then in the order set, and skips cancelled ones", async () => {
  const clock = new DrivenClock();
  const random = seededRandom(7);
  const fired = [];
  const timers = Array.from({ length: 5000 }, (_, index) => {
    const delay = Math.floor(random.fraction() * 100);
    return { index, delay, cancel: clock.after(delay, () => fired.push([index, clock.elapsed()])) };
  });
  for (const { index, cancel } of timers) if (index % 3 === 0) cancel();
  await clock.advance(99);
  const kept = timers.filter(({ index }) => index % 3 !== 0).toSorted((a, b) => a.delay - b.delay);
  assert.deepEqual(
    fired,
    kept.map(({ index, delay }) => [index, delay]),
  );
  assert.equal(clock.pendingTimers, 0);
});

it("finishes what one timer causes before it fires the next", async () => {
  const clock = new DrivenClock(1000);
  let steps = 0;
  sleep(clock, 5).then(async () => {
    for (; steps < 1000; steps++) await Promise.resolve();
  });
  assert.deepEqual(await clock.run(sleep(clock, 5).then(() => [steps, clock.now()])), [1000, 1005]);
});

it("advances through timers set on the way, also inside a run", async () => {
  const clock = new DrivenClock();
  let ticks = 0;
  const tick = () => clock.after(10, () => (ticks++, tick()));
  tick();
  await clock.run(clock.advance(30).then(() => clock.advance(20)));
  assert.deepEqual([ticks, clock.elapsed()], [5, 50]);
});

it("fails a run that is stuck, overdue or hit by a throwing timer", async () => {
  const clock = new DrivenClock();
  await assert.rejects(clock.run(new Promise(() => {})), /no timer is left/);
  await assert.rejects(clock.run(sleep(clock, 100), { withinMs: 99 }), /at its limit/);
  clock.after(1, () => assert.fail("from a timer"));
  await assert.rejects(clock.advance(2), /from a timer/);
});
