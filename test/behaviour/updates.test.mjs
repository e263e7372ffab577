import assert from "node:assert/strict";
import { test } from "node:test";
import { app, defineUpdate, UpdateFailedError, UpdateTimeoutError } from "perdure";
import { z } from "zod";
import { HubClient } from "#src/client/hub-client";
import { inBothStyles } from "./both-styles.mjs";
import { is, MINUTE, outage, playOnce, range, scenario, SECOND } from "./scenario.mjs";

const refusal = (why, message = /./) => ({ name: "RequestError", refusal: why, message });
const once = (name, body) => test(name, () => playOnce(body));
const typesOf = (history) => history.map(({ type }) => type);

/** Adds numbers until it is sent `close`, and returns all that it has seen. */
function* tally({ df }) {
  const { seen = [], perExecution = Infinity } = df.getInput() ?? {};
  const before = seen.length;
  let isClosed = false;
  df.onUpdate("add", {
    validate(amount) {
      if (amount < 0) throw Object.assign(new RangeError("No negative amounts."), { amount });
    },
    handler: (amount) => seen.push(amount),
  });
  df.onUpdate("close", { handler: () => void (isClosed = true) });
  yield df.until(() => isClosed || seen.length - before >= perExecution);
  return isClosed ? seen : df.continueAsNew({ seen, perExecution });
}

inBothStyles("an update gives its result, and a repeat the same", async (stage, register) => {
  register("tally", tally);
  const first = await stage.start();
  const { client } = await stage.start({}, { isWorker: false });
  const id = await client.startNew("tally", { input: { perExecution: 2 } });
  assert.equal(await client.update(id, "add", 5, { updateId: "a/#?" }), 1);
  assert.equal(await first.client.update(id, "ADD", 6), 2);
  assert.equal(await client.update(id, "add", 7), 3);
  assert.equal(await client.update(id, "add", 99, { updateId: "a/#?" }), 1);
  await assert.rejects(client.update(id, "close", null, { updateId: "a/#?" }), refusal("conflict", /"add"/));
  assert.equal(await client.update(id, "close", null, { updateId: "last" }), undefined);
  assert.deepEqual(await client.waitForResult(id), [5, 6, 7]);

  assert.equal(await client.update(id, "add", 5, { updateId: "a/#?" }), 1);
  assert.equal(await client.update(id, "close", null, { updateId: "last" }), undefined);
  await assert.rejects(client.update(id, "add", 1), refusal("finished"));
  await assert.rejects(client.update("nobody", "add", 1), refusal("notFound"));

  await client.startNew("tally", { instanceId: id, input: { seen: [0, 0, 0] } });
  assert.equal(await client.update(id, "add", 5, { updateId: "a/#?" }), 4, "A new run has its own answers");
});

inBothStyles("a refusal leaves no trace, and validate is not replayed", async (stage, register) => {
  let validations = 0;
  register("picky", function* ({ df }) {
    let limit = 0;
    df.onUpdate("raise", {
      validate: (to) => ++validations && to > limit,
      handler: (to) => (limit = to),
    });
    yield df.waitForExternalEvent("end");
    return limit;
  });
  register("tally", tally);
  const first = await stage.start();
  const id = await first.client.startNew("picky");
  await first.client.update(id, "raise", 5);
  const history = await first.history(id);
  const tooLow = refusal("invalid", /refused the update "raise"/);
  await assert.rejects(first.client.update(id, "raise", 4, { updateId: "low" }), tooLow);
  assert.deepEqual(await first.history(id), history);
  await first.stop();

  const { client } = await stage.start();
  await assert.rejects(client.update(id, "raise", 40, { updateId: "low" }), tooLow);
  await client.raiseEvent(id, "end");
  assert.deepEqual([await client.waitForResult(id), validations], [5, 2]);

  const error = await client.update(await client.startNew("tally"), "add", -1).catch((thrown) => thrown);
  assert.deepEqual(
    [error.message, error.cause.name, error.cause.amount],
    ["No negative amounts.", "RangeError", -1],
  );
});

inBothStyles("a refusal has no condition asked, since replay would not", async (stage, register) => {
  defineUpdate("typed", z.number());
  app.activity("work", { handler() {} });
  register("watchesClock", function* ({ df }) {
    const due = +df.currentUtcDateTime + 5 * SECOND;
    df.onUpdate("never", { validate: () => false, handler() {} });
    yield df.until(() => df.currentUtcDateTime > due);
    yield df.callActivity("work");
    return yield df.waitForExternalEvent("end");
  });
  const first = await stage.start();
  const id = await first.client.startNew("watchesClock");
  await assert.rejects(
    first.client.update(id, "unheard", 0, { updateId: "waits", timeoutInMilliseconds: 0 }),
  );
  await stage.sleep(10 * SECOND);
  const history = await first.history(id);
  for (const name of ["never", "typed"])
    await assert.rejects(first.client.update(id, name), refusal("invalid"));
  await assert.rejects(first.client.update(id, "unheard", 0, { updateId: "waits" }), UpdateTimeoutError);
  assert.deepEqual(await first.history(id), history);
  await first.stop();
  const { client } = await stage.start();
  await client.raiseEvent(id, "end", "ok");
  assert.equal(await client.waitForResult(id), "ok");
});

once("a hub of format 1 refuses an update by name", async (stage) => {
  app.orchestration("tally", tally);
  await stage.start({}, { isWorker: false });
  await stage.pretendOldWorker(MINUTE);
  const { client, hub } = await stage.start();
  const id = await client.startNew("tally");
  await assert.rejects(client.update(id, "add", 1), refusal("conflict", /workers of Perdure 0\.1/));
  await stage.until(() => hub.format.version === 2, 60 * MINUTE);
  assert.equal(await client.update(id, "add", 2), 1);
});

once("a POST that was made in time beats a timeout that is delivered with it", async (stage) => {
  let token;
  app.orchestration("asks", function* ({ df }) {
    const { url, task } = df.createCallback({ timeoutMs: MINUTE, defaultValue: "expired" });
    token = url.split("/").at(-1);
    return yield task;
  });
  const first = await stage.start();
  const id = await first.client.startNew("asks");
  await stage.sleep(5 * SECOND).then(first.stop);
  const { hub } = await stage.start({}, { isWorker: false });
  assert.equal(await new HubClient(hub).updates.callbacks.settle(id, token, '"yes"', 0), "stored");
  await stage.sleep(2 * MINUTE);
  const intercept = async (request, perform) => {
    const result = await perform();
    return request.operation === "receive" ? result.toReversed() : result;
  };
  assert.equal(await (await stage.start({}, { intercept })).client.waitForResult(id), "yes");
});

scenario("a schema checks an update, and the handler gets its output", async (stage) => {
  const moveTo = defineUpdate("moveTo", z.object({ day: z.iso.date().transform((day) => new Date(day)) }));
  app.orchestration("meeting", async ({ df }) => {
    let day;
    df.onUpdate(moveTo, { handler: (input) => (day = input.day).getUTCFullYear() });
    await df.waitForExternalEvent("end");
    return day.getUTCMonth();
  });
  const { client } = await stage.start();
  const id = await client.startNew("meeting");
  const error = await client.update(id, "moveTo", { day: 5 }).catch((thrown) => thrown);
  assert.deepEqual([error.refusal, error.issues[0].path], ["invalid", ["day"]]);
  assert.equal(await client.update(id, moveTo, { day: "2031-03-04" }), 2031);
  await assert.rejects(client.update(id, moveTo), refusal("invalid", /does not match its schema/));
  await client.raiseEvent(id, "end");
  assert.equal(await client.waitForResult(id), 2);
});

for (const wait of ["nothing", "its start", "its resumption"]) {
  inBothStyles(
    `updates keep their places among events, while the run waits for ${wait}`,
    async (stage, register) => {
      register("log", function* ({ df }) {
        const seen = df.getInput() ?? [];
        df.onUpdate("note", { handler: (value) => seen.push(value) });
        const value = yield df.waitForExternalEvent("note");
        if (value === "end") return seen;
        return df.continueAsNew([...seen, value]);
      });
      const { client, reach } = await stage.start();
      const startAt = wait === "its start" ? new Date(stage.clock.now() + 10 * SECOND) : undefined;
      const id = await client.startNew("log", { startAt });
      if (wait === "its resumption") await client.suspend(id).then(() => reach(id, "Suspended"));
      // Enough events for a backlog.
      const sent = range(30).map((value) =>
        client[value % 4 === 1 ? "update" : "raiseEvent"](id, "note", value),
      );
      await client.raiseEvent(id, "note", "end");
      if (wait === "its resumption") await stage.sleep(5 * SECOND).then(() => client.resume(id));
      assert.deepEqual(
        await Promise.all(sent),
        range(30).map((value) => (value % 4 === 1 ? value + 1 : undefined)),
      );
      assert.deepEqual(await client.waitForResult(id), range(30));
    },
  );
}

inBothStyles("an update waits for its handler, and outlives its caller", async (stage, register) => {
  register("late", function* ({ df }) {
    const seen = [];
    yield df.sleep(MINUTE);
    df.onUpdate("add", { validate: (amount) => amount > 0, handler: (amount) => seen.push(amount) });
    yield df.sleep(MINUTE);
    return seen;
  });
  const { client, history } = await stage.start();
  const id = await client.startNew("late");
  const timeout = await client.update(id, "add", 1).catch((thrown) => thrown);
  assert.ok(timeout instanceof UpdateTimeoutError);
  assert.match(timeout.message, /waiting for a handler for the update "add"/);
  const patient = { timeoutInMilliseconds: 10 * MINUTE };
  const [repeated, refused, misspelt] = await Promise.allSettled([
    client.update(id, "add", 1, { updateId: timeout.updateId, ...patient }),
    client.update(id, "add", -1, patient),
    client.update(id, "ad", 1, patient),
  ]);
  assert.deepEqual(
    [repeated.value, refused.reason.refusal, misspelt.reason.refusal],
    [1, "invalid", "finished"],
  );
  assert.deepEqual(await client.waitForResult(id), [1]);
  assert.equal(typesOf(await history(id)).filter((type) => type === "UpdateReceived").length, 3);

  const signal = AbortSignal.abort(new Error("Gone"));
  await assert.rejects(client.update(id, "add", 1, { signal }), /Gone/);
});

once("a handler that a deploy adds is replayed where it first ran", async (stage) => {
  const release = (hasHandler) => () =>
    app.orchestration("grows", function* ({ df }) {
      let step = "old";
      if (hasHandler) df.onUpdate("set", { handler: (to) => (step = to) });
      yield df.waitForExternalEvent("first");
      yield df.callActivity(step);
      yield df.waitForExternalEvent("second");
      yield df.waitForExternalEvent("third");
      return step;
    });
  app.activity("old", { handler() {} });
  const first = await stage.start({}, { functions: release(false) });
  const id = await first.client.startNew("grows");
  await assert.rejects(first.client.update(id, "set", "new"), UpdateTimeoutError);
  await first.client.raiseEvent(id, "first");
  await stage.sleep(10 * SECOND).then(first.stop);
  for (const event of ["second", "third"]) {
    const { client, stop } = await stage.start({}, { functions: release(true) });
    await client.raiseEvent(id, event);
    if (event === "third") assert.equal(await client.waitForResult(id), "new");
    await stage.sleep(10 * SECOND).then(stop);
  }
});

once("no more than 1,000 updates wait, and continueAsNew ends the wait for a handler", async (stage) => {
  app.orchestration("deaf", function* ({ df }) {
    df.continueAsNew(yield df.waitForExternalEvent("next"));
  });
  const { client } = await stage.start();
  const id = await client.startNew("deaf");
  const hurried = { timeoutInMilliseconds: 0 };
  await Promise.allSettled(
    range(1000).map((at) => client.update(id, "x", 0, { updateId: `${at}`, ...hurried })),
  );
  await assert.rejects(client.update(id, "x"), refusal("conflict", /1000 updates waiting/));
  await client.raiseEvent(id, "next");
  await assert.rejects(client.update(id, "x", 0, { updateId: "999" }), refusal("conflict", /had no handler/));
  await assert.rejects(client.update(id, "x", "x".repeat(2 ** 20)), refusal("tooLarge"));
});

inBothStyles("a handler that throws or would wait fails only its update", async (stage, register) => {
  register("clumsy", function* ({ df }) {
    let tries = 0;
    const deeds = {
      throws: () => assert.fail("Broken"),
      sleeps: () => df.sleep(1),
      promises: () => Promise.reject(new Error("Unheard")),
      continues: () => df.continueAsNew(),
      boasts: () => "x".repeat(2 ** 20),
    };
    df.onUpdate("do", { handler: (deed) => ++tries && deeds[deed]() });
    df.onUpdate("peek", { validate: (call) => void df[call](1), handler() {} });
    assert.throws(() => df.onUpdate("a", { async handler() {} }), /must be a plain function.*df\.until/);
    assert.throws(() => df.onUpdate("a", { validator() {}, handler() {} }), /takes \{ handler \} or/);
    yield df.waitForExternalEvent("end");
    return tries;
  });
  const { client } = await stage.start();
  const id = await client.startNew("clumsy");
  const failures = {
    throws: /Broken/,
    sleeps: /cannot make a task/,
    promises: /plain function/,
    continues: /cannot continue/,
    boasts: /1 MiB/,
  };
  for (const [deed, message] of Object.entries(failures))
    await assert.rejects(client.update(id, "do", deed), { name: UpdateFailedError.name, message });
  for (const call of ["sleep", "random", "newGuid", "setCustomStatus", "emit", "createCallback"])
    await assert.rejects(client.update(id, "peek", call), refusal("invalid", /an update's validate/));
  await client.raiseEvent(id, "end");
  assert.equal(await client.waitForResult(id), 5);
});

inBothStyles("a rewind keeps the updates that were applied, and no others", async (stage, register) => {
  let isBroken = true;
  app.activity("fragile", { handler: () => assert.ok(!isBroken) });
  register("rewound", function* ({ df }) {
    const seen = [];
    df.onUpdate("add", { handler: (value) => seen.push(value) });
    yield df.until(() => seen.length > 0);
    try {
      yield df.callActivity("fragile");
    } catch (error) {
      yield df.until(() => seen.length > 1);
      throw error;
    }
    df.onUpdate("late", { handler: (value) => seen.push(value) });
    yield df.until(() => seen.includes("after"));
    return seen;
  });
  const { client, reach } = await stage.start();
  const id = await client.startNew("rewound");
  await client.update(id, "add", "before");
  await stage.sleep(20 * SECOND);
  const overtaken = assert.rejects(client.update(id, "late", "unanswered"), refusal("finished"));
  await client.update(id, "add", "during", { updateId: "during" });
  await Promise.all([overtaken, reach(id, "Failed")]);
  isBroken = false;
  await client.rewind(id);
  assert.equal(await client.update(id, "add", "again", { updateId: "during" }), 2);
  assert.equal(await client.update(id, "late", "after"), 3);
  assert.deepEqual(await client.waitForResult(id), ["before", "during", "after"]);
});

inBothStyles("a handler draws after a rewind what its caller was told", async (stage, register) => {
  let isBroken = true;
  const drawnByMain = new Set();
  app.activity("fragile", { handler: () => assert.ok(!isBroken) });
  register("draws", function* ({ df }) {
    const drawn = [];
    const draw = () => [df.newGuid(), df.newGuid(), df.random(), df.random(), +df.currentUtcDateTime];
    df.onUpdate("draw", { handler: () => drawn[drawn.push(draw()) - 1] });
    try {
      yield df.callActivity("fragile");
    } catch (error) {
      drawnByMain.add(draw()[2]);
      yield df.until(() => drawn.length === 2);
      throw error;
    }
    drawnByMain.add(df.random());
    return drawn;
  });
  const { client, reach } = await stage.start();
  const id = await client.startNew("draws");
  await stage.sleep(20 * SECOND);
  const told = [await client.update(id, "draw"), await client.update(id, "draw")];
  assert.equal(new Set(told.flatMap((values) => values.slice(0, 4))).size, 8);
  await reach(id, "Failed");
  isBroken = false;
  await stage.sleep(SECOND).then(() => client.rewind(id));
  assert.deepEqual(await client.waitForResult(id), told);
  assert.equal(drawnByMain.size, 1, "The main code's sequence is its own");
});

once("no answer is given before its commit has landed", async (stage) => {
  app.orchestration("tally", tally);
  let isDown = false;
  const intercept = (request, perform) =>
    isDown && is.commit(request) ? Promise.reject(outage()) : perform();
  const { client, reach } = await stage.start({}, { intercept });
  const id = await client.startNew("tally");
  await reach(id, "Running");
  isDown = true;
  await assert.rejects(client.update(id, "add", 1, { updateId: "one" }), UpdateTimeoutError);
  isDown = false;
  assert.equal(await client.update(id, "add", 1, { updateId: "one", timeoutInMilliseconds: 10 * MINUTE }), 1);
  const overtaken = Promise.all([client.terminate(id), client.update(id, "add", 2)]);
  await assert.rejects(overtaken, refusal("finished"));
});

inBothStyles("until times out, and is cancelled", async (stage, register) => {
  register("waits", function* ({ df }) {
    const results = [yield df.until(() => true), yield df.until(() => false, { timeoutMs: MINUTE })];
    try {
      yield df.until(() => false);
    } catch (error) {
      results.push(error.name);
    }
    return results;
  });
  const { client } = await stage.start();
  const id = await client.startNew("waits");
  await stage.sleep(2 * MINUTE);
  assert.deepEqual((await client.getStatus(id)).waitingFor, ["a condition"]);
  await client.cancel(id);
  assert.deepEqual(await client.waitForResult(id), [true, false, "CanceledError"]);
});

scenario(
  "a condition hears of other branches, and a handler can settle a promise or cancel a task",
  async (stage) => {
    app.orchestration("branches", async ({ df }) => {
      let isDone = false;
      await Promise.all([df.until(() => isDone), df.until(() => true).then(() => (isDone = true))]);
      const nap = df.sleep(60 * MINUTE);
      const word = new Promise((resolve) => df.onUpdate("say", { handler: (said) => resolve(said) }));
      df.onUpdate("wake", { handler: () => nap.cancel() });
      return [await Promise.race([word, nap]), await nap.catch((error) => error.name)];
    });
    const { client } = await stage.start();
    const id = await client.startNew("branches");
    await client.update(id, "say", "hello");
    await client.update(id, "wake");
    assert.deepEqual(await client.waitForResult(id), ["hello", "CanceledError"]);
  },
);

once("an until that has lost a race is asked at its timeout", async (stage) => {
  app.orchestration("loses", async ({ df }) => {
    let isReady = false;
    const ready = df.until(() => isReady, { timeoutMs: 5 * SECOND });
    await Promise.race([ready, df.sleep(SECOND)]);
    isReady = true;
    await df.sleep(10 * SECOND);
    return ready;
  });
  const { client } = await stage.start();
  assert.equal(await client.waitForResult(await client.startNew("loses")), true);
});

once("options that would mean no timeout are refused", async (stage) => {
  app.orchestration("careless", async ({ df }) => {
    for (const call of [
      (options) => df.until(() => true, options),
      (options) => df.createCallback(options),
    ]) {
      for (const options of [5000, "5s", null, new Date(0)])
        assert.throws(() => call(options), /as an object/);
      assert.throws(() => call({ timeout: 5000 }), /no option "timeout". It takes timeoutMs/);
    }
    return "refused";
  });
  const { client } = await stage.start();
  assert.equal(await client.waitForResult(await client.startNew("careless")), "refused");
});

once("code that has returned refuses at once, while its work goes on", async (stage) => {
  app.activity("slow", { handler: () => stage.sleep(4 * MINUTE) });
  app.orchestration("hasty", function* ({ df }) {
    df.onUpdate("ping", { handler() {} });
    yield df.Task.any([df.callActivity("slow"), df.sleep(SECOND)]);
  });
  const { client } = await stage.start();
  const id = await client.startNew("hasty");
  await assert.rejects(client.update(id, "waits"), refusal("finished"));
  await assert.rejects(client.update(id, "ping"), refusal("finished"));
  assert.equal((await client.getStatus(id)).runtimeStatus, "Running");
});

once("loops around conditions that never wait for anything are stopped", async (stage) => {
  app.orchestration("spins", function* ({ df }) {
    for (;;) yield df.until(() => true);
  });
  app.orchestration("rallies", async ({ df }) => {
    let turn = 0;
    const play = async (side) => {
      for (; ; turn++) await df.until(() => turn % 2 === side);
    };
    await Promise.all([play(0), play(1)]);
  });
  const { fail } = await stage.start();
  for (const name of ["spins", "rallies"]) assert.match((await fail(name)).output, /loop that never waits/);
});
