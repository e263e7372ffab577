import assert from "node:assert/strict";
import { test } from "node:test";
import { app, compareVersions, EntityId } from "perdure";
import { DAY, HOUR, MINUTE, playOnce, range, retry, scenario, SECOND, storageScenario } from "./scenario.mjs";

const alphabetically = (a, b) => a.localeCompare(b);
const NOT_DURABLE = /awaited something that is not durable/;

/** An activity that takes `ms`, and fails for as long as its name is in `broken`. */
function registerWork(stage, broken = new Set()) {
  const ran = [];
  const activity = app.activity("work", {
    async handler({ name, ms }) {
      ran.push(name);
      await stage.sleep(ms);
      if (broken.has(name)) throw new Error(`${name} broke`);
      return name;
    },
  });
  return { ran, work: (name, ms = 0) => activity({ name, ms }) };
}

storageScenario(
  "async code has tasks, retries, events, children, entities, locks and continueAsNew",
  async (stage) => {
    const flaky = app.activity("flaky", {
      handler: (_, { attempt }) => (attempt < 2 ? assert.fail() : attempt),
    });
    const child = app.orchestration("child", async ({ df }) => df.getInput() * 2);
    app.entity("counter", ({ df }) => {
      df.setState(df.getState(() => 0) + df.getInput());
      df.return(df.getState());
    });
    const counter = new EntityId("counter", "one");
    app.orchestration("everything", async ({ df }) => {
      const earlier = df.getInput();
      if (earlier) return [...earlier, await df.waitForExternalEvent("go")];
      const lock = await df.lock(counter);
      const count = await df.callEntity(counter, "add", 5);
      lock.release();
      const before = df.currentUtcDateTime;
      await df.sleep(30);
      const policy = retry(2, { firstRetryIntervalInMilliseconds: 10 });
      const results = await df.Task.all([flaky().withRetry(policy), child(4)], { concurrency: 1 });
      df.continueAsNew([count, df.currentUtcDateTime - before >= 30, ...results]);
      await flaky();
      return "never";
    });
    const { client } = await stage.start();
    const id = await client.startNew("everything");
    await client.raiseEvent(id, "go", "went");
    assert.deepEqual(await client.waitForResult(id), [5, true, 2, 8, "went"]);
  },
);

scenario(
  "branches and combinators keep their order through a replay, in many instances at once",
  async (stage) => {
    const { work } = registerWork(stage, new Set(["bad"]));
    app.orchestration("branches", async ({ df }) => {
      const seen = [];
      const branch = async (name, ms) => {
        for (const round of range(2)) seen.push(await work(`${df.instanceId}${name}${round}`, ms));
      };
      await Promise.all([branch("a", 7 * SECOND), branch("b", 45 * SECOND)]);
      seen.push(await Promise.race([work("slow", MINUTE), work("quick")]));
      seen.push(await Promise.any([work("bad"), work("good", 20 * SECOND)]));
      seen.push((await Promise.allSettled([work("bad"), work("good")])).map(({ status }) => status).join());
      seen.push(await work("bad").catch(({ message }) => message));
      df.setCustomStatus("waiting");
      await df.waitForExternalEvent("go");
      return seen;
    });
    const first = await stage.start({ maxConcurrentActivityFunctions: 50 });
    const ids = range(5).map(String);
    await Promise.all(ids.map((instanceId) => first.client.startNew("branches", { instanceId })));
    for (const id of ids) await stage.until(async () => (await first.client.getStatus(id)).customStatus);
    await first.stop();
    const { client } = await stage.start();
    for (const id of ids) {
      await client.raiseEvent(id, "go");
      const steps = ["a0", "a1", "b0", "b1"].map((step) => id + step);
      assert.deepEqual(await client.waitForResult(id), [
        ...steps,
        "quick",
        "good",
        "rejected,fulfilled",
        "bad broke",
      ]);
    }
  },
);

scenario("a sequential generator that is rewritten as async continues its instances", async (stage) => {
  const { work, ran } = registerWork(stage, new Set(["bad"]));
  const options = { timeoutMs: HOUR };
  const old = await stage.start(
    {},
    {
      functions: () =>
        app.orchestration("order", function* ({ df }) {
          const id = df.newGuid();
          yield work(id);
          yield df.createTimer(new Date(df.currentUtcDateTime.getTime() + SECOND));
          try {
            yield work("bad").withRetry(retry(2));
          } catch {
            df.setCustomStatus(yield df.waitForExternalEvent("early", options));
          }
          yield df.waitForExternalEvent("late", options);
        }),
    },
  );
  const id = await old.client.startNew("order");
  await old.client.raiseEvent(id, "early", 1);
  await stage.until(async () => (await old.client.getStatus(id)).customStatus);
  await old.stop();
  const { client } = await stage.start(
    {},
    {
      functions: () =>
        app.orchestration("order", async ({ df }) => {
          const id = df.newGuid();
          await work(id);
          await df.sleep(SECOND);
          const early = await work("bad")
            .withRetry(retry(2))
            .catch(() => df.waitForExternalEvent("early", options));
          return [id, early, await df.waitForExternalEvent("late", options)];
        }),
    },
  );
  await client.raiseEvent(id, "late", 2);
  assert.deepEqual(await client.waitForResult(id), [ran[0], 1, 2]);
  assert.equal(ran.length, 3);
});

scenario("a branch may reject long before it is awaited", async (stage) => {
  const { work } = registerWork(stage, new Set(["bad"]));
  app.orchestration("late", async ({ df }) => {
    const branch = (async () => work("bad"))();
    const atOnce = class extends Promise {}.reject(new Error("at once"));
    void (async () => work("bad"))();
    void Promise.reject(new Error("ignored"));
    await df.sleep(MINUTE);
    return Promise.all([branch, atOnce].map((each) => each.catch(({ message }) => message)));
  });
  const { run } = await stage.start();
  // The test runner fails a test in which Node reports an unhandled rejection.
  assert.deepEqual(await run("late"), ["bad broke", "at once"]);
});

scenario("a wait that lost a race takes no later event", async (stage) => {
  const { work } = registerWork(stage, new Set(["bad"]));
  const loses = (df, loser) => Promise.race([loser, df.sleep(SECOND)]);
  const approval = async (df, askingMs) => {
    await work("ask", await askingMs);
    return { approved: await df.waitForExternalEvent("go") };
  };
  const losses = {
    race: (df) => Promise.race([df.waitForExternalEvent("go"), df.sleep(1)]),
    tagged: (df) => Promise.race([df.waitForExternalEvent("go").then(String).then(String), df.sleep(1)]),
    nested: (df) => Promise.race([Promise.all([df.waitForExternalEvent("go"), work("ok")]), df.sleep(1)]),
    any: (df) => Promise.any([df.Task.all([df.waitForExternalEvent("go")]), df.sleep(1)]),
    all: (df) => Promise.all([df.waitForExternalEvent("go"), work("bad")]).catch(() => {}),
    resolved: (df) => loses(df, Promise.resolve(df.waitForExternalEvent("go"))),
    chained: (df) =>
      loses(
        df,
        work("ask").then(() => df.waitForExternalEvent("go")),
      ),
    returned: (df) => loses(df, (async () => approval(df))()),
    awaited: (df) =>
      loses(
        df,
        approval(df).finally(() => {}),
      ),
    deep: (df) => loses(df, (async () => [await (async () => [await approval(df)])()])()),
    awaitedRace: (df) =>
      loses(
        df,
        (async () => [await Promise.race([df.waitForExternalEvent("go").catch(String), df.sleep(DAY)])])(),
      ),
    begunAfterLosing: (df) => loses(df, approval(df, 2 * SECOND)).then(() => df.sleep(MINUTE)),
    reminding: (df) =>
      loses(
        df,
        (async () => {
          const wait = df.waitForExternalEvent("go");
          while (!wait.isCompleted) await Promise.race([wait, df.sleep(20 * SECOND)]);
        })(),
      ),
    returnedRace: (df) => loses(df, (async () => Promise.race([approval(df), df.sleep(DAY)]))()),
  };
  app.orchestration("loser", async ({ df }) => {
    await losses[df.getInput()](df);
    df.setCustomStatus("lost");
    await df.waitForExternalEvent("next");
    await df.sleep(30 * SECOND);
    return df.waitForExternalEvent("go", { timeoutMs: MINUTE });
  });
  const { client } = await stage.start();
  for (const input of Object.keys(losses)) {
    const id = await client.startNew("loser", { input });
    await stage.until(async () => (await client.getStatus(id)).customStatus);
    await client.raiseEvent(id, "go", input);
    await client.raiseEvent(id, "next");
    assert.equal(await client.waitForResult(id), input);
  }
});

scenario(
  "a branch takes events while nothing awaits it, and after a lost race once it is awaited again",
  async (stage) => {
    app.orchestration("collecting", async ({ df }) => {
      const collect = async (name, taken) => {
        while (taken.length < 2) taken.push(await df.waitForExternalEvent(name));
        return taken;
      };
      const [detached, raced] = [[], []];
      void collect("a", detached);
      const loser = collect("b", raced);
      await Promise.race([loser, df.waitForExternalEvent("close")]);
      await df.waitForExternalEvent("end");
      return { detached, whileLost: [...raced], inTheEnd: await loser };
    });
    const { client } = await stage.start();
    const id = await client.startNew("collecting");
    for (const [at, name] of ["a", "b", "close", "a", "b", "end"].entries())
      await client.raiseEvent(id, name, at);
    assert.deepEqual(await client.waitForResult(id), { detached: [0, 3], whileLost: [1], inTheEnd: [1, 4] });
  },
);

scenario(
  "a loser goes on when all that is left waits for it through a promise of the code's own",
  async (stage) => {
    app.orchestration("mutex", async ({ df }) => {
      let release;
      const released = new Promise((resolve) => (release = resolve));
      await Promise.race([df.waitForExternalEvent("go").then(release), df.waitForExternalEvent("first")]);
      return released;
    });
    const { client } = await stage.start();
    const id = await client.startNew("mutex");
    for (const name of ["first", "go"]) await client.raiseEvent(id, name, name);
    assert.equal(await client.waitForResult(id), "go");
  },
);

scenario("of two kept events a race takes one, and its loser can be awaited again", async (stage) => {
  app.orchestration("both", async ({ df }) => {
    await df.waitForExternalEvent("start");
    const a = df.waitForExternalEvent("a").then(String);
    const b = df.waitForExternalEvent("b");
    const c = df.waitForExternalEvent("c").then(String);
    const winner = await Promise.race([a, b, c]);
    return [winner, await df.waitForExternalEvent("b"), await b, await c];
  });
  const { client } = await stage.start();
  const id = await client.startNew("both");
  for (const data of ["a1", "b1", "b2", "c1"]) await client.raiseEvent(id, data[0], data);
  await client.raiseEvent(id, "start");
  assert.deepEqual(await client.waitForResult(id), ["a1", "b1", "b2", "c1"]);
});

scenario("async code takes a long backlog of events in order", async (stage) => {
  app.orchestration("batches", async ({ df }) => {
    const seen = df.getInput() ?? [];
    if (seen.length === 0) await df.waitForExternalEvent("start");
    const next = () => Promise.race([df.waitForExternalEvent("other"), df.waitForExternalEvent("item")]);
    for (const _ of range(10)) seen.push(await next());
    if (seen.length < 60) df.continueAsNew(seen);
    return seen;
  });
  const { client } = await stage.start();
  const id = await client.startNew("batches");
  for (const item of range(60)) await client.raiseEvent(id, "item", item);
  await client.raiseEvent(id, "start");
  assert.deepEqual(await client.waitForResult(id), range(60));
});

scenario(
  "awaiting anything that is not durable fails the instance, and the code gets no further",
  async (stage) => {
    const { work, ran } = registerWork(stage);
    const outside = () => stage.sleep(SECOND);
    const background = (df) => void df.waitForExternalEvent("never").then(() => {});
    const twoBranches = async () => {
      const [first, second] = range(2).map(async () => work("after"));
      return [await first, await second];
    };
    let madeByOthers;
    const mistakes = {
      alone: outside,
      forever: () => new Promise(() => {}),
      afterARace: (df) => Promise.race([df.sleep(DAY), df.sleep(1)]).then(outside),
      inAGroup: (df) => Promise.all([outside(), df.sleep(DAY)]),
      besideAHelper: (df) => Promise.all([outside(), (async () => df.sleep(MINUTE))()]),
      madeEarlier: (df, task = work("after")) => (background(df), outside().then(() => task)),
      inARace: (df) => Promise.race([outside(), df.sleep(DAY)]),
      besideABranch: (df) => (background(df), outside()),
      rejectingUnawaited: (df) =>
        Promise.all([df.waitForExternalEvent("never"), outside().then(twoBranches)]),
      madeOutside: (df) => (background(df), madeByOthers.then(twoBranches)),
      thenUsingContext: (df) => (background(df), outside().then(() => df.sleep(1))),
    };
    app.orchestration("mistaken", async ({ df }) => {
      await work("before");
      await mistakes[df.getInput()](df);
      const second = (async () => work("after"))();
      await second;
    });
    const { fail } = await stage.start();
    for (const name of Object.keys(mistakes)) {
      madeByOthers = stage.sleep(5 * SECOND);
      assert.match((await fail("mistaken", name)).output, NOT_DURABLE, name);
    }
    await stage.sleep(MINUTE);
    assert.deepEqual(new Set(ran), new Set(["before"]));
  },
);

scenario("a promise that instances share never puts one's work in another's history", async (stage) => {
  const { work, ran } = registerWork(stage);
  let shared;
  app.orchestration("sharing", async ({ df }) => {
    const own = df.instanceId === "first" ? (shared = (async () => work("config", 20 * SECOND))()) : shared;
    await own;
    return work(df.instanceId);
  });
  const { client, fail } = await stage.start();
  await client.startNew("sharing", { instanceId: "first" });
  await stage.until(() => shared !== undefined);
  assert.match((await fail("sharing", null, { instanceId: "second" })).output, NOT_DURABLE);
  assert.equal(await client.waitForResult("first"), "first");
  assert.deepEqual(ran, ["config", "first"]);
});

scenario("a library's own promises, which the code does not await, fail nothing", async (stage) => {
  const report = async () => {
    await Promise.race([stage.sleep(SECOND), stage.sleep(2 * SECOND)]);
    await Promise.all([stage.sleep(SECOND), stage.sleep(0)]);
  };
  app.orchestration("reporting", async ({ df }) => {
    if (!df.isReplaying) void report();
    await df.sleep(MINUTE);
    return "done";
  });
  assert.equal(await (await stage.start()).run("reporting"), "done");
});

test("mistakes with tasks get a message that names the cause", () =>
  playOnce(async (stage) => {
    const { work } = registerWork(stage);
    app.orchestration("any", async ({ df }) => df.Task.any([work("a")]).catch(() => "caught"));
    app.orchestration("spin", async () => {
      for (const task = work("a"); ;) await task;
    });
    app.orchestration("racing", async ({ df }) => {
      const job = (async () => work("a"))();
      while (!job.isCompleted) await Promise.race([job, df.sleep(MINUTE)]);
    });
    app.orchestration("refused", async ({ df }) => {
      for (;;) await (async () => df.callActivity())().catch(() => {});
    });
    app.orchestration("generator", function* ({ df }) {
      const task = work("a");
      void (df.getInput() ? task.then(String) : (async () => task)());
      yield df.sleep(DAY);
    });
    app.orchestration("wrapped", async () =>
      (function* () {
        yield work("a");
      })(),
    );
    const { fail } = await stage.start();
    assert.match((await fail("wrapped")).output, /returned a generator/);
    for (const input of [true, false])
      assert.match((await fail("generator", input)).output, /must yield its tasks/);
    assert.match((await fail("any")).output, /Await Promise.race/);
    assert.match((await fail("spin")).output, /loop that never waits/);
    assert.match((await fail("racing")).output, /loop that never waits.*only a task has isCompleted/);
    assert.match((await fail("refused")).output, /loop that never waits.*name must be a string/);
    await assert.rejects(async () => work("a"), /awaited outside an async orchestrator/);
  }));

scenario(
  "random is the same on replay and differs between calls and instances; versions compare as ever",
  async (stage) => {
    const echo = app.activity("echo", { handler: (input) => input });
    app.orchestration("dice", async ({ df }) => {
      const thrown = range(50).map(() => df.random());
      assert.deepEqual(await echo(thrown), thrown);
      assert.equal(compareVersions("9", df.version), -1);
      return thrown;
    });
    const { run } = await stage.start({ defaultVersion: "10" });
    const all = [...(await run("dice")), ...(await run("dice"))];
    assert.equal(new Set(all).size, 100);
    assert.ok(all.every((value) => value >= 0 && value < 1));
    assert.ok(Math.abs(all.filter((value) => value < 0.5).length - 50) < 20);
  },
);

scenario("one rewind starts every failed member of a fan-out again, and no other", async (stage) => {
  const broken = new Set(["b", "d"]);
  const { work, ran } = registerWork(stage, broken);
  const members = () => ["a", "b", "c", "d"].map((name, index) => work(name, index * 10 * SECOND));
  app.orchestration("all", async () => Promise.all(members()));
  app.orchestration("settled", async () => {
    const outcomes = await Promise.allSettled(members());
    if (outcomes.some(({ reason }) => reason)) throw new Error("Some failed.");
    return outcomes.map(({ value }) => value);
  });
  const { client, fail } = await stage.start();
  const failed = [await fail("all"), await fail("settled")];
  await stage.sleep(2 * MINUTE);
  broken.clear();
  for (const { instanceId } of failed) {
    ran.length = 0;
    await client.rewind(instanceId);
    assert.deepEqual(await client.waitForResult(instanceId), ["a", "b", "c", "d"]);
    assert.deepEqual(ran.toSorted(alphabetically), ["b", "d"]);
  }
});

scenario("a rewind of async code is refused if it would forget a compensation", async (stage) => {
  const broken = new Set(["charge"]);
  const { work } = registerWork(stage, broken);
  app.activity("release", { handler() {} });
  app.orchestration("saga", async ({ df }) => {
    try {
      return await work("charge");
    } catch (error) {
      await df.callActivity("release");
      throw error;
    }
  });
  const { client, fail } = await stage.start();
  const { instanceId } = await fail("saga");
  broken.clear();
  await assert.rejects(client.rewind(instanceId), /would forget.*release/);
  await client.rewind(instanceId, "fixed", { force: true });
  assert.equal(await client.waitForResult(instanceId), "charge");
});

scenario(
  "code that a loser wakes is no loser, and its read of a lost wait takes the event",
  async (stage) => {
    app.orchestration("woken", async ({ df }) => {
      const stop = df.waitForExternalEvent("stop");
      let release;
      const released = new Promise((resolve) => (release = resolve));
      const holder = async () => release(await df.sleep(MINUTE));
      await Promise.race([holder(), stop, df.sleep(1)]);
      await released;
      return stop.isCompleted;
    });
    const { client } = await stage.start();
    const id = await client.startNew("woken");
    await stage.sleep(30 * SECOND);
    await client.raiseEvent(id, "stop");
    assert.equal(await client.waitForResult(id), true);
  },
);
