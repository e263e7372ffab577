import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { createClient, EntityId } from "perdure";
import { createAzureStorage } from "#src/storage/azure/azure-storage";
import { createApp, eventually, REPOSITORY, startApp } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { runCli, runNode } from "./run.mjs";

const hubName = "Shop";
const durableTask = {
  hubName,
  defaultVersion: "1",
  storageProvider: { partitionCount: 2, maxQueuePollingInterval: "00:00:00.2" },
};
const root = createApp(["test/observability/app.mjs", "test/cli/schedule-app.mjs"], { durableTask });
let azurite, app, client, env;

before(async () => {
  azurite = await startAzurite();
  const { connectionString } = azurite;
  env = { AzureWebJobsStorage: connectionString };
  app = await startApp(root, { connectionString });
  client = await createClient({ connectionString, hubName });
});
after(async () => {
  await app?.stop();
  await azurite?.stop();
});

const perdure = (...args) => runCli(args, { cwd: root, env });
async function json(...args) {
  const { code, stdout, stderr } = await perdure(...args, "--json");
  assert.equal(code, 0, stderr);
  return JSON.parse(stdout);
}
const reaches = (id, status) => eventually(async () => (await client.getStatus(id)).runtimeStatus === status);
async function started(name, instanceId, status, input) {
  await reaches(await client.startNew(name, { instanceId, input }), status);
}
const idsFrom = async (instanceIdPrefix) =>
  (await client.listInstances({ instanceIdPrefix })).items.map(({ instanceId }) => instanceId);

describe("commands", { concurrency: 3 }, () => {
  test("a start takes tags and an idempotency key", async () => {
    const start = [
      "start-new",
      "hello",
      "--at",
      "1h",
      "--tag",
      "a=1",
      "--tag",
      "b=",
      "--idempotency-key",
      "k",
    ];
    const { instanceId } = await json(...start);
    assert.deepEqual(await json(...start), { instanceId });
    assert.deepEqual((await client.getStatus(instanceId)).tags, { a: "1", b: "" });
    await client.purgeInstanceHistory(instanceId);
  });

  test("a schedule is paused, fired and listed", async () => {
    await eventually(async () => (await client.schedules.list()).length > 0);
    assert.deepEqual(await json("schedules", "pause", "leapDay"), { schedule: "leapDay", accepted: "pause" });
    const instanceId = (await perdure("schedules", "fire", "leapDay")).stdout.trim();
    await reaches(instanceId, "Completed");
    const { stdout } = await perdure("schedules");
    assert.match(
      stdout,
      new RegExp(`^leapDay +hello +0 0 2 29 2 \\* +Europe/Oslo +paused +${instanceId}$`, "m"),
    );
    await client.purgeInstanceHistory(instanceId);
  });

  test("entities are listed by key, with their last failure", async () => {
    for (const key of ["cli-1", "other"]) await client.signalEntity(new EntityId("counter", key), "fail");
    const search = { name: "counter", keyPrefix: "cli", includeStateless: true };
    await eventually(async () => (await client.listEntities(search)).items[0]?.lastFailure);
    const { stdout } = await perdure("entities", "counter", "--key-prefix", "cli");
    assert.match(stdout, /^ENTITY.*\n@counter@cli-1 +none .* fail: .+\n$/);
    assert.deepEqual(await json("entities", "--locked"), []);
  });

  test("the running app is named by its host and process", async () => {
    const key = (await perdure("key")).stdout.trim();
    const { workers } = await (await fetch(`${app.origin}/api/durabletask/health?code=${key}`)).json();
    assert.match(workers[0].name, new RegExp(`^${hostname()}:\\d+$`));
  });

  test("a bulk purge needs --yes, and leaves what is unfinished", async () => {
    await Promise.all([1, 2].map((n) => started("hello", `old-${n}`, "Completed")));
    await started("waiting", "old-3", "Running");
    const unasked = await perdure("purge", "--prefix", "old-");
    assert.equal(unasked.code, 2);
    assert.match(unasked.stderr, /Delete 2 finished instances from the task hub Shop\?.*--yes/);
    assert.deepEqual(await json("purge", "--prefix", "old-", "--dry-run", "--yes"), { instancesMatched: 2 });
    assert.deepEqual(await json("purge", "--prefix", "old-", "--yes"), { instancesDeleted: 2 });
    assert.deepEqual(await idsFrom("old-"), ["old-3"]);

    assert.equal((await perdure("purge", "old-3")).code, 2);
    assert.deepEqual(await json("purge", "old-3", "--yes"), { instancesDeleted: 1 });
    assert.deepEqual(await idsFrom("old-"), []);
  });

  test("start-new waits for a result, and show gives its history", async () => {
    const result = await json("start-new", "hello", "--id", "first", "--input", '"Ada"', "--wait");
    assert.deepEqual([result.instanceId, result.version, result.output], ["first", "1", "Hello, Ada!"]);

    const { events, runtimeStatus } = await json("show", "first", "--history");
    assert.equal(runtimeStatus, "Completed");
    assert.deepEqual([events.length, events[1].type, events[1].input], [8, "ExecutionStarted", '"Ada"']);
    assert.match(
      (await perdure("show", "first", "--history")).stdout,
      /TaskCompleted +#0 greet +"Hello, Ada!"/,
    );
  });

  test("start-new --wait tells a failure from a timeout, and rewind runs the step again", async () => {
    assert.equal((await perdure("start-new", "failing", "--id", "broken", "--wait")).code, 5);
    assert.deepEqual(await json("rewind", "broken"), { instanceId: "broken", accepted: "rewind" });
    await app.waitForOutput(/Activity failed instanceId=broken .*attempt=2/);
    const late = await perdure("start-new", "hello", "--at", "1h", "--timeout", "0s");
    assert.equal(late.code, 6);
    assert.match(late.stdout, /Status +Pending/);
  });

  test("rewind names the compensation that it would forget, and needs --force", async () => {
    await started("saga", "trip", "Failed");
    const { code, stderr } = await perdure("rewind", "trip");
    assert.equal(code, 4);
    assert.match(stderr, /would forget.*activity "greet"/);
    await json("rewind", "trip", "--force");
    await app.waitForOutput(/Activity failed instanceId=trip .*attempt=2/);
  });

  test("suspend, resume, and raise with a file as an editor saves it", async () => {
    await started("waiting", "paused", "Running");
    await json("suspend", "paused");
    await reaches("paused", "Suspended");
    await json("resume", "paused");
    writeFileSync(join(root, "event.json"), '\uFEFF{ "by": "Zoë" }\r\n');
    await json("raise", "paused", "go", "--input-file", "event.json");
    assert.deepEqual(await client.waitForResult("paused"), { by: "Zoë" });
  });

  test("terminate keeps its reason, and a finished instance refuses another", async () => {
    await started("waiting", "ended", "Running");
    await json("terminate", "ended", "--reason", "Not needed");
    await reaches("ended", "Terminated");
    assert.equal((await client.getStatus("ended")).output, "Not needed");
    assert.equal((await perdure("terminate", "ended")).code, 4);
  });

  test("cancel takes its reason either way, and a wait that it ends is a failure", async () => {
    const waited = perdure("start-new", "waiting", "--id", "off-1", "--deadline", "1h", "--wait");
    await started("waiting", "off-2", "Running");
    await json("cancel", "off-2", "--reason", "By option");
    await eventually(async () => (await idsFrom("off-")).length === 2);
    assert.deepEqual(await json("cancel", "off-1", "--reason", "No stock"), {
      instanceId: "off-1",
      accepted: "cancel",
    });
    const { code, stdout } = await waited;
    assert.equal(code, 5);
    assert.match(stdout, /Status +Canceled\n.*Deadline +3600 s after its start\nOutput +"No stock"/s);
    await reaches("off-2", "Canceled");
    assert.match(
      (await perdure("show", "off-2", "--history")).stdout,
      /CancelRequested +By option\n.*Canceled By option/,
    );
    assert.deepEqual(await json("purge", "--status", "canceled", "--yes"), { instancesDeleted: 2 });
  });

  test("list filters and limits", async () => {
    await Promise.all([1, 2].map((n) => started("hello", `list-${n}`, "Completed")));
    await started("waiting", "list-3", "Running");
    const ids = async (...args) =>
      (await json("list", "--prefix", "list-", ...args)).map((item) => item.instanceId);
    assert.deepEqual(await ids("--limit", "1", "--created-after", "1h"), ["list-3"]);
    assert.deepEqual(await ids("--order", "id", "--finished-after", "1h"), ["list-1", "list-2"]);
    for (const filter of ["--unversioned", "--on-hold", "--tag=a=b", "--error=x"])
      assert.deepEqual(await ids(filter), [], filter);
    assert.deepEqual(await ids("--created-before", "2001-01-01"), []);
    assert.deepEqual(await ids("--created-after", "2099/01/31 10:00:00"), []);
    assert.match((await perdure("purge", "--finished-before", "12.01.2030", "--yes")).stderr, /year first/);
    assert.equal((await ids("--created-after", "Wed, 31 Jan 2001 10:00:00 GMT")).length, 3);
    const { stdout } = await perdure("list", "--prefix", "list-", "--status", "running,failed");
    assert.match(stdout, /^STATUS .* INSTANCE +ERROR OR HOLD\nRunning +\S+ +- +waiting +1 +list-3\n$/);
  });

  test("stored text reaches the terminal as text", async () => {
    const text = "\u001b[2J\u009b31m\u202e\u0007\r";
    await started("failing", "odd", "Failed", text);
    const shown = await perdure("show", "odd", "--history");
    const asJson = await perdure("show", "odd", "--json");
    assert.doesNotMatch((shown.stdout + asJson.stdout).replaceAll("\n", ""), /[\p{Control}\u202e]/u);
    assert.match(shown.stdout, /\\u001b\[2J\\u009b31m/);
    assert.equal(JSON.parse(asJson.stdout).input, text);
  });

  test("a mistyped hub or instance is not found, and no hub is created", async () => {
    const { code, stderr } = await perdure("start-new", "hello", "--hub", "Shpo");
    assert.equal(code, 3);
    assert.match(stderr, /no task hub named Shpo/);
    const table = createAzureStorage(azurite.connection).table("ShpoPerdure");
    await assert.rejects(table.query({ where: [] }), { fault: "notFound" });
    assert.equal((await perdure("show", "nobody")).code, 3);
  });

  test("bad usage is refused by name", async () => {
    for (const [args, message] of [
      [["purge", "--yes"], /Give an id, or filters, or --all/],
      [["purge", "--prefix", "", "--yes"], /must not be empty/],
      [["purge", "--status", "running", "--yes"], /only finished/],
      [["list", "--created-after", "2030-02-31"], /must be a time/],
      [["start-new", "hello", "--input", "Ada"], /not JSON/],
      [["start-new", "hello", "--deadline", "0s"], /from 1s to 100 years/],
      [["cancel", "a", "--name", "b"], /Give an id, or filters, or --all/],
      [["raise", "a", "b", "--input-file", "missing.json"], /Cannot read missing.json/],
    ]) {
      const { code, stderr } = await perdure(...args);
      assert.equal(code, 2, stderr);
      assert.match(stderr, message);
    }
    assert.match((await perdure("start", "hello")).stderr, /perdure start-new/);
  });

  test("key prints the hub's secret", async () => {
    const { columns } = await createAzureStorage(azurite.connection)
      .table("ShopPerdure")
      .get("hub", "format");
    assert.equal((await perdure("key")).stdout, `${columns.Secret}\n`);
  });
});

describe("createClient", () => {
  test("reads an app's folder, leaves the environment alone, and lets a script end", async () => {
    const appFolder = createApp([], { durableTask });
    writeFileSync(join(appFolder, "local.settings.json"), JSON.stringify({ Values: env }));
    const script = `
      import { createClient } from "perdure";
      const client = await createClient({ appFolder: ${JSON.stringify(appFolder)} });
      const id = await client.startNew("hello", { input: "script" });
      console.log(await client.waitForResult(id), (await client.getStatus(id)).version, process.env.AzureWebJobsStorage);`;
    const result = await runNode(["--input-type=module", "-e", script], { cwd: REPOSITORY });
    assert.deepEqual(result, { code: 0, stdout: "Hello, script! 1 undefined\n", stderr: "" });
  });

  test("with only a connection string, starts an instance at the app's version", async () => {
    await started("hello", "versionless", "Completed");
    assert.equal((await client.getStatus("versionless")).version, "1");
  });

  test("makes status links that the app accepts", async () => {
    const { connectionString } = azurite;
    const linking = await createClient({
      connectionString,
      hubName,
      managementUrl: `${app.origin}/api/durabletask/`,
    });
    await started("hello", "linked", "Completed");
    assert.equal((await fetch(linking.createHttpManagementPayload("linked").statusQueryGetUri)).status, 200);
  });

  test("refuses a missing hub and an unset connection string", async () => {
    const { connectionString } = azurite;
    await assert.rejects(createClient({ connectionString, hubName: "Other" }), { refusal: "notFound" });
    await assert.rejects(createClient({ connectionString: undefined, hubName }), /must both have a value/);
  });
});
