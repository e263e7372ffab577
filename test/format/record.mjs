// Records a hub of the current format, with instances in every state, for later releases to open.
import assert from "node:assert/strict";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { FORMAT_VERSION } from "#src/model/ledger";
import { partitionOf } from "#src/store/keys";
import { LARGE, world } from "../fixtures/format-1/app.mjs";
import "../fixtures/format-2/app.mjs";
import { createAccount, DAY, SECOND } from "./engine.mjs";

const folder = new URL(`../fixtures/format-${FORMAT_VERSION}/`, import.meta.url);
const file = new URL("hub.json", folder);
if (existsSync(file))
  throw new Error(
    `Format ${FORMAT_VERSION} has its recording, which must stay as it is once the format is released.`,
  );

const account = createAccount({ seed: 1, hasSchedules: true });
const { clock, storage } = account;
const { client } = await account.open();
const json = (value) => JSON.stringify(value);
const start = (instanceId, input, { name = "steps", ...options } = {}) =>
  clock.run(client.start({ instanceId, name, input: json(input), ...options }));
const raise = (instanceId, value) => clock.run(client.raiseEvent(instanceId, "go", json(value)));
const signal = (key, op, input, dueAt) =>
  clock.run(client.signalEntity({ name: "counter", key }, op, json(input), dueAt));
const settle = () => clock.advance(40 * SECOND);
const greet = (input) => ({ call: "greet", input });
const hang = (input) => ({ call: "hang", input });
const go = { event: "go" };
const upTo = (count) => Array.from({ length: count }, (_, index) => index + 1);

/** The worker's sends to these instances never leave, and so stay in their senders' outboxes. */
const UNREACHED = ["child-unborn", "entity-reply-unsent"];
let isCutOff = false;
function withholding({ operation, args }, perform) {
  const isWithheld =
    operation === "send" && isCutOff && UNREACHED.some((id) => atob(args[0]).includes(`"to":"${id}"`));
  return isWithheld ? new Promise(() => {}) : perform();
}

world.isRecording = true;
const worker = await account.startWorker(withholding);
await start("completed", [greet("Oslo"), { child: [greet("Lima")], id: "completed-child" }]);
await start("completed-large", [{ call: "inflate" }]);
await start("failed", [greet("once"), { call: "charge", input: "o1" }]);
await start("rewound", [{ call: "charge", input: "o2" }]);
await start("failure-caught", undefined, { name: "catch" });
await start("guid", undefined, { name: "guid" });
await start("continued", [], { name: "rounds" });
await start("timer", [{ sleep: DAY }]);
await start("timer-long", [{ sleep: 10 * DAY }]);
await start("retry", [{ retry: "charge", input: "o3" }]);
await start("child-awaited", [{ child: [go], id: "child" }]);
await start("large-rows", [{ call: "inflate" }, go]);
await start("start-delayed", [greet("later")], { startAt: clock.now() + DAY });
await start("lock-held", undefined, { name: "transfer" });
await start("child-start-unsent", [go, { child: [greet("Pune")], id: "child-unborn" }]);
await start("entity-reply-unsent", [go, { entity: "called", op: "add", input: 4 }]);
await start("timer-in-memory", [go, { sleep: 4 * SECOND }]);
await start("branches", undefined, { name: "branches" });
for (const id of ["cancel-queued", "cancel-cleaning-up", "cancel-stopping"])
  await start(id, id === "cancel-stopping", { name: "cancellable" });
await start("deadline", false, { name: "cancellable", timeoutMs: DAY });
await start("limit-held", [1, 2, 3], { name: "limitedJob" });
await start("talkative", undefined, { name: "talkative" });
const awaitingEvents = [
  "event",
  "events-queued",
  "event-early",
  "event-large",
  "suspended",
  "terminated",
  "terminate-queued",
];
for (const id of awaitingEvents) await start(id, [go, go]);
await signal("plain", "add", 2);
await signal("large", "set", LARGE);
await signal("scheduled", "add", 10, clock.now() + DAY);
await signal("purged", "add", 1);
await settle();

await start("lock-awaited", undefined, { name: "transfer" });
await start("limit-awaited", [], { name: "limitedJob" });
for (const amount of [2, 3])
  await clock.run(
    client.updates.send("talkative", {
      name: "add",
      input: json(amount),
      updateId: `add-${amount}`,
      timeoutMs: DAY,
    }),
  );
await signal("to", "double");
await raise("continued", 1);
await raise("event", 1);
await clock.run(client.suspend("suspended", "audit"));
await raise("suspended", 1);
await clock.run(client.terminate("terminated", "no stock"));
await clock.run(client.rewind("rewound", "again"));
for (const id of ["cancel-cleaning-up", "cancel-stopping"]) await clock.run(client.cancel(id, "withdrawn"));
await clock.run(client.purge("@counter@purged"));
await settle();

// What is too much for a ledger goes to side rows: a locked entity's queue, marks, and events before a start.
for (const _ of upTo(200)) await signal("to", "add", 1);
for (const _ of upTo(80)) {
  const { client: sender } = await account.open();
  await clock.run(sender.signalEntity({ name: "counter", key: "popular" }, "add", "1"));
  await settle();
}
await start("events-paged", Array(20).fill(go), { startAt: clock.now() + DAY });
for (const value of upTo(20)) await raise("events-paged", value);
await settle();

// Four activities take all the slots, so the rest go to the work-item queue.
await start("activities", [greet("first"), [1, 2, 3, 4, 5, 6].map(hang)]);
await settle();

// The first of two events stays hidden, so the second waits for it in the ledger.
const { client: slowClient } = await account.open(({ resource, operation, args }, perform) =>
  operation === "send" && atob(args[0]).includes('\\"slow\\"')
    ? storage.queue(resource).send(args[0], 600)
    : perform(),
);
for (const value of ["slow", "quick"])
  await clock.run(slowClient.raiseEvent("event-early", "go", json(value)));
isCutOff = true;
for (const id of ["child-start-unsent", "entity-reply-unsent"]) await raise(id, 1);
await clock.advance(90 * SECOND);
await raise("timer-in-memory", 1);
const hasTimer = async () =>
  (await client.history("timer-in-memory")).events.some(({ type }) => type === "TimerCreated");
while (!(await hasTimer())) await clock.advance(SECOND);

// The first start has the worker open a nursery for the second.
for (const instanceId of ["young-first", "young"]) {
  const input = json([{ sleep: 100 }, { sleep: 2 * SECOND }]);
  await clock.run(worker.client.start({ instanceId, name: "steps", input }));
}
await clock.advance(200);

// From here on there is no worker, since the clock no longer moves.
const idle = createAccount({ seed: 2, startsAt: clock.now(), contents: storage.dump() });
const { client: last } = await idle.open();
const ask = (request) => idle.clock.run(request);
await ask(last.start({ instanceId: "start-queued", name: "steps", input: json([greet("Rome")]) }));
await ask(last.start({ instanceId: "start-queued-large", name: "steps", input: json([hang(LARGE)]) }));
const grouped = ["grouped-a", "grouped-e", "grouped-i"];
assert.equal(new Set(grouped.map((instanceId) => partitionOf(instanceId, 4))).size, 1);
await ask(Promise.all(grouped.map((instanceId) => last.start({ instanceId, name: "steps", input: "[]" }))));
for (const value of [1, 2]) await ask(last.raiseEvent("events-queued", "go", json(value)));
await ask(last.raiseEvent("event-large", "go", json(LARGE)));
await ask(last.terminate("terminate-queued", "too late"));
await ask(last.cancel("cancel-queued", "withdrawn"));
await ask(last.rewind("rewound", "once more"));
for (const [op, input] of [["add", 3], ["double"]])
  await ask(last.signalEntity({ name: "counter", key: "plain" }, op, json(input)));

// Stack traces name this checkout's folder.
const checkout = new URL("../..", import.meta.url).pathname;
const recording = json({ recordedAt: idle.clock.now(), contents: idle.storage.dump() }).replaceAll(
  checkout,
  "/app/",
);
// One row or message a line.
mkdirSync(folder, { recursive: true });
writeFileSync(file, `${recording.replaceAll(/(?=\{"partitionKey"|\{"id":"0000)/g, "\n")}\n`);
console.log(`Wrote ${file.pathname}`);
