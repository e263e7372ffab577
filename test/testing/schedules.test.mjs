import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import { app, EntityId } from "perdure";
import { createTestHub, StuckError } from "perdure/testing";
import { z } from "zod";
import { createProgram } from "#src/hosting/program/create-program";
import { durableFunctions } from "#src/registration/registry";
import { registeredSchedules } from "#src/registration/schedules";

const note = app.activity("note", { handler: (entry) => entry });
const report = app.orchestration("report", async ({ df }) => {
  const { name, time } = df.schedule ?? {};
  return await note({ name, time, input: df.getInput(), parent: df.parentInstanceId });
});
const waiting = app.orchestration("waiting", function* ({ df }) {
  if (yield df.waitForExternalEvent("go")) throw new Error("It was told to fail.");
  yield note("went");
});
const rounds = app.orchestration("rounds", function* ({ df }) {
  if (!df.getInput()) df.continueAsNew(true);
  return df.schedule.time;
});
const sleeper = app.orchestration("sleeper", function* ({ df }) {
  yield df.createTimer(new Date(df.currentUtcDateTime.getTime() + 86_400_000));
});
const strict = app.orchestration("strict", {
  input: z.object({ days: z.number() }),
  handler: async () => {},
});
app.entity("counter", ({ df }) => df.setState(1));

const HOURLY = "0 0 * * * *";
const newHub = (options) => createTestHub({ appRoot: false, ...options });
const hoursOf = (hub, orchestration) =>
  hub.calls(orchestration).map(({ startedAt }) => startedAt.getUTCHours());

beforeEach(() => registeredSchedules.clear());

test("a run gets the schedule's input, knows its time, and has no parent", async () => {
  app.schedule("Nightly", {
    orchestration: report,
    cron: "0 0 2 * * *",
    timeZone: "Europe/Oslo",
    input: [7],
  });
  const hub = newHub();
  await hub.advance({ days: 1, hours: 1 });
  const calls = hub.calls(report);
  const time = "2030-01-02T01:00:00.000Z";
  assert.deepEqual(
    calls.map(({ instanceId, parentInstanceId }) => [instanceId, parentInstanceId]),
    [
      ["Nightly-20300101T010000Z", undefined],
      ["Nightly-20300102T010000Z", undefined],
    ],
  );
  assert.deepEqual(calls[1].result, { name: "Nightly", time, input: [7], parent: null });
  const shown = await (
    await hub.fetch(`/api/durabletask/instances/${calls[1].instanceId}?showDetails=true`)
  ).text();
  assert.ok(shown.includes("createdAt") && !shown.includes("@@"), shown);
  assert.deepEqual(await hub.client.schedules.list(), [
    {
      name: "Nightly",
      orchestration: "report",
      cron: "0 0 2 * * *",
      timeZone: "Europe/Oslo",
      overlap: "skip",
      catchUp: "latest",
      isPaused: false,
      nextTime: new Date("2030-01-03T01:00:00Z"),
      lastRun: { instanceId: calls[1].instanceId, time: new Date(time) },
      lastSkippedTime: null,
      waitingFor: [],
    },
  ]);
  assert.deepEqual(await hub.run(report), { parent: null });
});

test("a run still knows its time after continueAsNew, and a schedule may come after its hub", async () => {
  const hub = newHub();
  await hub.settle();
  app.schedule("hourly", { orchestration: rounds, cron: "0 * * * *" });
  await hub.advance({ hours: 1 });
  assert.equal(hub.calls(rounds)[0].result, "2030-01-01T01:00:00.000Z");
});

// Oslo goes from 02:00 to 03:00 at 01:00 UTC on 31 March, and from 03:00 back to 02:00 at 01:00 UTC on 27 October.
for (const [what, cron, now, expected] of [
  ["a time in the skipped hour runs as the clocks change", "0 30 2 * * *", "2030-03-30T23:30Z", ["01:00"]],
  ["a time in the doubled hour runs once", "0 30 2 * * *", "2030-10-26T23:30Z", ["00:30"]],
  ["so does one of several fixed times", "0 30 2,14 * * *", "2030-10-26T23:30Z", ["00:30"]],
  ["an hourly one keeps its pace in spring", HOURLY, "2030-03-30T23:30Z", ["00:00", "01:00", "02:00"]],
  ["an hourly one keeps its pace in autumn", HOURLY, "2030-10-26T23:30Z", ["00:00", "01:00", "02:00"]],
]) {
  test(`daylight saving: ${String(what)}`, async () => {
    app.schedule("local", { orchestration: report, cron, timeZone: "Europe/Oslo" });
    const hub = newHub({ now: new Date(now) });
    await hub.advance({ hours: 3 });
    assert.deepEqual(
      hub.calls(report).map(({ startedAt }) => startedAt.toISOString().slice(11, 16)),
      expected,
    );
  });
}

test("a day must match both day fields, as in a timer trigger", async () => {
  app.schedule("unlucky", { orchestration: report, cron: "0 0 0 13 * FRI" });
  const [{ nextTime }] = await newHub().client.schedules.list();
  assert.deepEqual(nextTime, new Date("2030-09-13"));
});

test("a time is skipped while a run is unfinished, also one that was rewound, and not once it is purged", async () => {
  app.schedule("hourly", { orchestration: waiting, cron: HOURLY });
  const hub = newHub();
  const { client } = hub;
  await hub.advance({ hours: 2 });
  assert.equal((await client.schedules.list())[0].lastSkippedTime.getUTCHours(), 2);
  hub.replace(note, () => Promise.reject(new Error("Down")));
  await client.raiseEvent("hourly-20300101T010000Z", "go", false);
  await hub.settle();
  hub.replace(note, () => hub.sleep({ minutes: 4 }));
  await hub.advance({ minutes: 58 });
  await client.rewind("hourly-20300101T010000Z", "Up again");
  await hub.advance({ minutes: 62 });
  await client.purgeInstanceHistory("hourly-20300101T040000Z");
  await hub.advance({ hours: 1 });
  const started = new Set(hub.calls(waiting).map(({ instanceId }) => instanceId.slice(-7, -5)));
  assert.deepEqual([...started], ["01", "04", "05"]);
});

test("overlap allow runs every time, and timeoutMs ends a run that would hold up the next", async () => {
  app.schedule("beside", { orchestration: waiting, cron: HOURLY, overlap: "allow" });
  app.schedule("bounded", { orchestration: sleeper, cron: HOURLY, timeoutMs: 90 * 60_000 });
  const hub = newHub();
  await hub.advance({ hours: 3 });
  assert.deepEqual(hoursOf(hub, waiting), [1, 2, 3]);
  assert.deepEqual(hoursOf(hub, sleeper), [1, 3]);
});

test("a pause leaves its times out, and fire starts a run even then", async () => {
  app.schedule("hourly", { orchestration: report, cron: HOURLY, input: "same" });
  const hub = newHub();
  const { schedules } = hub.client;
  await schedules.pause("HOURLY");
  await schedules.pause("hourly");
  await hub.advance({ hours: 2, minutes: 30 });
  const [{ isPaused, nextTime }] = await schedules.list();
  assert.deepEqual([isPaused, nextTime], [true, null]);
  const result = await hub.client.waitForResult(await schedules.fire("hourly"));
  assert.deepEqual([result.time, result.input], ["2030-01-01T02:30:00.000Z", "same"]);
  await schedules.resume("hourly");
  await hub.advance({ hours: 1 });
  assert.deepEqual(hoursOf(hub, report), [2, 3]);
  for (const action of ["pause", "resume", "fire"]) {
    await assert.rejects(schedules[action]("other"), { refusal: "notFound" });
    await assert.rejects(schedules[action]("a/b\n"), { refusal: "notFound" });
    await assert.rejects(schedules[action](), TypeError);
  }
});

test("the management API lists, pauses, resumes and fires", async () => {
  app.schedule("hourly", { orchestration: report, cron: HOURLY });
  const hub = newHub();
  const post = (path) => hub.fetch(`/api/durabletask/schedules/${path}`, { method: "POST" });
  const listed = async () => (await (await hub.fetch("/api/durabletask/schedules")).json())[0];
  assert.equal((await post("hourly/pause")).status, 202);
  assert.equal((await listed()).isPaused, true);
  assert.equal((await post("hourly/resume")).status, 202);
  assert.equal((await listed()).nextTime, "2030-01-01T01:00:00.000Z");
  const { instanceId, hasStarted } = await (await post("hourly/fire")).json();
  assert.deepEqual([hasStarted, (await listed()).lastRun.instanceId], [true, instanceId]);
  assert.deepEqual([(await post("other/fire")).status, (await post("hourly/fire?a=b")).status], [404, 400]);
});

test("a schedule is not among the instances or entities, and cannot be addressed as one", async () => {
  app.schedule("hourly", { orchestration: report, cron: HOURLY });
  const hub = newHub();
  const { client } = hub;
  await client.signalEntity(new EntityId("counter", "a"), "add");
  const read = async (path, method) => hub.fetch(`/api/durabletask/${path}`, { method });
  const counts = [];
  for (const path of ["instances", "instances?instanceIdPrefix=@@", "entities", "entities/@schedule"])
    counts.push((await (await read(path)).json()).length);
  assert.deepEqual(counts, [0, 0, 1, 0]);
  const id = "@@schedule@hourly";
  const asEntity = new EntityId("@schedule", "hourly");
  for (const request of [
    () => client.getStatus(id),
    () => client.purgeInstanceHistory(id),
    () => client.terminate(id, "no"),
    () => client.readEntityState(asEntity),
    () => client.signalEntity(asEntity, "delete"),
  ])
    await assert.rejects(request, { refusal: "invalid" });
});

test("a wait for a result fires no schedule, and still finds a stuck run", async () => {
  app.schedule("often", { orchestration: report, cron: "* * * * * *" });
  const hub = newHub();
  await hub.run(sleeper);
  await assert.rejects(
    hub.run(waiting),
    (error) => error instanceof StuckError && /no timer/.test(error.message),
  );
  assert.equal(hub.calls(report).length, 0);
  await hub.settle();
  assert.equal(hub.calls(report).length, 1);

  const without = newHub({ schedules: false });
  await without.advance({ days: 400 });
  assert.equal(without.calls(report).length, 0);
});

test("mistakes are refused as a schedule is registered, or as its app starts", () => {
  const good = { orchestration: report, cron: HOURLY };
  for (const [options, expected] of [
    [undefined, /needs an orchestration and a cron expression/],
    [{ ...good, cron: "0 0 25 * * *" }, /"0 0 25 \* \* \*", which is invalid.*hour/],
    [{ ...good, cron: "2030-01-01T00:00:00" }, /five or six fields/],
    [{ ...good, cron: "0 0 0 30 2 *" }, /no date matches/],
    [{ ...good, timeZone: "W. Europe Standard Time" }, /not an IANA name/],
    [{ ...good, timezone: "Europe/Oslo" }, /has "timezone", which is none of/],
    [{ ...good, overlap: true }, /"skip" or "allow"/],
    [{ ...good, catchUp: "some" }, /"latest" or "all" or "none"/],
    [{ ...good, timeoutMs: 0 }, /timeoutMs/],
    [{ ...good, input: 1n }, /cannot be serialised/],
    [{ ...good, input: "x".repeat(70_000) }, /more than 64 KiB/],
  ])
    assert.throws(() => app.schedule("bad", options), expected);
  assert.throws(() => app.schedule("no good", good), /not a valid name/);
  app.schedule("twice", good);
  assert.throws(() => app.schedule("Twice", good), /Two schedules/);

  for (const [options, expected] of [
    [{ orchestration: "note" }, /names "note", which is not an orchestration/],
    [{ orchestration: strict, input: { days: "7" } }, /does not match the schema of "strict": .*number/],
  ]) {
    registeredSchedules.clear();
    app.schedule("bad", Object.assign({ cron: HOURLY }, options));
    assert.throws(() => createProgram(durableFunctions, {}), expected);
  }
});
