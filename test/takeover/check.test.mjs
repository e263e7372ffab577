import assert from "node:assert/strict";
import { test } from "node:test";
import { findHub } from "#src/store/open-hub";
import { checkHub } from "#src/takeover/check/check-hub";
import { checkSavedHistory } from "#src/takeover/check/saved-history";
import { readRecordedHub, RECORDED_HUBS, TRACKED_HUB } from "../support/recorded-hub.mjs";
import { loadHub } from "./taken-over-hub.mjs";

const shop = readRecordedHub("json-messages");

/** Fails if the check tries to write. */
function check(app, options) {
  const { system, storage } = app.world.spawn({
    intercept: (request, perform) =>
      request.writes ? assert.fail(`It tried to ${request.operation}.`) : perform(),
  });
  const access = { settings: app.settings, system, storage, trackingStorage: app.trackingStorage };
  return app.run(findHub(access).then((hub) => checkHub(hub, app.program, options)));
}

const causes = ({ problems }) =>
  Object.fromEntries(problems.map(({ instanceId, errorType }) => [instanceId, errorType]));

function* renamedStep(df) {
  yield df.callActivity("square", 1);
}

for (const name of [...RECORDED_HUBS, TRACKED_HUB]) {
  test(`${name}: under unchanged code all would continue, before the takeover and after it`, async () => {
    const recorded = readRecordedHub(name);
    const app = await loadHub(recorded, { leases: "held" });
    const running = Object.values(recorded.instances).filter(({ runtimeStatus }) =>
      /Running|Pending|Suspended/.test(runtimeStatus),
    );
    let progress;
    const { checked, ...report } = await check(app, { onProgress: (count) => (progress = count) });
    assert.deepEqual(report, { engine: "microsoft", microsoftHoldsLeases: true, problems: [] });
    assert.ok(checked > running.length && progress === checked);
    assert.deepEqual(app.activityRuns, []);

    await app.clock.advance(31_000);
    await app.work(0.1);
    const after = await check(app);
    assert.deepEqual([after.engine, after.microsoftHoldsLeases, after.problems], ["perdure", false, []]);
  });
}

test("each kind of problem is reported for the running instances that have it", async () => {
  const app = await loadHub(shop);
  const original = { ...app.program };
  Object.assign(app.program.overrides, { chain: renamedStep, relay: null, guid: (df) => df.missing() });
  app.program.activity = (name) => (name === "measure" ? undefined : original.activity(name));
  assert.deepEqual(causes(await check(app)), {
    "activity-queued": "NonDeterministicOrchestrationError",
    "result-queued": "NonDeterministicOrchestrationError",
    "activity-queued-large": "UnknownFunctionError",
    "continued-text": "UnknownFunctionError",
    guid: "NonDeterministicOrchestrationError",
  });
  app.program.entity = () => undefined;
  assert.equal(causes(await check(app))["@counter@plain"], "UnknownFunctionError");
});

test("a version that the app would reject is reported, for a Pending instance too", async () => {
  const app = await loadHub(readRecordedHub("base64-messages"), { durableTask: { defaultVersion: "1.1" } });
  const found = causes(await check(app));
  assert.deepEqual([found["start-queued"], found["timer-awaited"]], ["VersionMismatch", "VersionMismatch"]);
});

test("a missing blob is one instance's problem", async () => {
  const app = await loadHub(shop);
  const container = app.world.storage.container("shop-largemessages");
  for (const { name } of (await container.list("large-rows/")).items) await container.delete(name);
  const { problems } = await check(app);
  assert.deepEqual(
    problems.map(({ instanceId }) => instanceId),
    ["large-rows"],
  );
  assert.match(problems[0].errorMessage, /blob .* is missing/);
});

test("any one instance can be checked, finished or not", async () => {
  const app = await loadHub(shop);
  for (const instanceId of Object.keys(shop.instances))
    assert.deepEqual((await check(app, { instanceId })).problems, []);
  app.program.overrides.chain = renamedStep;
  const { checked, problems } = await check(app, { instanceId: "completed" });
  assert.equal(checked, 1);
  assert.match(problems[0].errorMessage, /greet.*square/);
  await assert.rejects(check(app, { instanceId: "nobody" }), /No instance with ID 'nobody'/);
});

test("a missing hub and another partitionCount are errors", async () => {
  await assert.rejects(
    check(await loadHub(shop, { durableTask: { hubName: "Typo" } })),
    /no task hub named Typo/,
  );
  const narrower = await loadHub(shop, { durableTask: { storageProvider: { partitionCount: 2 } } });
  await assert.rejects(check(narrower), /partitionCount 4/);
});

test("a saved history is replayed, and one that is not whole is refused", async () => {
  const app = await loadHub(shop);
  const saved = await app.run((await app.openClient()).hubClient.history("completed"));
  assert.deepEqual(saved.events[0], {
    type: "OrchestratorStarted",
    timestamp: saved.events[0].timestamp,
    legacy: true,
  });
  const replay = (history) => checkSavedHistory(app, JSON.stringify(history));
  assert.deepEqual(await replay(saved), { checked: 1, problems: [] });

  await assert.rejects(() => checkSavedHistory(app, "{"), /not JSON/);
  await assert.rejects(() => replay({ historyEvents: [] }), /at events/);
  await assert.rejects(() => replay({ events: [] }), /no ExecutionStarted/);
  await assert.rejects(() => replay({ ...saved, events: saved.events.slice(0, 4) }), /4 of 16 events/);
  await assert.rejects(
    () => replay({ events: saved.events.map((event) => ({ ...event, truncated: true })) }),
    /cut short/,
  );

  app.program.overrides.chain = function* (df) {
    for (const city of [...df.getInput(), "Rome"]) yield df.callActivity("greet", city);
  };
  assert.match((await replay(saved)).problems[0].errorMessage, /the code goes on/);
});
