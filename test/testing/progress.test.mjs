import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as realSleep } from "node:timers/promises";
import { createTestHub } from "perdure/testing";
import { app } from "perdure";
import { collect, eventsOf, followEvents, progressUrl } from "../support/event-source.mjs";

const DAY_MS = 86_400_000;

const write = app.activity("write", {
  async handler(words, context) {
    for (const word of words) await realSleep(1).then(() => context.df.emit(word));
  },
});
const essay = app.orchestration("essay", async ({ df }) => {
  df.emit("drafting");
  await write(df.getInput());
  df.emit("approve?");
  df.emit(await df.waitForExternalEvent("approved", { timeoutMs: 30 * DAY_MS, defaultValue: "too late" }));
});
let body;
const anything = app.orchestration("anything", async ({ df }) => body(df));
const anyActivity = app.activity("anyActivity", { handler: (_, context) => body.activity(context) });

const valuesOf = async (watching) => (await collect(watching)).map(({ value }) => value);
const linkOf = (hub, id) => progressUrl(hub.client.createHttpManagementPayload(id).statusQueryGetUri);
/** Another site's page, which gets in only by its link. */
const asPage = (hub, url, headers, init) =>
  hub.fetch(url, { headers: { origin: "https://page.example", ...headers }, ...init });

test("a watch lets time pass, but not while the test deals with an entry", async () => {
  const hub = createTestHub();
  const approved = [];
  const id = await hub.client.startNew(essay, { input: ["a", "b"] });
  for await (const { value } of hub.client.watch(id)) {
    approved.push(value);
    if (value === "approve?") await realSleep(5).then(() => hub.client.raiseEvent(id, "approved", "yes"));
  }
  assert.deepEqual(approved, ["drafting", "a", "b", "approve?", "yes"]);

  hub.replace(write, (_, { emit }) => emit(undefined));
  const other = await hub.client.startNew(essay);
  assert.deepEqual(await valuesOf(hub.client.watch(other)), ["drafting", null, "approve?", "too late"]);

  hub.replace(essay, (_, { emit }) => emit("replaced"));
  assert.deepEqual(await valuesOf(hub.client.watch(await hub.client.startNew(essay))), ["replaced"]);
});

test("a watch ends with its signal, says when nothing will come, and refuses bad arguments", async () => {
  const hub = createTestHub();
  body = (df) => df.waitForExternalEvent("never");
  const id = await hub.client.startNew(anything);
  await assert.rejects(collect(hub.client.watch(id)), { name: "StuckError", message: /event "never"/ });
  const left = new AbortController();
  const watching = collect(hub.client.watch(id, { signal: left.signal }));
  left.abort(new Error("Gone."));
  await assert.rejects(watching, /Gone/);
  for (const options of [{ from: -1 }, { from: "1" }, { from: 0.5 }, { form: 1 }])
    await assert.rejects(collect(hub.client.watch(id, options)), { refusal: "invalid" });
  await assert.rejects(collect(hub.client.watch("@counter@a")), { refusal: "invalid" });
  await hub.client.terminate(id);
  assert.deepEqual(await collect(hub.client.watch(id)), []);
});

test("a value that is too large or not JSON is refused, and so is a flood", async () => {
  const hub = createTestHub();
  const largest = "x".repeat(256 * 1024 - 2);
  const refusalsOf = (emit) => {
    assert.throws(() => emit(`${largest}x`), /262145 bytes of JSON. The limit is 256 KiB/);
    assert.throws(() => emit(1n), /An emitted value cannot be serialised as JSON/);
    emit(largest);
  };
  body = (df) => (refusalsOf((value) => df.emit(value)), anyActivity());
  body.activity = ({ emit }) => refusalsOf(emit);
  await hub.run(anything, null, { instanceId: "large" });
  assert.deepEqual(await valuesOf(hub.client.watch("large")), [largest, largest]);

  const flood = (emit) => Array.from({ length: 64 }, () => emit(largest));
  body = (df) => flood((value) => df.emit(value));
  await assert.rejects(hub.run(anything), /emitted more than the limit of 16 MiB without waiting/);
  body = () => anyActivity();
  body.activity = ({ emit }) => flood(emit);
  await assert.rejects(hub.run(anything), /emits faster than can be stored/);
});

test("a rewind emits what mended code reaches, and nothing again", async () => {
  const hub = createTestHub().replace(anyActivity, () => {});
  const letters = ["a", "b", "c", "d", "e"];
  let bugs = ["b", "c", "d"];
  body = async (df) => {
    df.emit("begun");
    await anyActivity();
    for (const letter of letters) {
      if (letter === "d") await anyActivity();
      if (bugs.includes(letter)) throw new Error("A bug.");
      df.emit(letter);
    }
  };
  const id = await hub.client.startNew(anything);
  for (const count of [1, 2, 3]) {
    assert.deepEqual(await valuesOf(hub.client.watch(id)), ["begun", ...letters.slice(0, count)]);
    bugs = bugs.slice(1);
    await hub.client.rewind(id);
  }
  assert.deepEqual(await valuesOf(hub.client.watch(id)), ["begun", ...letters]);
});

for (const [what, options] of Object.entries({
  "a concurrency limit": { concurrency: { limit: 1 } },
  "a rate limit": { rateLimit: { limit: 1, periodMs: 1000 } },
})) {
  let bugs = ["b", "c"];
  const limited = app.orchestration(what.replaceAll(" ", "-"), {
    ...options,
    async handler({ df }) {
      await anyActivity();
      for (const letter of ["a", "b", "c"]) {
        if (bugs.includes(letter)) throw new Error("A bug.");
        df.emit(letter);
      }
    },
  });
  test(`so does each of several rewinds that wait for ${what}`, async () => {
    const hub = createTestHub().replace(anyActivity, () => {});
    const id = await hub.client.startNew(limited);
    for (const [bugsLeft, expected] of [
      [["b", "c"], "a"],
      [["c"], "ab"],
      [[], "abc"],
    ]) {
      await valuesOf(hub.client.watch(id));
      bugs = bugsLeft;
      await hub.client.rewind(id);
      assert.equal((await valuesOf(hub.client.watch(id))).join(""), expected);
    }
  });
}

test("server-sent events resume where they ended, and tell an EventSource when to stop", async () => {
  const hub = createTestHub();
  const id = await hub.client.startNew(essay, { input: ["two\nlines"] });
  const [url, statuses, events] = [linkOf(hub, id), [], []];
  const connect = async (headers) => {
    if (statuses.length === 2) await hub.client.raiseEvent(id, "approved", "yes");
    const response = await asPage(hub, url, headers);
    statuses.push(response.status);
    return response;
  };
  const startedAt = hub.now;
  for await (const event of followEvents(connect)) events.push(event);

  assert.deepEqual(statuses, [200, 200, 200, 204]);
  assert.equal(Math.round((hub.now - startedAt) / 1000), 2 * 200);
  assert.deepEqual(events.pop(), { event: "end", id: "end", data: { runtimeStatus: "Completed" } });
  assert.deepEqual(
    events.map(({ data }) => data),
    JSON.parse(JSON.stringify(await collect(hub.client.watch(id)))),
  );
  assert.equal(events[1].data.value, "two\nlines");

  const [later] = await collect(eventsOf(await asPage(hub, `${url}&from=3`)));
  assert.equal(later.data.value, "yes");
  const { headers } = await asPage(hub, url, {}, { method: "HEAD" });
  assert.equal(headers.get("content-type"), "text/event-stream");
});

test("a buffered response ends as soon as it has something, or after 20 s", async () => {
  const hub = createTestHub().replace(write, () => {});
  const id = await hub.client.startNew(essay);
  const read = async (from) => {
    const startedAt = hub.now;
    const events = await collect(eventsOf(await hub.fetch(`${linkOf(hub, id)}&buffered=true&from=${from}`)));
    return [events.map(({ data }) => data.value), hub.now - startedAt];
  };
  assert.deepEqual(await read(0), [["drafting", "approve?"], 0]);
  assert.deepEqual(await read(2), [[], 20_000]);
});

test("a response ends when its caller leaves", async () => {
  const hub = createTestHub().replace(write, () => {});
  const id = await hub.client.startNew(essay);
  const [left, startedAt] = [new AbortController(), hub.now];
  for await (const { data } of eventsOf(await hub.fetch(linkOf(hub, id), { signal: left.signal })))
    if (data.value === "approve?") left.abort();
  assert.deepEqual(hub.now, startedAt);
});

test("only the status link of the very run opens its stream", async () => {
  const hub = createTestHub();
  body = (df) => df.emit(df.getInput());
  await hub.run(anything, "first", { instanceId: "reused" });
  const [first, links] = [linkOf(hub, "reused"), hub.client.createHttpManagementPayload("reused")];
  const [{ id: lastId }] = await collect(eventsOf(await asPage(hub, first)));
  const statusOf = async (...request) => (await asPage(hub, ...request)).status;
  const keyless = "/api/durabletask/instances/reused/progress";
  assert.equal(await statusOf(keyless), 403);
  assert.equal(await statusOf(keyless + new URL(links.terminatePostUri).search), 403);
  assert.equal(await statusOf(`${first}&from=-1`), 400);
  assert.equal(await statusOf(first, { "last-event-id": "nonsense" }), 400);

  await hub.run(anything, "second", { instanceId: "reused" });
  assert.equal(await statusOf(first), 404);
  assert.equal((await hub.fetch(keyless, { headers: { "last-event-id": lastId } })).status, 404);
  assert.equal((await hub.fetch("/api/durabletask/instances/unknown/progress")).status, 404);
});
