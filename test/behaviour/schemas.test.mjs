import assert from "node:assert/strict";
import { test } from "node:test";
import { app, defineEvent } from "perdure";
import { createTestHub } from "perdure/testing";
import { z } from "zod";
import { logLifecycle } from "#src/observability/lifecycle-log";
import {
  failureOf,
  HOUR,
  MINUTE,
  playOnce,
  range,
  retry,
  scenario,
  SECOND,
  storageScenario,
} from "./scenario.mjs";

const SECRET = "4111-1111";
const Day = z.iso.date().transform((text) => new Date(text));

/** A schema of no library. `validate` may be replaced, as a deploy would. */
const schemaOf = (validate) => ({ "~standard": { version: 1, vendor: "test", validate } });
/** Its issues quote the value, as some libraries' do. */
const positive = schemaOf((value) =>
  value > 0 ? { value } : { issues: [{ message: `Got ${value}`, path: [{ key: value }] }] },
);
const QUOTING_ISSUES = [{ message: `Got ${SECRET}`, path: [SECRET] }];

const paths = ({ issues }) => issues.map(({ path }) => path);
const rejection = (promise) => promise.then(assert.fail, (error) => error);

function assertNothingLeaked(stage) {
  assert.ok(stage.logs.some(({ error }) => /does not match its schema/.test(error)));
  assert.ok(!JSON.stringify(stage.logs).includes(SECRET));
}

storageScenario(
  "a handler gets the output of an async schema, in each execution and after a restart",
  async (stage) => {
    let drawn = 0;
    const input = z
      .object({ day: Day, dollars: z.number(), ticket: z.number().default(() => ++drawn) })
      .transform(async ({ dollars, ...rest }) => (await stage.sleep(5), { cents: dollars * 100, ...rest }));
    const describe = app.activity("describe", { input: Day, handler: (day) => day.getUTCFullYear() });
    const book = app.orchestration("book", {
      input,
      async handler({ df }) {
        const { day, cents, ticket } = df.getInput();
        const echoed = await df.callActivity("echo", ticket);
        const year = await describe(day.toISOString().slice(0, 10));
        assert.equal(echoed, ticket);
        if (year === 2030) df.continueAsNew({ day: "2031-01-01", dollars: cents / 100 + 1 });
        return [year, cents];
      },
    });
    app.activity("echo", { handler: (value) => value });
    const { client } = await stage.start();
    const id = await client.startNew(book, { input: { day: "2030-01-01", dollars: 2 } });
    assert.deepEqual(await client.waitForResult(id), [2031, 300]);
    assert.deepEqual((await client.getStatus(id)).input, { day: "2031-01-01", dollars: 3 });
    assert.deepEqual(await client.waitForResult(await client.restart(id)), [2031, 300]);
  },
);

scenario("a history keeps what JSON lacks, and large values", async (stage) => {
  const make = () => ({
    list: [undefined, NaN, -0, -Infinity, 2n ** 70n, null],
    map: new Map([[new Date(5), new Set([Buffer.of(1), Uint8Array.of(2)])]]),
    url: new URL("https://shop.example/a"),
    lookalike: { $: "Date", value: 5 },
    ["__proto__"]: { own: true },
    long: "x".repeat(40_000),
  });
  const rich = defineEvent(
    "rich",
    schemaOf(() => ({ value: make() })),
  );
  app.orchestration("keeper", {
    input: rich.input,
    *handler({ df }) {
      const data = yield* df.waitForExternalEvent(rich);
      yield* df.sleep(SECOND);
      assert.deepEqual([df.getInput(), data], [make(), make()]);
      return "same";
    },
  });
  const { client } = await stage.start();
  const id = await client.startNew("keeper");
  await client.raiseEvent(id, rich);
  assert.equal(await client.waitForResult(id), "same");
});

scenario("a client with the code, or with a handle, stores nothing of bad input", async (stage) => {
  const approved = defineEvent("approved", z.boolean());
  const order = app.orchestration("order", {
    input: z.object({ lines: z.array(z.number()) }),
    handler: async ({ df }) => df.waitForExternalEvent(approved),
  });
  const inApp = await stage.start();
  const outside = await stage.start({}, { isWorker: false });
  const options = { instanceId: "bad", input: { lines: [1, "2"] } };
  for (const start of [
    () => inApp.client.startNew("ORDER", options),
    () => outside.client.startNew(order, options),
    () => outside.client.startOrGet(order, options),
  ]) {
    const error = await rejection(start());
    assert.deepEqual([error.name, error.refusal, paths(error)], ["RequestError", "invalid", [["lines", 1]]]);
  }
  await assert.rejects(inApp.client.getStatus("bad"), { refusal: "notFound" });

  const id = await inApp.client.startNew(order, { input: { lines: [] } });
  assert.deepEqual(paths(await rejection(inApp.client.raiseEvent(id, "APPROVED", "yes"))), [[]]);
  assert.deepEqual(paths(await rejection(outside.client.raiseEvent(id, approved, "yes"))), [[]]);
  await outside.client.raiseEvent(id, approved, false);
  assert.equal(await inApp.client.waitForResult(id), false);
  assert.deepEqual(
    stage.logs.filter(({ level }) => level === "error"),
    [],
  );
});

scenario("bad input from a sender without the code fails the run, also when it is rewound", async (stage) => {
  let runs = 0;
  app.orchestration("guarded", { input: positive, handler: async ({ df }) => (runs++, df.getInput()) });
  app.orchestration("looping", { input: positive, handler: async ({ df }) => df.continueAsNew(SECRET) });
  const worker = await stage.start();
  logLifecycle(worker.hub, true);
  const outside = await stage.start({}, { isWorker: false });
  const { cause, status } = await rejection(outside.run("guarded", SECRET));
  assert.deepEqual(
    [cause.name, cause.issues, cause.failureDetails.isNonRetriable],
    ["InvalidInputError", QUOTING_ISSUES, true],
  );
  await worker.client.rewind(status.instanceId);
  assert.deepEqual(
    (await rejection(worker.client.waitForResult(status.instanceId))).cause.issues,
    QUOTING_ISSUES,
  );
  await assert.rejects(worker.client.restart(status.instanceId), { issues: QUOTING_ISSUES });
  await outside.fail("guarded", SECRET, { startAt: new Date(stage.clock.now() + MINUTE) });
  assert.equal(runs, 0);
  assert.deepEqual((await rejection(worker.run("looping", 1))).cause.issues, QUOTING_ISSUES);
  assertNothingLeaked(stage);
});

scenario(
  "a bad event from a sender without the code is set aside, and the others keep their order",
  async (stage) => {
    const counted = defineEvent("counted", positive);
    app.orchestration("gather", async ({ df }) => [
      await df.waitForExternalEvent(counted),
      await df.waitForExternalEvent("Counted"),
      await df.waitForExternalEvent(counted, { timeoutMs: MINUTE, defaultValue: "none" }),
    ]);
    await stage.start();
    const { client } = await stage.start({}, { isWorker: false });
    const id = await client.startNew("gather");
    for (const data of [SECRET, 1, SECRET, 2, SECRET]) await client.raiseEvent(id, "COUNTED", data);
    assert.deepEqual(await client.waitForResult(id), [1, 2, "none"]);
    assert.equal(stage.logs.filter(({ event }) => event === "COUNTED").length, 3);
    const aside = stage
      .messages(/unreadable/)
      .map(({ text }) => JSON.parse(Buffer.from(text, "base64").toString()).body);
    assert.deepEqual(
      aside.map(({ to, messages }) => [to, JSON.parse(messages[0].input)]),
      [1, 2, 3].map(() => [id, SECRET]),
    );
    assertNothingLeaked(stage);
  },
);

scenario(
  "events keep their schema's output through a delayed start, a backlog and continueAsNew",
  async (stage) => {
    const tick = defineEvent(
      "tick",
      z.number().transform((ms) => new Date(ms)),
    );
    app.orchestration("ticker", async ({ df }) => {
      const seen = df.getInput();
      for (const _ of range(8)) seen.push((await df.waitForExternalEvent(tick)).getTime());
      await df.sleep(SECOND);
      return seen.length < 24 ? df.continueAsNew(seen) : seen;
    });
    const { client } = await stage.start();
    const id = await client.startNew("ticker", { input: [], startAt: new Date(stage.clock.now() + MINUTE) });
    for (const ms of range(24)) await client.raiseEvent(id, tick, ms);
    assert.deepEqual(await client.waitForResult(id), range(24));
  },
);

scenario(
  "an orchestrator catches the issues of a bad call, which runs no handler and makes no child",
  async (stage) => {
    let runs = 0;
    const activity = app.activity("activity", { input: positive, handler: () => ++runs });
    const child = app.orchestration("child", { input: positive, handler: async ({ df }) => df.getInput() });
    app.orchestration("caller", function* ({ df }) {
      const slowly = retry(3, { firstRetryIntervalInMilliseconds: 5 * HOUR });
      const good = child(7, "good");
      const calls = [
        activity(SECRET).withRetry(slowly),
        df.Task.all([child(SECRET, "bad").withRetry(slowly), good]),
        df.callSubOrchestrator("CHILD", SECRET, "bad"),
      ];
      const errors = [];
      for (const call of calls) errors.push(yield* failureOf(call));
      return [errors.map(({ name, issues }) => ({ name, issues })), good.result];
    });
    const { client, run, hub } = await stage.start();
    logLifecycle(hub, true);
    const expected = { name: "InvalidInputError", issues: QUOTING_ISSUES };
    assert.deepEqual(await run("caller"), [[expected, expected, expected], 7]);
    assert.equal(runs, 0);
    await assert.rejects(client.getStatus("bad"), { refusal: "notFound" });
    assertNothingLeaked(stage);
  },
);

scenario("a changed schema leaves what a running instance has seen as it was", async (stage) => {
  const schema = schemaOf((value) =>
    value === "long" ? { issues: [{ message: "No." }] } : { value: `${value}!` },
  );
  const word = defineEvent("word", schema);
  app.orchestration("words", {
    input: schema,
    handler: async ({ df }) => [
      df.getInput(),
      await df.waitForExternalEvent(word),
      await df.waitForExternalEvent(word),
    ],
  });
  const before = await stage.start();
  const { client } = await stage.start({}, { isWorker: false });
  const id = await client.startNew("words", { input: "a" });
  for (const data of ["long", "b"]) await client.raiseEvent(id, "word", data);
  await stage.until(async () => (await before.history(id)).some(({ type }) => type === "EventRaised"));
  await before.stop();

  schema["~standard"].validate = (value) => (value === "long" ? { value } : { issues: [{ message: "No." }] });
  await stage.start();
  await client.raiseEvent(id, word, "long");
  assert.deepEqual(await client.waitForResult(id), ["a!", "b!", "long"]);
});

test("a schema that throws, hangs or gives what cannot be kept fails its run and blocks nothing", () =>
  playOnce(async (stage) => {
    class Money {}
    const schemas = {
      throws: schemaOf(() => assert.fail("broken")),
      hangs: schemaOf(() => new Promise(() => {})),
      classy: schemaOf(() => ({ value: [new Money()] })),
    };
    for (const [name, input] of Object.entries(schemas))
      app.orchestration(name, { input, handler: async () => 1 });
    const { client } = await stage.start({}, { host: { functionTimeout: "00:00:30" } });
    const outside = await stage.start({}, { isWorker: false });
    assert.match((await outside.fail("throws")).output, /broken/);
    assert.match((await outside.fail("hangs")).output, /The schema did not finish within 30 s/);
    assert.match((await outside.fail("classy")).output, /gives a value of type Money/);
    await assert.rejects(client.startNew("classy"), { name: "TypeError" });
  }));

test("issues are bounded in number and size", async () => {
  const issue = { message: "m".repeat(9000), path: [Symbol("s"), ...range(99).map(() => "k".repeat(9000))] };
  const input = schemaOf(() => ({ issues: range(500).map(() => issue) }));
  const picky = app.orchestration("picky", { input, handler: async () => 1 });
  const { message, issues } = await rejection(createTestHub().run(picky));
  assert.equal(message, 'The input of "picky" does not match its schema: 500 issues.');
  assert.deepEqual(
    [issues.length, issues[0].message.length, issues[0].path.map(({ length }) => length)],
    [20, 501, [9, ...range(15).map(() => 101)]],
  );
});

test("one event name may have several definitions, unless their schemas differ", async () => {
  defineEvent("shared", z.string());
  defineEvent("Shared", z.string());
  const shared = defineEvent("SHARED");
  assert.throws(
    () => defineEvent("shared", z.number()),
    /different schemas[^]*schemas.test.mjs[^]*schemas.test.mjs/,
  );
  defineEvent("twoFaced", z.string());
  defineEvent("twoFaced", z.string().transform(Number));
  assert.throws(() => defineEvent("odd", {}), /must be a Standard Schema/);
  assert.throws(() => app.activity("odd", { input: String, handler() {} }), /must be a Standard Schema/);

  const { client } = createTestHub();
  const id = await client.startNew(
    app.orchestration("sharer", async ({ df }) => df.waitForExternalEvent(shared)),
  );
  await assert.rejects(
    client.raiseEvent(id, "twoFaced", "1"),
    /"twoFaced" is defined with different schemas/,
  );
  await assert.rejects(client.raiseEvent(id, shared, 1), { refusal: "invalid" });
  await client.raiseEvent(id, shared, "text");
  assert.equal(await client.waitForResult(id), "text");
});

test("a test hub waits for a slow schema, checks a replacement's input, and answers 400 over HTTP", async () => {
  const slow = Day.refine(() => new Promise((resolve) => setTimeout(resolve, 5, true)));
  const done = defineEvent("done", z.void());
  const year = app.activity("year", { input: Day, handler: assert.fail });
  const dated = app.orchestration("dated", {
    input: slow,
    handler: async ({ df }) => [await df.waitForExternalEvent(done), await year("2031-01-01")],
  });
  app.entity("till", { initialState: 0, operations: { add: { input: z.number(), handler() {} } } });
  app.client.http("startDated", {
    handler: async (request, client) => ({
      body: await client.startNew(dated, { input: await request.json() }),
    }),
  });
  const hub = createTestHub().replace(year, (day) => day.getUTCFullYear());
  const post = (path, body) =>
    hub.fetch(`/api/${path}`, { method: "POST", body, headers: { "Content-Type": "application/json" } });
  const id = await (await post("startDated", '"2030-01-01"')).text();
  for (const path of [
    "startDated",
    "durabletask/orchestrators/dated",
    `durabletask/instances/${id}/raiseEvent/done`,
    "durabletask/entities/till/a?op=add",
  ]) {
    const response = await post(path, '"never"');
    const body = await response.json();
    assert.deepEqual([path, response.status, paths(body)], [path, 400, [[]]]);
    assert.match(body.Message, /does not match its schema: 1 issue/);
  }
  assert.equal((await post(`durabletask/instances/${id}/raiseEvent/done`, "null")).status, 202);
  assert.deepEqual(await hub.client.waitForResult(id), [null, 2031]);
  const { events } = await (
    await hub.fetch(`/api/durabletask/instances/${id}/history?maxValueLength=3`)
  ).json();
  assert.deepEqual([events[1].input, events[1].parsed.length], ['"20', 3]);
});
