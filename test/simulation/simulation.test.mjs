import assert from "node:assert/strict";
import { test } from "node:test";
import { mutatedModule, MUTATIONS } from "./mutations.mjs";
import { SeedThread } from "./seed-thread.mjs";
import { simulate } from "./simulation.mjs";
import { SITUATIONS, workloadsFor } from "./situations.mjs";

const SEEDS = 300;
/** Any change to the engine moves the few seeds that reach the rarest situations. */
const MOST_SEEDS = 3000;

test(`every promise holds under faults, for ${SEEDS} seeds and until each situation is reached`, async (t) => {
  // Away from the test runner's hooks, which slow every promise.
  const thread = new SeedThread({});
  t.after(() => thread.close());
  const unreached = new Set(SITUATIONS);
  for (let seed = 1; seed <= (unreached.size > 0 ? MOST_SEEDS : SEEDS); seed++) {
    const { reached = [], failure } = await thread.run(
      seed,
      seed > SEEDS ? workloadsFor(unreached) : undefined,
    );
    assert.ok(
      !failure,
      `${failure?.stack}\nRepeat with: npm run simulate -- --from ${seed} --count 1 --trace`,
    );
    for (const situation of reached) unreached.delete(situation);
  }
  assert.deepEqual([...unreached], []);
});

test("a seed always gives the same run", async () => {
  const traces = [[], []];
  for (const lines of traces) {
    for (let seed = 1; seed <= 30; seed++)
      await simulate(seed, (...line) => lines.push(JSON.stringify(line)));
  }
  assert.ok(traces[0].length > 200);
  assert.deepEqual(traces[0], traces[1]);
});

test("every mutation still fits the engine", () => {
  for (const name of Object.keys(MUTATIONS)) assert.doesNotThrow(() => mutatedModule(name));
});
