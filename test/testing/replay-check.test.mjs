import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { createTestHub } from "perdure/testing";
import { app, EntityId, RetryOptions } from "perdure";

const DAY = 86_400_000;
const URL = "http://127.0.0.1/orders";
const TILL = new EntityId("till", "a");
const later = (df, ms) => new Date(df.currentUtcDateTime.getTime() + ms);

const echo = app.activity("echo", { handler: (input) => input });
const shaky = app.activity("shaky", {
  handler(worksFrom, { attempt }) {
    if (attempt < worksFrom) throw Object.assign(new RangeError("not yet"), { at: new Date(0), code: 7 });
    return attempt;
  },
});
const child = app.orchestration("child", function* ({ df }) {
  return yield echo(df.getInput());
});
app.entity("till", ({ df }) => df.return(df.getInput()));

let count = 0;
const register = (code) => app.orchestration(`orchestration${count++}`, code);
const newHub = (options) => createTestHub(options).replaceHttp(() => ({}));

/** In each, `n` is 1 at first and 2 on the first replay. */
const CHANGES = {
  'activity "echo" had the input.items[1].price 1 at first, but 2': (df, n) =>
    echo({ items: [{ price: 5 }, { price: n }] }),
  'activity "echo" had the input.note undefined at first, but "late"': (df, n) =>
    echo(n === 1 ? {} : { note: "late" }),
  'activity "echo" had the input [] at first, but {}': (df, n) => echo(n === 1 ? [] : {}),
  'activity "echo" had the timeoutMs 1000 at first, but 2000': (df, n) => echo().withTimeout(n * 1000),
  'sub-orchestration "child" had the input 1 at first, but 2': (df, n) => child(n),
  'sub-orchestration "child" had the instance id "id1" at first, but "id2"': (df, n) => child(0, `id${n}`),
  'sub-orchestration "child" had the version "1" at first, but "2"': (df, n) =>
    df.callSubOrchestrator("child", 0, undefined, `${n}`),
  'sub-orchestration "child" had the timeoutMs 1000 at first, but 2000': (df, n) =>
    child().withTimeout(n * 1000),
  'a timer had the due time "2030-01-01T00:00:03.000Z" at first, but "2030-01-01T00:00:06': (df, n) =>
    df.sleep(n * 3000),
  'call "add" to entity "till" had the input 1 at first, but 2': (df, n) => df.callEntity(TILL, "add", n),
  'call "add" to entity "till" had the key "1" at first, but "2"': (df, n) =>
    df.callEntity(new EntityId("till", `${n}`), "add"),
  'signal "add" to entity "till" had the input 1 at first, but 2': (df, n) =>
    df.signalEntity(TILL, "add", n) ?? echo(),
  'signal "add" to entity "till" had the deliverAt "2030-01-02T00:00:00.000Z" at first, but "2030-01-03': (
    df,
    n,
  ) => df.signalEntity(TILL, "add", 0, { deliverAt: later(df, n * DAY) }) ?? echo(),
  'lock on entity "till" had the entities[1] "@till@b1" at first, but "@till@b2"': (df, n) =>
    df.lock(TILL, new EntityId("till", `b${n}`)),
  [`callHttp had the url "${URL}/1" at first, but "${URL}/2"`]: (df, n) =>
    df.callHttp({ method: "GET", url: `${URL}/${n}` }),
  'callHttp had the headers.try "1" at first, but "2"': (df, n) =>
    df.callHttp({ method: "GET", url: URL, headers: { try: `${n}` } }),
  'callHttp had the body "[1]" at first, but "[2]"': (df, n) =>
    df.callHttp({ method: "POST", url: URL, body: [n] }),
  'a timer had the due time "2030-01-02T00:00:00.000Z" at first, but "2030-01-03': (df, n) =>
    df.createTimer(later(df, n * DAY)),
  'a timer had the due time "2030-01-11T00:00:00.000Z" at first, but "2030-01-21': (df, n) =>
    df.Task.all([echo(), df.createTimer(later(df, n * 10 * DAY))]),
  'a timer had the due time "2030-01-01T00:00:01.000Z" at first, but "2030-01-01T00:00:02': (df, n) =>
    df.waitForExternalEvent("go", { timeoutMs: n * 1000, defaultValue: 0 }),
};

for (const [difference, makeTask] of Object.entries(CHANGES)) {
  test(`a replay fails when ${difference}`, async () => {
    let runs = 0;
    const fickle = register(function* ({ df }) {
      yield makeTask(df, ++runs);
    });
    const settings = { versionMatchStrategy: "None" };
    const hub = newHub({ settings });
    await assert.rejects(
      hub.run(fickle),
      ({ message }) => assert.ok(message.includes(difference), message) ?? true,
    );

    const steady = register(function* ({ df }) {
      yield makeTask(df, 1);
      return yield echo("the same");
    });
    assert.equal(await hub.run(steady), "the same");

    runs = 0;
    const fickleAsync = register(async ({ df }) => Boolean(await makeTask(df, ++runs)));
    await assert.rejects(
      newHub({ settings }).run(fickleAsync),
      ({ message }) => assert.ok(message.includes(difference), message) ?? true,
    );
  });
}

test("the failure gives the position, both values and the likely cause, and the code cannot catch it", async () => {
  const charging = register(function* () {
    yield echo("first");
    try {
      yield echo({ key: randomUUID() });
    } catch {}
  });
  const hub = newHub();
  await assert.rejects(hub.run(charging, undefined, { instanceId: "a" }), {
    name: "NoResultError",
    message:
      /not deterministic at action 1 \(history row 6\): activity "echo" had the input.key "[-\w]{36}" at first, but "[-\w]{36}" on replay. Use df.newGuid\(\)/,
  });
  const history = await hub.history("a");
  assert.equal(history.at(-2).failure.errorType, "NonDeterministicOrchestrationError");
  assert.deepEqual([history[6].id, history[6].input], [1, undefined]);
});

test("the real clock in an input is caught every time, however quickly the replay comes", async () => {
  const stamping = register(function* ({ df }) {
    yield echo({ id: df.newGuid(), at: df.getInput() ? Date.now() : new Date() });
  });
  const hub = newHub();
  for (let round = 0; round < 200; round++) {
    await assert.rejects(hub.run(stamping, round % 2), /Use df.currentUtcDateTime in place of/);
  }
});

test("in a branch of async code, the real clock and Math.random are caught, and their stand-ins pass", async () => {
  const sending = (value) =>
    register(async ({ df }) => {
      const branch = async () => echo({ first: await echo(1), value: value(df) }).catch(() => "caught");
      await Promise.all([branch(), df.sleep(DAY)]);
      return "sent";
    });
  const hub = newHub();
  await assert.rejects(hub.run(sending(() => Date.now())), /input.value .*Use df.currentUtcDateTime/);
  await assert.rejects(hub.run(sending(() => Math.random())), /input.value .*Use df.random\(\)/);
  assert.equal(await hub.run(sending((df) => [df.currentUtcDateTime, df.random()])), "sent");
});

test("of a long value, the part that differs is shown", async () => {
  let runs = 0;
  const long = register(function* () {
    yield echo(`${"a".repeat(100_000)}<${++runs}>${"z".repeat(100_000)}`);
  });
  await assert.rejects(newHub().run(long), ({ message }) => {
    assert.match(message, /…a+<1>z+… at first, but …a+<2>z+… on replay. The value may come from Math.random/);
    return message.length < 1000;
  });
});

test("retries, polls, long timers, new executions and reused ids raise no alarm", async () => {
  const busy = register(function* ({ df }) {
    const round = df.getInput();
    const fresh = () => ({ round, id: df.newGuid(), at: df.currentUtcDateTime });
    yield echo(fresh());
    yield shaky(3).withRetry(new RetryOptions(1500.5, 3));
    yield child(fresh(), df.newGuid());
    yield df.callHttp({ method: "POST", url: URL, body: fresh() });
    yield df.createTimer(later(df, 10 * DAY));
    const lock = yield df.lock(TILL);
    yield df.callEntity(TILL, "add", fresh());
    lock.release();
    yield echo(fresh());
    if (round % 2 === 0) df.continueAsNew(round + 1);
    return round;
  });
  const hub = createTestHub().replaceHttp(({ method }) =>
    method === "POST" ? { statusCode: 202, headers: { location: `${URL}/${randomUUID()}` } } : {},
  );
  assert.equal(await hub.run(busy, 0, { instanceId: "same" }), 1);
  assert.equal(await hub.run(busy, 2, { instanceId: "same" }), 3);
});

test("passing on an error, stack and all, raises no alarm", async () => {
  const reporting = register(function* ({ df }) {
    for (const task of [shaky(2), df.waitForExternalEvent("never", { timeoutMs: 1 })]) {
      try {
        yield task;
      } catch (error) {
        yield echo({ error, stack: error.stack, wrapped: new Error(error.message).stack });
      }
    }
    return yield echo("reported");
  });
  assert.equal(await newHub().run(reporting), "reported");
});

test("a rewind raises no alarm, even after a fix that changes an input, and later replays are checked", async () => {
  let note = "before";
  const inner = register(function* ({ df }) {
    yield echo(note);
    return yield df.Task.all([shaky(2), echo(df.newGuid())]);
  });
  const outer = register(function* ({ df }) {
    const timer = df.createTimer(later(df, 10 * DAY));
    const work = inner(note);
    yield df.Task.any([work, timer]);
    timer.cancel();
    yield work;
    yield echo(df.currentUtcDateTime);
    yield df.waitForExternalEvent("go");
    return "done";
  });
  const hub = newHub();
  for (const instanceId of ["steady", "fickle"]) {
    note = "before";
    await assert.rejects(hub.run(outer, undefined, { instanceId }), /not yet/);
    note = "fixed";
    await hub.advance({ hours: 1 });
    await hub.client.rewind(instanceId);
    if (instanceId === "fickle") note = "changed again";
    await hub.client.raiseEvent(instanceId, "go");
  }
  assert.equal(await hub.client.waitForResult("steady"), "done");
  await assert.rejects(hub.client.waitForResult("fickle"), /"fixed" at first, but "changed again"/);
});

test("a stack trace in the JSON body of a callHttp raises no alarm", async () => {
  const alerting = register(function* ({ df }) {
    yield echo();
    yield df.callHttp({ method: "POST", url: URL, body: { text: new Error("late").stack, order: 7 } });
    return yield echo("sent");
  });
  assert.equal(await newHub().run(alerting), "sent");
});

test("a child's difference fails the test though a parent catches it", async () => {
  const random = register(function* () {
    yield echo(randomUUID());
  });
  const catching = register(function* () {
    try {
      return yield random();
    } catch {
      return "compensated";
    }
  });
  const outer = register(function* () {
    return yield catching();
  });
  const hub = newHub();
  for (const orchestration of [catching, outer])
    await assert.rejects(hub.run(orchestration), /and its parent went on\..*Use df.newGuid/);
  const passing = register(function* () {
    yield random();
  });
  await assert.rejects(hub.run(passing), { name: "NoResultError" });
});

test("a child that is given an empty version sees none, at first as on replay", async () => {
  const versioned = register(function* ({ df }) {
    return yield echo({ version: df.version });
  });
  const parent = register(function* ({ df }) {
    return yield df.callSubOrchestrator(versioned.functionName, undefined, undefined, "");
  });
  assert.deepEqual(await newHub().run(parent), { version: null });
});
