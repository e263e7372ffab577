import assert from "node:assert/strict";
import { test } from "node:test";
import { app } from "perdure";
import { createTestHub } from "perdure/testing";
import { z } from "zod";
import { inBothStyles } from "./cancellable.mjs";
import {
  failureOf,
  HOUR,
  is,
  MINUTE,
  never,
  playOnce,
  range,
  retry,
  SECOND,
  storageScenario,
} from "./scenario.mjs";

const once = (name, body) => test(name, () => playOnce(body));
const byTenant = ({ tenant }) => tenant;

/** The most of `times` that any one period has. */
const busiest = (times, periodMs) =>
  Math.max(...times.map((start) => times.filter((time) => time >= start && time < start + periodMs).length));

/** An activity whose calls run until `finish` names them, or their signal fires. */
function registerGated(options, name = "work") {
  const running = new Map();
  const begun = [];
  const work = app.activity(name, {
    ...options,
    handler: (input, { signal }) =>
      new Promise((resolve, reject) => {
        begun.push(input.n);
        running.set(input.n, { resolve, reject });
        signal.addEventListener("abort", () => reject(signal.reason));
      }).finally(() => running.delete(input.n)),
  });
  app.orchestration(`${name}Once`, function* ({ df }) {
    return yield work(df.getInput());
  });
  return { work, begun, running, finish: (n) => running.get(n).resolve(n) };
}

const waitsOf = async (client, id) => (await client.getStatus(id)).waitingFor ?? [];

async function lineUp(stage, client, name, inputs) {
  for (const input of inputs) {
    await client.startNew(name, { instanceId: `run-${input.n}`, input, timeoutMs: input.timeoutMs });
    await stage.sleep(2 * SECOND);
  }
}

once(
  "no period sees more beginnings than a rate allows, across workers whose clocks differ",
  async (stage) => {
    const times = [];
    const handler = (n, { attempt }) => {
      times.push(stage.clock.elapsed());
      if (n % 3 === 0 && attempt === 1) throw new Error("busy");
      return n;
    };
    const rateLimit = { limit: 5, periodMs: SECOND, name: "model" };
    const calls = [
      app.activity("ask", { rateLimit, handler }),
      app.activity("embed", { rateLimit, handler }),
    ];
    app.orchestration("many", function* ({ df }) {
      return yield df.Task.all(range(30).map((n) => calls[n % 2](n).withRetry(retry(2))));
    });
    const { run } = await stage.start();
    await Promise.all([300, -300].map((skewMs) => stage.start({}, { skewMs })));
    await stage.sleep(MINUTE);

    assert.deepEqual(await Promise.all([run("many"), run("many")]), [range(30), range(30)]);
    assert.equal(times.length, 80);
    assert.equal(busiest(times, SECOND), 5);
    assert.ok(times.at(-1) - times[0] < (15 * SECOND) / 0.9, `They took ${times.at(-1) - times[0]} ms`);
  },
);

storageScenario("activities and orchestrations keep to both of their limits", async (stage) => {
  const times = [];
  let [running, most] = [0, 0];
  const work = app.activity("work", {
    concurrency: { limit: 2 },
    rateLimit: { limit: 3, periodMs: 400 },
    async handler(n) {
      times.push(stage.clock.elapsed());
      most = Math.max(most, ++running);
      await stage.sleep(60);
      running--;
      return n;
    },
  });
  app.orchestration("job", {
    concurrency: { limit: 1 },
    rateLimit: { limit: 1, periodMs: 100 },
    *handler({ df }) {
      return yield df.Task.all(range(3).map((n) => work(n)));
    },
  });
  const { run } = await stage.start();
  assert.deepEqual(await Promise.all([run("job"), run("job")]), [range(3), range(3)]);
  assert.deepEqual([most, busiest(times, 400) <= 3], [2, true]);
});

once("waiters go in order, show their wait, and hold up no other key, slot or request", async (stage) => {
  const { begun, finish } = registerGated({ concurrency: { limit: 1, key: byTenant } });
  let requests = 0;
  const intercept = (request, perform) => {
    if (/run-[123]|@@limit/.test(JSON.stringify(request.args)) || is.controlSend(request)) requests++;
    return perform();
  };
  const { client, reach } = await stage.start({ maxConcurrentActivityFunctions: 2 }, { intercept });
  await lineUp(
    stage,
    client,
    "workOnce",
    ["a", "a", "a", "a", "b"].map((tenant, n) => ({ tenant, n })),
  );
  assert.deepEqual(begun, [0, 4]);
  assert.deepEqual(await waitsOf(client, "run-1"), [
    'a permit of the concurrency limit "work"',
    'activity "work"',
  ]);

  finish(4);
  await reach("run-4", "Completed");
  await stage.sleep(5 * SECOND);
  const before = requests;
  await stage.sleep(MINUTE);
  assert.equal(requests, before);
  for (const n of range(4)) {
    await stage.until(async () => begun.includes(n) && (await waitsOf(client, `run-${n}`)).length === 1);
    finish(n);
  }
  assert.deepEqual(begun, [0, 4, 1, 2, 3]);
});

const ENDINGS = {
  failure: ({ running }) => running.get(0).reject(new Error("It failed.")),
  cancellation: ({ client }) => client.cancel("run-0"),
  terminate: ({ client }) => client.terminate("run-0"),
  purge: ({ client }) => client.purgeInstanceHistory("run-0"),
};

for (const [ending, end] of Object.entries(ENDINGS)) {
  for (const holder of ["an activity", "an orchestration"]) {
    once(`${ending} frees the permit of ${holder}`, async (stage) => {
      const limit = { concurrency: { limit: 1 } };
      const gated = registerGated(holder === "an activity" ? limit : {});
      app.orchestration("job", {
        ...(holder === "an orchestration" && limit),
        handler: async ({ df }) => gated.work(df.getInput()),
      });
      const { client } = await stage.start();
      await lineUp(stage, client, "job", [{ n: 0 }, { n: 1 }]);
      assert.deepEqual(gated.begun, [0]);
      await end({ client, ...gated });
      await stage.until(() => gated.begun.includes(1), 10 * SECOND);
    });
  }
}

once("a dead worker's activity runs again under its permit, which then goes to the next", async (stage) => {
  const begun = [];
  const register = (handler) => app.activity("work", { concurrency: { limit: 1 }, handler });
  const work = register((n) => void begun.push(n));
  app.orchestration("pair", function* ({ df }) {
    yield df.Task.all([work(0), work(1)]);
  });
  const doomed = await stage.start({}, { functions: (process) => register(() => (process.kill(), never())) });
  await doomed.client.startNew("pair", { instanceId: "pair" });
  await stage.until(() => !doomed.isAlive);
  await (await stage.start()).reach("pair", "Completed");
  assert.deepEqual(begun, [0, 1]);
});

inBothStyles(
  "a waiting activity that is cancelled leaves the line at once",
  async (stage, define) => {
    const { work, begun, finish } = registerGated({ concurrency: { limit: 1 } });
    define("impatient", function* ({ df }) {
      yield df.Task.all([work({ n: 1 }), work({ n: 2 })]);
    });
    const { client, reach } = await stage.start();
    await lineUp(stage, client, "workOnce", [{ n: 0 }]);
    await lineUp(stage, client, "impatient", [{ n: "both" }]);
    await lineUp(stage, client, "workOnce", [{ n: 3 }]);
    assert.equal((await waitsOf(client, "run-both"))[0], '2 permits of the concurrency limit "work"');
    await client.cancel("run-both");
    await reach("run-both", "Canceled");
    finish(0);
    await stage.until(() => begun.length > 1);
    assert.deepEqual(begun, [0, 3]);
  },
  once,
);

once(
  "a waiting orchestration is Pending, keeps its events, and can be cancelled or time out",
  async (stage) => {
    app.orchestration("job", {
      concurrency: { limit: 1, key: byTenant },
      async handler({ df }) {
        const answer = await df.waitForExternalEvent("go");
        if (answer === "again") df.continueAsNew(df.getInput());
        return answer;
      },
    });
    const { client, reach } = await stage.start();
    const inputs = range(4).map((n) => ({ n, tenant: "acme", timeoutMs: n === 2 ? MINUTE : undefined }));
    await lineUp(stage, client, "job", inputs);
    const { runtimeStatus, waitingFor } = await client.getStatus("run-3");
    assert.deepEqual(
      [runtimeStatus, waitingFor],
      ["Pending", ['a permit of the concurrency limit "job" for "acme"']],
    );

    await client.raiseEvent("run-3", "go", "early");
    await client.cancel("run-1");
    await reach("run-1", "Canceled");
    assert.match((await reach("run-2", "Failed")).output, /did not finish within 60 s/);
    await client.raiseEvent("run-0", "go", "again");
    await stage.sleep(MINUTE);
    assert.equal(
      (await client.getStatus("run-3")).runtimeStatus,
      "Pending",
      "continueAsNew keeps the permit",
    );
    await client.raiseEvent("run-0", "go", "done");
    assert.equal((await reach("run-3", "Completed")).output, "early");
  },
);

once("waiters keep their order when some in the middle of a long line withdraw", async (stage) => {
  const { work, begun, running, finish } = registerGated({ concurrency: { limit: 1 } });
  const isCancelled = (n) => n % 3 === 1 || (n > 40 && n < 90);
  app.orchestration("wide", async ({ df }) => {
    const tasks = range(130).map((n) => work({ n }));
    const settled = Promise.allSettled(tasks);
    await df.waitForExternalEvent("thin out");
    const cancelled = tasks.filter((_, n) => isCancelled(n));
    for (const task of cancelled) task.cancel();
    await Promise.allSettled(cancelled);
    df.setCustomStatus("thinned");
    await settled;
  });
  const { client, reach } = await stage.start();
  await lineUp(stage, client, "wide", [{ n: "wide" }]);
  await client.raiseEvent("run-wide", "thin out");
  await stage.until(async () => (await client.getStatus("run-wide")).customStatus === "thinned");
  const kept = range(130).filter((n) => !isCancelled(n));
  for (const n of kept) {
    await stage.until(() => running.has(n));
    finish(n);
  }
  await reach("run-wide", "Completed");
  assert.deepEqual(begun, kept);
  assert.doesNotMatch(JSON.stringify(stage.storage.dump().tables), /side-line-|side-waiter-/);
});

once("a rewound orchestration waits for a permit, whatever suspends and resumes it", async (stage) => {
  const { work, begun, running, finish } = registerGated({});
  app.orchestration("job", {
    concurrency: { limit: 1, key: byTenant },
    handler: async ({ df }) => work(df.getInput()),
  });
  const { client, reach } = await stage.start();
  await lineUp(
    stage,
    client,
    "job",
    range(2).map((n) => ({ n, tenant: 7 })),
  );
  running.get(0).reject(new Error("It failed."));
  await reach("run-0", "Failed");
  for (const request of ["rewind", "suspend", "resume"]) {
    await client[request]("run-0");
    await stage.sleep(5 * SECOND);
  }
  assert.deepEqual(begun, [0, 1]);
  assert.deepEqual(await waitsOf(client, "run-0"), ['a permit of the concurrency limit "job" for "7"']);
  finish(1);
  await stage.until(() => running.has(0));
  finish(0);
  assert.equal((await reach("run-0", "Completed")).output, 0);
});

once("a long period is kept without a worker, and a terminated run uses none of it", async (stage) => {
  const times = [];
  const send = app.activity("send", {
    rateLimit: { limit: 2, periodMs: HOUR },
    handler: () => void times.push(stage.clock.elapsed()),
  });
  app.orchestration("batch", function* ({ df }) {
    yield df.Task.all(range(df.getInput().n).map(() => send()));
  });
  const first = await stage.start();
  await lineUp(stage, first.client, "batch", [{ n: 400 }, { n: 2 }]);
  await first.client.terminate("run-400");
  await first.reach("run-400", "Terminated");
  await first.stop();
  await stage.sleep(HOUR - MINUTE);
  const { reach } = await stage.start();
  await reach("run-2", "Completed");
  assert.deepEqual([times.length, busiest(times, HOUR)], [4, 2]);
});

test("a permit costs no more with 1,000 waiters than with 40", async () => {
  const costs = [];
  const measure = (waiters) =>
    playOnce(async (stage) => {
      const { work, begun, finish } = registerGated({ concurrency: { limit: 1 } });
      app.orchestration("wide", function* ({ df }) {
        yield df.Task.all(range(waiters).map((n) => work({ n })));
      });
      let sizes = [];
      const intercept = async (request, perform) => {
        const result = await perform();
        if (JSON.stringify(request.args).includes("@@limit@"))
          sizes.push(JSON.stringify([request.args, result]).length);
        return result;
      };
      const { client } = await stage.start({}, { intercept });
      await client.startNew("wide");
      await stage.sleep(MINUTE);
      sizes = [];
      for (const n of range(10)) {
        finish(n);
        await stage.sleep(5 * SECOND);
      }
      assert.deepEqual(begun, range(11));
      costs.push({ requests: sizes.length, characters: sizes.reduce((sum, size) => sum + size) });
    });
  for (const waiters of [40, 1000]) await measure(waiters);
  const [few, many] = costs;
  assert.equal(many.requests, few.requests);
  assert.ok(many.characters < few.characters * 1.2, JSON.stringify({ few, many }));
});

once("a limit holds for calls from a worker that was deployed without it", async (stage) => {
  const { work, begun } = registerGated({ concurrency: { limit: 3 } });
  const { running } = registerGated({}, "other");
  app.orchestration("wide", function* ({ df }) {
    yield df.Task.all(range(5).map((n) => work({ n })));
  });
  const earlier = (options) => () => app.activity("work", { ...options, handler: never });
  const old = await stage.start({ maxConcurrentActivityFunctions: 1 }, { functions: earlier({}) });
  await lineUp(stage, old.client, "otherOnce", [{ n: "blocker" }]);
  await lineUp(stage, old.client, "wide", [{ n: "wide" }]);
  await stage.start();
  await stage.sleep(MINUTE);
  assert.deepEqual([running.size, begun.length], [1, 3]);
});

once("a permit whose return was lost is taken back, but not while its holder runs", async (stage) => {
  const { begun, finish, running } = registerGated({ concurrency: { limit: 1 } });
  let isLosing = false;
  const isGiveBack = (request) => is.controlSend(request) && atob(request.args[0]).includes("giveBack");
  const intercept = (request, perform) =>
    isLosing && isGiveBack(request)
      ? Promise.resolve({ id: "lost", popReceipt: "", visibleAt: 0 })
      : perform();
  const { client } = await stage.start({}, { intercept });
  await lineUp(stage, client, "workOnce", [{ n: 0 }, { n: 1 }]);
  await stage.sleep(12 * MINUTE);
  assert.deepEqual(begun, [0], "A holder that still runs keeps its permit");
  isLosing = true;
  finish(0);
  await stage.sleep(MINUTE);
  assert.deepEqual(begun, [0]);
  await stage.until(() => running.has(1), 15 * MINUTE);
});

once("a key that does not work fails its own call, with the cause and without a retry", async (stage) => {
  const work = app.activity("work", { concurrency: { limit: 1, key: byTenant }, handler: () => "ran" });
  app.orchestration("caller", function* ({ df }) {
    return (yield* failureOf(work(df.getInput()).withRetry(retry(1000)))).message;
  });
  const options = { rateLimit: { limit: 1, periodMs: 1, key: byTenant }, handler: async () => "ran" };
  app.orchestration("job", options);
  app.orchestration("checked", { input: z.object({ tenant: z.string() }), ...options });
  const { run, fail } = await stage.start();
  assert.match(
    await run("caller", {}),
    /key of the concurrency limit "work" on "work" must give .* gave undefined/,
  );
  assert.match(await run("caller", null), /threw TypeError/);
  assert.match((await fail("job", { tenant: {} })).output, /key of the rate limit "job" .* gave an object/);
  for (const tenant of ["", "a/b#c?'\u0000\ud800", "x".repeat(1024)])
    assert.equal(await run("checked", { tenant }), "ran");
});

once(
  "a bad limit is refused when it is registered, and a disagreement when the app starts",
  async (stage) => {
    const handler = () => {};
    const refuses = (options, complaint) =>
      assert.throws(() => app.activity("work", { ...options, handler }), complaint);
    refuses({ concurrency: 2 }, /bad concurrency: .* like \{ limit: 2 \}/);
    refuses({ concurrency: { limit: 0 } }, /bad concurrency\.limit/);
    refuses({ concurrency: { limit: 1, key: "tenant" } }, /concurrency\.key: must be a function/);
    refuses({ rateLimit: { limit: 5, period: 1000 } }, /bad rateLimit\.periodMs/);
    refuses({ rateLimit: { limit: 5, periodMs: 1, name: "a@b" } }, /rateLimit\.name/);
    assert.throws(() => app.entity("account", { concurrency: { limit: 1 }, handler }), /Only activities and/);
    for (const limit of [1, 2]) app.activity(`work${limit}`, { concurrency: { limit, name: "db" }, handler });
    await assert.rejects(stage.start(), /"work1" and "work2" share the concurrency limit "db"/);
  },
);

once(
  "a deploy that shortens a period or lowers a rate applies to those who wait, at once and calmly",
  async (stage) => {
    const times = [];
    const deploy = (rateLimit) => ({
      functions: () =>
        app.activity("send", { rateLimit, handler: () => void times.push(stage.clock.elapsed()) }),
    });
    app.orchestration("batch", async ({ df }) =>
      Promise.all(range(df.getInput().n).map(() => df.callActivity("send"))),
    );
    const first = await stage.start({}, deploy({ limit: 4, periodMs: 24 * HOUR }));
    await lineUp(stage, first.client, "batch", [{ n: 1 }, { n: 2 }, { n: 3 }]);
    await first.stop();

    let commits = 0;
    const intercept = (request, perform) => {
      if (request.resource.endsWith("History") && String(request.args[0]).startsWith("@@limit")) commits++;
      return perform();
    };
    const { run } = await stage.start({}, { intercept, ...deploy({ limit: 1, periodMs: MINUTE }) });
    await run("batch", { n: 1 });
    assert.deepEqual([times.length, busiest(times.slice(4), MINUTE)], [7, 1]);
    assert.ok(stage.clock.elapsed() < 5 * MINUTE && commits < 40, `${commits} commits`);
  },
);

once("a key that waits for its rate holds none of the permits that all keys share", async (stage) => {
  const rateLimit = { limit: 1, periodMs: HOUR, key: byTenant };
  const { begun, finish } = registerGated({ concurrency: { limit: 1 }, rateLimit });
  const { client } = await stage.start();
  await lineUp(
    stage,
    client,
    "workOnce",
    ["a", "a", "b"].map((tenant, n) => ({ tenant, n })),
  );
  finish(0);
  await stage.sleep(5 * SECOND);
  assert.deepEqual(begun, [0, 2]);
});

once("a suspended waiter takes no permit, and lines up again at its resume", async (stage) => {
  const times = [];
  const note = app.activity("note", { handler: () => void times.push(stage.clock.elapsed()) });
  app.orchestration("job", { rateLimit: { limit: 1, periodMs: MINUTE }, handler: async () => note() });
  const { client, reach } = await stage.start();
  await lineUp(
    stage,
    client,
    "job",
    range(3).map((n) => ({ n })),
  );
  for (const id of ["run-1", "run-2"]) await client.suspend(id);
  await stage.sleep(5 * MINUTE);
  assert.deepEqual(await waitsOf(client, "run-1"), ["resume"]);
  for (const id of ["run-1", "run-2"]) await client.resume(id);
  for (const id of ["run-1", "run-2"]) await reach(id, "Completed");
  assert.deepEqual([times.length, busiest(times, MINUTE)], [3, 1]);
});

test("a test hub says that a waiter behind a holder that never ends is stuck", async () => {
  app.orchestration("holder", {
    concurrency: { limit: 1 },
    handler: async ({ df }) => df.waitForExternalEvent("go"),
  });
  const hub = createTestHub({ appRoot: false });
  await hub.client.startNew("holder");
  await assert.rejects(hub.run("holder"), /a permit of the concurrency limit "holder"\. No activity runs/);
});
