import assert from "node:assert/strict";
import { test } from "node:test";
import { app } from "perdure";
import { logLifecycle } from "#src/observability/lifecycle-log";
import { registeredSchedules } from "#src/registration/schedules";
import { deletable } from "../support/deletable-storage.mjs";
import { HOUR, MINUTE, playOnce, range, SECOND } from "./scenario.mjs";

/** Polls and renewals are most of what an idle hour costs. */
const SELDOM = {
  useAppLease: false,
  storageProvider: { partitionCount: 1, maxQueuePollingInterval: "00:00:30" },
  perdure: { leaseDuration: "00:01:00" },
};
const EVERY_MINUTE = "0 * * * * *";

/** `body` gets the minutes for which runs began, and `deploy`, which starts a process that has the given schedules. */
function play(name, body) {
  test(name, () =>
    playOnce(async (stage) => {
      const startedAt = stage.clock.now();
      const fired = [];
      app.activity("note", { handler: (entry) => void fired.push(entry) });
      app.orchestration("job", function* ({ df }) {
        const minute = (df.schedule.time - startedAt) / MINUTE;
        yield df.callActivity("note", df.version ? `${minute} by ${df.version}` : minute);
        if (df.getInput() === "waits") yield df.waitForExternalEvent("go");
      });
      function deploy(schedules, settings, options) {
        registeredSchedules.clear();
        for (const [scheduleName, given] of Object.entries(schedules))
          app.schedule(scheduleName, { orchestration: "job", cron: EVERY_MINUTE, ...given });
        return stage.start({ ...SELDOM, ...settings }, options);
      }
      const untilMinute = (minute) => stage.sleep(startedAt + minute * MINUTE - stage.clock.now());
      await body({ stage, fired, deploy, untilMinute });
    }),
  );
}

play(
  "three workers fire each time once, also while one is killed",
  async ({ fired, deploy, untilMinute }) => {
    const workers = [await deploy({ often: {} }), await deploy({ often: {} }), await deploy({ often: {} })];
    await untilMinute(2.2);
    workers.find(({ hub }) => hub.ownedHere.size > 0).kill();
    await untilMinute(6.5);
    assert.deepEqual(fired.slice(0, 2), [1, 2]);
    assert.deepEqual(fired.slice(-3), [4, 5, 6]);
    assert.equal(new Set(fired).size, fired.length);
  },
);

for (const [catchUp, downMinutes, expected] of [
  [undefined, 10, [10, 11]],
  ["all", 4, [1, 2, 3, 4, 5]],
  ["all", 600, range(101, 501)],
]) {
  play(
    `after ${String(downMinutes)} minutes down, catchUp ${String(catchUp ?? "by default")} runs what it should, in order`,
    async (given) => {
      const { fired, deploy, untilMinute } = given;
      const first = await deploy({ often: { catchUp } });
      await untilMinute(0.5);
      await first.stop();
      await untilMinute(downMinutes + 0.1);
      await deploy({ often: { catchUp } });
      await untilMinute(downMinutes + 1.9);
      assert.deepEqual(fired, expected);
    },
  );
}

play(
  "catchUp none runs a time that is a little late, and no older one",
  async ({ fired, deploy, untilMinute }) => {
    const schedules = { often: { catchUp: "none", cron: "0 */10 * * * *" } };
    for (const [from, to] of [
      [0, 1],
      [12, 13],
      [26, 27],
    ]) {
      await untilMinute(from);
      const worker = await deploy(schedules);
      await untilMinute(to);
      await worker.stop();
    }
    const { client } = await deploy({}, {}, { isWorker: false });
    const [{ lastSkippedTime }] = await client.schedules.list();
    assert.deepEqual([fired, lastSkippedTime.getUTCMinutes()], [[10], 20]);
  },
);

for (const [catchUp, goesOnAt, expected, skipped] of [
  ["latest", 2.7, [1, 2], undefined],
  ["latest", 3.2, [1], 3],
  ["all", 3.2, [1, 2], undefined],
  ["none", 2.7, [1], 2],
]) {
  play(
    `catchUp ${String(catchUp)} after a short downtime, with the earlier run going on until minute ${String(goesOnAt)}`,
    async (given) => {
      const { fired, deploy, untilMinute } = given;
      const schedules = { often: { catchUp, input: "waits" } };
      const first = await deploy(schedules);
      await untilMinute(1.2);
      await first.stop();
      await untilMinute(2.3);
      const { client } = await deploy(schedules);
      await untilMinute(goesOnAt);
      assert.deepEqual(fired, [1]);
      await client.raiseEvent("often-20300101T000100Z", "go");
      await untilMinute(goesOnAt + 0.2);
      const [{ lastSkippedTime }] = await client.schedules.list();
      assert.deepEqual([fired, lastSkippedTime?.getUTCMinutes()], [expected, skipped]);
    },
  );
}

for (const [catchUp, resumesAt, expected, skipped] of [
  ["all", 3.2, [1, 2], undefined],
  ["latest", 2.5, [2], 1],
  ["latest", 3.2, [], 2],
]) {
  play(
    `catchUp ${String(catchUp)} deals with times that were missed before a pause until minute ${String(resumesAt)}`,
    async (given) => {
      const { fired, deploy, untilMinute } = given;
      const first = await deploy({ often: { catchUp } });
      await untilMinute(0.5);
      await first.stop();
      await untilMinute(2.1);
      await first.client.schedules.pause("often");
      const { client } = await deploy({ often: { catchUp } });
      await untilMinute(resumesAt);
      assert.deepEqual(fired, []);
      await client.schedules.resume("often");
      await untilMinute(resumesAt + 0.4);
      const [{ lastSkippedTime }] = await client.schedules.list();
      assert.deepEqual([fired, lastSkippedTime?.getUTCMinutes()], [expected, skipped]);
    },
  );
}

play("a changed expression holds from its deploy, and a pause outlasts one", async (given) => {
  const { fired, deploy, untilMinute } = given;
  const old = await deploy({ often: { cron: "0 0 0 1 6 *" }, held: { cron: "30 * * * * *" } });
  await old.client.schedules.pause("held");
  await untilMinute(2.2);
  const next = await deploy({ often: {}, held: {} });
  await old.stop();
  await untilMinute(4.5);
  assert.deepEqual(fired, [3, 4]);
  const listed = (await next.client.schedules.list()).map(({ name, cron, isPaused }) => [
    name,
    cron,
    isPaused,
  ]);
  assert.deepEqual(listed, [
    ["held", EVERY_MINUTE, true],
    ["often", EVERY_MINUTE, false],
  ]);
});

play("a removed schedule stops and leaves nothing queued, and starts afresh when put back", async (given) => {
  const { stage, fired, deploy, untilMinute } = given;
  const first = await deploy({ often: { catchUp: "all" } });
  await untilMinute(1.5);
  await first.stop();
  const without = await deploy({});
  await untilMinute(3.5);
  assert.deepEqual([await without.client.schedules.list(), stage.messages()], [[], []]);
  await assert.rejects(without.client.schedules.fire("often"), { refusal: "notFound" });
  await without.stop();
  await untilMinute(90.5);
  await deploy({ often: { catchUp: "all" } });
  await untilMinute(91.5);
  assert.deepEqual(fired, [1, 91]);
});

play("a schedule that only the new workers have fires while an old one owns its partition", async (given) => {
  const { fired, deploy, untilMinute } = given;
  await deploy({});
  await deploy({ often: {} });
  await untilMinute(3.5);
  assert.deepEqual(fired, [1, 2, 3]);
});

play(
  "a worker that is kept for an old version starts no more runs",
  async ({ fired, deploy, untilMinute }) => {
    await deploy({ often: {}, dropped: { cron: "30 * * * * *" } }, { defaultVersion: "1" });
    await untilMinute(1.1);
    await deploy({ often: {} }, { defaultVersion: "2" });
    await untilMinute(4.4);
    assert.deepEqual(
      fired.filter((entry) => !entry.startsWith("1.5")),
      ["0.5 by 1", "1 by 1", "2 by 2", "3 by 2", "4 by 2"],
    );
  },
);

play("another app on the hub neither stops a schedule nor takes it", async (given) => {
  const { stage, fired, deploy, untilMinute } = given;
  await deploy({ often: {} }, {}, { app: "shop" });
  await untilMinute(0.5);
  await deploy({}, {}, { app: "blog" });
  await deploy({ often: { cron: "15 * * * * *" } }, {}, { app: "wiki" });
  await untilMinute(3.9);
  assert.deepEqual(fired, [1, 2, 3]);
  assert.ok(
    stage.logs.some(({ message }) => message.includes("another app on the task hub has one of its name")),
  );
});

play("a standby app's schedules begin only when it takes over", async ({ fired, deploy, untilMinute }) => {
  const leased = { useAppLease: true, appLeaseOptions: { acquireInterval: "00:00:10" } };
  const primary = await deploy({ often: {} }, leased, { env: { DTFX_APP_NAME: "west" } });
  const standby = { often: { cron: "30 * * * * *" } };
  await deploy(standby, { ...leased, defaultVersion: "2" }, { env: { DTFX_APP_NAME: "east" } });
  await untilMinute(2.6);
  assert.deepEqual(fired, [1, 2]);
  await primary.stop();
  await untilMinute(5.9);
  assert.deepEqual(fired.slice(-2), ["4.5 by 2", "5.5 by 2"]);
});

play("on a hub of format 1, schedules begin once the last old worker has gone", async (given) => {
  const { stage, fired, deploy, untilMinute } = given;
  await deploy({}, {}, { isWorker: false });
  await stage.pretendOldWorker(130 * SECOND);
  await deploy({ often: {} });
  await untilMinute(4.5);
  assert.deepEqual(fired, [3, 4]);
  assert.ok(stage.logs.some(({ message }) => message.includes("Perdure 0.1 to stop")));
});

for (const lost of ["historyTable", "instancesTable", "controlQueues"]) {
  play(`a schedule goes on after its ${lost} is deleted`, async ({ stage, fired, deploy, untilMinute }) => {
    stage.isChaotic = true;
    stage.world.storage = deletable(stage.storage);
    const { hub } = await deploy({ often: {} });
    await untilMinute(1.2);
    stage.world.storage.drop([hub.names[lost]].flat()[0]);
    await untilMinute(4.5);
    assert.deepEqual(fired, [1, 2, 3, 4]);
  });
}

for (const kind of ["startChild", "outcome"]) {
  play(`a lost ${kind} message holds up no later time`, async ({ fired, deploy, untilMinute }) => {
    let isLost = false;
    const intercept = ({ operation, args: [text] }, perform) => {
      if (isLost || operation !== "send" || !Buffer.from(text, "base64").includes(`"${kind}"`))
        return perform();
      isLost = true;
      return { id: "lost", popReceipt: "", visibleAt: 0 };
    };
    await deploy({ often: {} }, {}, { intercept });
    await untilMinute(3.5);
    assert.deepEqual(fired, kind === "outcome" ? [1, 2, 3] : [1, 3]);
  });
}

play(
  "a schedule of every second loses none to the queue's whole seconds",
  async ({ stage, fired, deploy }) => {
    await deploy(
      { often: { cron: "* * * * * *", overlap: "allow" } },
      {},
      {
        intercept: (_, perform) => stage.sleep(150).then(perform),
      },
    );
    await stage.sleep(20 * SECOND);
    const seconds = fired
      .map((minute) => Math.round(minute * 60))
      .toSorted((a, b) => a - b)
      .slice(0, 10);
    assert.deepEqual(seconds, range(10, seconds[0]));
  },
);

for (const catchUp of ["latest", "all"]) {
  play(
    `with catchUp ${catchUp}, a late tick is no downtime: each second fires or is skipped`,
    async (given) => {
      const { stage, fired, deploy } = given;
      const intercept = (_, perform) => stage.sleep(150).then(perform);
      const schedules = { often: { cron: "* * * * * *", catchUp, input: "waits" } };
      logLifecycle((await deploy(schedules, {}, { intercept })).hub, true);
      await stage.sleep(25 * SECOND);
      const skipped = stage.logs.filter(({ message }) => message.startsWith("Schedule skipped a time"));
      const seconds = skipped.map(({ time }) => new Date(time).getUTCSeconds());
      assert.deepEqual(seconds.slice(0, 12), range(12, Math.round(fired[0] * 60) + 1));
    },
  );
}

play("the log tells of each change and each skipped time", async ({ stage, deploy, untilMinute }) => {
  const { hub, client } = await deploy({ often: { input: "waits" } });
  logLifecycle(hub, true);
  await untilMinute(2.5);
  await client.schedules.pause("often");
  await untilMinute(2.7);
  assert.deepEqual(
    stage.logs.filter(({ schedule }) => schedule === "often").map(({ message, time }) => [message, time]),
    [
      ["Schedule began", undefined],
      ["Orchestration started", undefined],
      ["Schedule skipped a time, since an earlier run is unfinished", "2030-01-01T00:02:00.000Z"],
      ["Schedule paused", undefined],
    ],
  );
  assert.ok(!JSON.stringify(stage.logs).includes("@@"));
});

play("health names a schedule that waits for its app", async ({ deploy, untilMinute }) => {
  const shop = await deploy({ often: {} }, {}, { app: "shop" });
  await untilMinute(0.5);
  await shop.stop();
  const { client, problems } = await deploy({}, {}, { app: "blog" });
  await untilMinute(2);
  const hold = 'a worker of the app "shop"';
  assert.deepEqual((await client.schedules.list())[0].waitingFor, [hold]);
  assert.deepEqual((await problems())[0], { cause: `Work is waiting for ${hold} (the schedule often)` });
});

play("fire gives up waiting when no worker runs, and the run starts later", async ({ stage, deploy }) => {
  const yearly = { rare: { cron: "0 0 0 1 6 *" } };
  const first = await deploy(yearly);
  await stage.sleep(SECOND);
  await first.stop();
  const instanceId = await first.client.schedules.fire("RARE");
  assert.match(instanceId, /^rare-/);
  await stage.sleep(HOUR);
  await (await deploy(yearly)).reach(instanceId, "Completed");
});

play("an app without schedules asks storage nothing about them", async ({ deploy, untilMinute }) => {
  const requests = [];
  const intercept = (request, perform) => (requests.push(JSON.stringify(request.args)), perform());
  const { sweep } = await deploy({}, {}, { intercept });
  await untilMinute(2);
  await sweep();
  assert.ok(requests.length > 10 && !requests.some((request) => request.includes("@@schedule")));
});
