// Where code hears of its cancellation, and which of its branches the run then waits for.
import assert from "node:assert/strict";
import { app, CanceledError } from "perdure";
import { inBothStyles, registerJobs } from "./cancellable.mjs";
import { DAY, HOUR, MINUTE, range, scenario, SECOND } from "./scenario.mjs";

/** Cancels a run once it has had time to get to its wait, and gives its last status. */
async function cancelled(stage, { client, reach }, name, input, status = "Canceled") {
  const id = await client.startNew(name, { input });
  await stage.sleep(20 * SECOND);
  await client.cancel(id);
  return reach(id, status);
}

inBothStyles(
  "code that awaits a task which it has cancelled itself gets the run's error from it",
  async (stage, define, race) => {
    const { log, job, note } = registerJobs(stage, MINUTE);
    const waits = { alone: (_, loser) => loser, settled: (df, loser) => df.Task.allSettled([loser]) };
    define("buyer", function* ({ df }) {
      const loser = job("charge");
      yield race(df, [loser, df.sleep(10 * SECOND)]);
      loser.cancel();
      try {
        yield waits[df.getInput()](df, loser);
      } finally {
        yield note("refund");
      }
      yield note("went on");
    });
    const process = await stage.start();
    for (const input of Object.keys(waits)) {
      await cancelled(stage, process, "buyer", input);
      assert.deepEqual(log.splice(0), ["charge began", "charge stopped", "refund"], input);
      assert.match((await process.fail("buyer", input, { timeoutMs: 30 * SECOND })).output, /within 30 s/);
      assert.deepEqual(log.splice(0), ["charge began", "charge stopped", "refund"], input);
    }
  },
);

scenario("so does allSettled, and the error has the late results of the whole group", async (stage) => {
  const deaf = app.activity("deaf", { handler: (ms) => stage.sleep(ms).then(() => ms) });
  app.orchestration("hedged", async ({ df }) => {
    const losers = df.Task.all([deaf(15 * SECOND), deaf(MINUTE)]);
    await Promise.race([losers, df.sleep(10 * SECOND)]);
    losers.cancel();
    return Promise.allSettled([losers]).catch(({ lateResults }) => lateResults.map(({ result }) => result));
  });
  const { output } = await cancelled(stage, await stage.start(), "hedged", null, "Completed");
  assert.deepEqual(output, [15 * SECOND, MINUTE]);
});

inBothStyles(
  "a cancellation that comes just after continueAsNew is heard by the next execution",
  async (stage, define, race) => {
    const { log, job, note } = registerJobs(stage);
    const steps = {
      overlapping: (df) => race(df, [job("poll"), df.sleep(SECOND)]),
      timer: (df) => df.sleep(MINUTE),
      event: (df) => df.waitForExternalEvent("item"),
    };
    define("monitor", function* ({ df }) {
      try {
        yield steps[df.getInput()](df);
      } catch (error) {
        yield note("released");
        throw error;
      }
      df.continueAsNew(df.getInput());
    });
    const process = await stage.start();
    await cancelled(stage, process, "monitor", "overlapping");
    assert.deepEqual(log.splice(0), ["poll began", "poll stopped", "released"]);

    const { client, reach } = process;
    for (const input of ["timer", "event"]) {
      const id = await client.startNew("monitor", { input });
      await stage.sleep(10 * SECOND);
      await client.suspend(id);
      for (const item of range(20)) await client.raiseEvent(id, "item", item);
      await stage.sleep(2 * MINUTE);
      await client.cancel(id, "enough");
      await client.resume(id);
      assert.equal((await reach(id, "Canceled")).output, "enough");
      assert.deepEqual(log.splice(0), ["released"], input);
    }
  },
);

scenario("a next execution that never waits escapes neither a cancellation nor a deadline", async (stage) => {
  const { job } = registerJobs(stage);
  app.orchestration("restless", async ({ df }) => {
    const { hasPolled, returns } = df.getInput();
    if (!hasPolled) await Promise.race([job("poll"), df.sleep(SECOND)]);
    if (!hasPolled || !returns) df.continueAsNew({ hasPolled: true, returns });
  });
  const process = await stage.start();
  await cancelled(stage, process, "restless", { returns: false });
  const { output } = await process.fail("restless", { returns: true }, { timeoutMs: 20 * SECOND });
  assert.match(output, /within 20 s/);
});

scenario("every branch finishes its clean-up, and no combinator hides the cancellation", async (stage) => {
  const { log, note } = registerJobs(stage);
  app.orchestration("branches", async ({ df }) => {
    const branch = async (steps) => {
      try {
        await df.waitForExternalEvent("never");
      } finally {
        for (const _ of range(steps)) await note(steps);
      }
    };
    await Promise[df.getInput()]([branch(1), branch(3)]);
    await note("went on");
  });
  const { client, reach } = await stage.start();
  for (const input of ["all", "allSettled", "any", "race"]) {
    const id = await client.startNew("branches", { input });
    await client.cancel(id);
    await reach(id, "Canceled");
    assert.deepEqual(
      log.splice(0).toSorted((a, b) => a - b),
      [1, 3, 3, 3],
      input,
    );
  }
});

scenario(
  "callbacks clean up too, and a branch that lost a race in the clean-up holds nothing up",
  async (stage) => {
    const { log, job, note, began } = registerJobs(stage);
    const pause = app.activity("pause", { handler: () => stage.sleep(10 * SECOND) });
    app.orchestration("callbacks", async ({ df }) => {
      const timeout = async () => {
        await df.sleep(DAY);
        throw new Error("Too late.");
      };
      const pester = async () => {
        for (;;) await pause();
      };
      const undo = async (name) => {
        await df.sleep(SECOND);
        await Promise.race([note(name), timeout(), pester()]);
      };
      const lostEarlier = job("loser").finally(() => df.sleep(MINUTE).then(() => note("loser")));
      await Promise.race([lostEarlier, df.sleep(1)]);
      await Promise.all([
        df.sleep(DAY),
        df.sleep(DAY).finally(() => undo("timer")),
        df.waitForExternalEvent("never").catch(() => undo("event")),
      ]);
    });
    const { client, reach } = await stage.start();
    const id = await client.startNew("callbacks");
    await began();
    await stage.sleep(5 * SECOND);
    await client.cancel(id);
    await reach(id, "Canceled");
    assert.deepEqual(new Set(log.slice(2)), new Set(["loser", "timer", "event"]));
  },
);

scenario("a branch that rests after a lost race cleans up, and goes no further", async (stage) => {
  const { log, note } = registerJobs(stage);
  app.orchestration("resting", async ({ df }) => {
    const approve = async (timeoutMs) => {
      try {
        await df.waitForExternalEvent("approved", { timeoutMs, defaultValue: true });
        await note("shipped");
      } finally {
        await df.waitForExternalEvent("acknowledged", { timeoutMs: MINUTE, defaultValue: true });
        await Promise.race([note("released"), (async () => df.sleep(DAY))()]);
      }
    };
    await Promise.race([approve(DAY), approve(2 * SECOND), df.sleep(SECOND)]);
    await df.sleep(DAY);
  });
  const { client, reach } = await stage.start();
  const id = await client.startNew("resting");
  await stage.sleep(MINUTE);
  await client.cancel(id);
  await reach(id, "Canceled");
  assert.deepEqual(log, ["released", "released"]);
});

scenario("a clean-up that joins the branches cuts none of theirs short", async (stage) => {
  const { log, note } = registerJobs(stage);
  app.orchestration("leases", async ({ df }) => {
    const lease = (name, ms) =>
      df.waitForExternalEvent(name).finally(() => df.sleep(ms).then(() => note(name)));
    const branches = [lease("quick", SECOND), lease("slow", MINUTE)];
    await df.waitForExternalEvent("close").finally(() => Promise[df.getInput()](branches));
  });
  const process = await stage.start();
  for (const input of ["all", "allSettled", "race"]) {
    await cancelled(stage, process, "leases", input);
    assert.deepEqual(log.splice(0), ["quick", "slow"], input);
  }
});

scenario(
  "in a clean-up too, the helper that a failed Promise.all leaves behind takes no event",
  async (stage) => {
    const broken = app.activity("broken", { handler: () => assert.fail() });
    app.orchestration("acknowledged", async ({ df }) => {
      const acknowledgement = async () => await df.waitForExternalEvent("ack");
      await df.waitForExternalEvent("never").finally(async () => {
        await Promise.all([acknowledgement(), broken()]).catch(() => df.sleep(MINUTE));
        await acknowledgement();
      });
    });
    const { client, reach } = await stage.start();
    const id = await client.startNew("acknowledged");
    await client.cancel(id);
    await stage.sleep(30 * SECOND);
    await client.raiseEvent(id, "ack");
    await reach(id, "Canceled");
  },
);

scenario("what a clean-up starts on the side holds nothing up", async (stage) => {
  const { log, note } = registerJobs(stage);
  app.orchestration("bounded", async ({ df }) => {
    try {
      await df.waitForExternalEvent("never");
    } finally {
      const undo = note("undone");
      const timer = df.createTimer(new Date(df.currentUtcDateTime.getTime() + HOUR));
      void timer.then(() => undo.cancel());
      void (async () => {
        await df.waitForExternalEvent("skip");
        undo.cancel();
      })();
      await undo;
      timer.cancel();
    }
  });
  await cancelled(stage, await stage.start(), "bounded");
  assert.deepEqual(log, ["undone"]);
});

scenario("a wait for a promise of the code's own gets the error too, innermost first", async (stage) => {
  const { log, note } = registerJobs(stage);
  app.orchestration("mailbox", async ({ df }) => {
    const next = () => new Promise((resolve) => void df.waitForExternalEvent("item").then(resolve));
    const reader = async (name) => {
      try {
        await next();
      } catch (error) {
        await df.sleep(SECOND);
        await note(`${name} ${error instanceof CanceledError}`);
        throw error;
      }
    };
    try {
      await Promise[df.getInput()]([reader("a"), reader("b")]);
    } finally {
      await note("main");
    }
  });
  const process = await stage.start();
  await cancelled(stage, process, "mailbox", "allSettled");
  assert.deepEqual(log.splice(0), ["b true", "a true", "main"]);
  await cancelled(stage, process, "mailbox", "all");
  assert.deepEqual(log, ["b true", "main", "a true"]);
});

scenario(
  "it gets the error when a clean-up joins it, but not while tasks may yet settle it",
  async (stage) => {
    const { log, note } = registerJobs(stage);
    app.orchestration("wrapped", async ({ df }) => {
      const undo = () => df.sleep(MINUTE).then(() => note("undone"));
      const branches = [
        df.waitForExternalEvent("never"),
        new Promise(
          (_, reject) => void df.sleep(DAY).catch((error) => void undo().then(() => reject(error))),
        ),
        (async () => await new Promise(() => {}))().finally(() => note("stuck")),
      ];
      try {
        await Promise.all(branches);
      } finally {
        if (df.getInput()) await Promise.allSettled(branches);
      }
    });
    const process = await stage.start();
    for (const joins of [true, false]) {
      await cancelled(stage, process, "wrapped", joins);
      assert.deepEqual(log.splice(0), ["undone", "stuck"]);
    }
  },
);

scenario("it gets the error too if only the clean-up awaits it", async (stage) => {
  const { log, note } = registerJobs(stage);
  app.orchestration("consumers", async ({ df }) => {
    const consumer = (async () => await new Promise(() => {}))().finally(() => note("consumer"));
    const branches = [df.sleep(DAY).then(() => {}), consumer];
    await df.waitForExternalEvent("never").finally(() => Promise[df.getInput()](branches));
  });
  const process = await stage.start();
  for (const input of ["all", "allSettled"]) {
    await cancelled(stage, process, "consumers", input);
    assert.deepEqual(log.splice(0), ["consumer"], input);
  }
});

scenario("a clean-up that fails, or awaits what is not durable, fails the run", async (stage) => {
  const broken = app.activity("broken", { handler: () => assert.fail("no refund") });
  const cleanUps = { broken: () => broken(), stray: () => stage.sleep(SECOND) };
  app.orchestration("items", async ({ df }) => {
    const item = (ms) => df.sleep(ms).catch(cleanUps[df.getInput()]);
    await Promise.allSettled([item(SECOND), item(DAY)]);
  });
  const process = await stage.start();
  assert.match((await cancelled(stage, process, "items", "broken", "Failed")).output, /no refund/);
  assert.match((await cancelled(stage, process, "items", "stray", "Failed")).output, /not durable/);
});
