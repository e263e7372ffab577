import assert from "node:assert/strict";
import { test } from "node:test";
import { app, EntityId } from "perdure";
import { z } from "zod";
import { failureOf, MINUTE, playOnce, scenario, SECOND } from "./scenario.mjs";

function registerAccount() {
  const audit = app.entity("audit", {
    initialState: () => 0,
    operations: { count: (entity) => void (entity.state += 1) },
  });
  const account = app.entity("Account", {
    initialState: { balance: 0 },
    operations: {
      deposit: {
        input: z.coerce.number().positive(),
        async handler({ state, df }, amount) {
          df.signalEntity(audit("deposits"), "count");
          return (state.balance += amount);
        },
      },
      withdraw({ state }, amount) {
        state.balance -= amount;
        if (state.balance < 0) throw new RangeError("Too little.");
      },
      balance: ({ state }) => state.balance,
      close: ({ df }) => df.destructOnExit(),
    },
  });
  return { account, audit };
}

scenario("named operations change the state in place, and roll back when they throw", async (stage) => {
  const { account, audit } = registerAccount();
  app.orchestration("banker", async ({ df }) => {
    const [alice, bob] = [df.entity(account("alice")), df.entity(account("bob"))];
    df.signalEntity(account("alice"), "deposit", 1);
    const results = [await alice.deposit("9"), await alice.withdraw(11).catch(({ name }) => name)];
    await alice.withdraw(3);
    return [...results, await alice.balance(), await bob.balance()];
  });
  const { client, run, state } = await stage.start();
  assert.deepEqual(await run("banker"), [10, "RangeError", 7, 0]);
  assert.deepEqual(await state(account("alice")), { balance: 7 });
  assert.equal((await client.readEntityState(account("bob"))).entityExists, false);
  await client.signalEntity(account("alice"), "close");
  await stage.until(async () => !(await client.readEntityState(account("alice"))).entityExists);
  await stage.until(async () => (await state(audit("deposits"))) === 2);
});

scenario("typed calls keep the rules of locks, and can be cancelled", async (stage) => {
  const { account } = registerAccount();
  app.orchestration("mover", function* ({ df }) {
    const lock = yield* df.lock(account("a"));
    assert.throws(() => df.entity(account("b")).balance(), { name: "LockingRulesViolationError" });
    yield* df.entity(account("a")).deposit(5);
    lock.release();
    const dropped = df.entity(account("a")).deposit(100);
    dropped.cancel();
    return [(yield* failureOf(dropped)).name, yield* df.entity(account("a")).balance()];
  });
  assert.deepEqual(await (await stage.start()).run("mover"), ["CanceledError", 5]);
});

scenario("bad input and unknown operations reach no handler, whoever sends them", async (stage) => {
  const { account } = registerAccount();
  app.orchestration("clumsy", async ({ df }) => {
    const calls = ["deposit", "constructor", "__proto__"].map((name) =>
      df.callEntity(account("a"), name, -1),
    );
    return (await Promise.allSettled(calls)).map(({ reason }) => reason.issues?.length ?? reason.message);
  });
  const inApp = await stage.start();
  const outside = await stage.start({}, { isWorker: false });
  const unknown = (name) =>
    `The entity "Account" has no operation "${name}". It has deposit, withdraw, balance, close.`;
  assert.deepEqual(await inApp.run("clumsy"), [1, unknown("constructor"), unknown("__proto__")]);

  const byName = new EntityId("account", "a");
  for (const [{ client }, id] of [
    [inApp, byName],
    [outside, account("a")],
  ]) {
    await assert.rejects(client.signalEntity(id, "deposit", -1), ({ issues }) => issues.length === 1);
    await assert.rejects(client.signalEntity(id, "toString"), {
      refusal: "invalid",
      message: /It has deposit/,
    });
  }
  await outside.client.signalEntity(byName, "deposit", -1);
  await outside.client.signalEntity(account("a"), "deposit", 2, {
    deliverAt: new Date(stage.clock.now() + MINUTE),
  });
  assert.deepEqual(await stage.until(() => inApp.state(byName)), { balance: 2 });
  assert.equal(
    stage.logs.filter(({ message }) => /signalled entity operation failed/.test(message)).length,
    1,
  );
});

test("an operation may have any name", () =>
  playOnce(async (stage) => {
    const names = ["name", "key", "constructor", "__proto__", "toString", "then"];
    const odd = app.entity("odd", {
      operations: Object.fromEntries(names.map((name) => [name, () => name])),
    });
    app.orchestration("caller", async ({ df }) => {
      const calls = await (async () => df.entity(odd("a")))();
      assert.throws(() => df.entity(new EntityId("odd", "a")), /use df.callEntity/);
      return Promise.all(
        names.map((name) => (name === "then" ? df.callEntity(odd("a"), name) : calls[name]())),
      );
    });
    assert.deepEqual(await (await stage.start()).run("caller"), names);
    assert.deepEqual(odd("a"), new EntityId("odd", "a"));
  }));

test("without rollback, what an operation changed before it threw is kept", () =>
  playOnce(async (stage) => {
    const { account } = registerAccount();
    const { client, state } = await stage.start({ rollbackEntityOperationsOnExceptions: false });
    await client.signalEntity(account("a"), "withdraw", 4);
    await stage.sleep(10 * SECOND);
    assert.deepEqual(await state(account("a")), { balance: -4 });
  }));

test("mistakes in the registration say what is wrong", () => {
  const handler = () => {};
  for (const [options, message] of [
    [{ operations: {} }, /at least one operation/],
    [{ operations: { a: {} } }, /"a" of "bad" must be a function/],
    [{ operations: { a: { handler, schema: z.number() } } }, /has "schema"/],
    [{ operations: { a: { handler, input: 1 } } }, /must be a Standard Schema/],
    [{ operations: { a: handler }, handler }, /not both/],
    [{ input: z.number(), handler }, /belongs on each of its operations/],
  ])
    assert.throws(() => app.entity("bad", options), message);
});
