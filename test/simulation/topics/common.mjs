import assert from "node:assert/strict";
import { EntityId } from "perdure";

export const logOf = (key) => new EntityId("log", key);

export const later = (df, delayMs) => new Date(df.currentUtcDateTime.getTime() + delayMs);

export const durations = (dice, most) => dice.times(1, most, () => dice.pick([0, 0, 20, 800, 4000]));

/** Lengths of text that are too much for a column, and for a message as well. */
export const LARGE_LENGTHS = [31_000, 47_000];

/** A workload for those seeds only of which `suits(sim)` holds. */
export const onlyIf = (suits, workload) => Object.assign(workload, { suits });

/** Makes an async function of a generator, which awaits what that yields. */
export const awaiting =
  (generator) =>
  async (...given) => {
    const steps = generator(...given);
    let next = steps.next();
    while (!next.done) {
      next = await next.value.then(
        (value) => steps.next(value),
        (error) => steps.throw(error),
      );
    }
    return next.value;
  };

export const isCommitOf = (id) => (request) =>
  request.writes && request.resource.endsWith("History") && request.args[0] === id;

/** What was applied has every acknowledged item, nothing twice, and is in the order sent. */
export function assertDelivered(applied, acknowledged) {
  assert.equal(new Set(applied).size, applied.length, `P2: something is doubled in ${applied}`);
  assert.deepEqual(
    applied.filter((item) => acknowledged.includes(item)),
    acknowledged,
    "P1, P5: lost or out of order",
  );
}

export async function sendNumbers(count, send, user) {
  const acknowledged = [];
  // Order is promised to one process, so a client that dies ends its sequence.
  const { process } = await user.session();
  for (let item = 1; item <= count && process.isAlive; item++) {
    if (await user.once((client) => send(client, item))) acknowledged.push(item);
    await user.pause(0, 300);
  }
  return acknowledged;
}
