import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { after, before, describe, test } from "node:test";
import { QueueClient } from "@azure/storage-queue";
import {
  createApp,
  eventually,
  finalStatus,
  REPOSITORY,
  runPerdure,
  startApp,
  uniqueHubName,
} from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";

const SAMPLES = ["starters", "chain", "fan-out", "human-approval"].map((name) => `dist/functions/${name}.js`);
const FILES = [
  ...SAMPLES,
  ...["plain", "durable", "streaming"].map((name) => `test/hosting/apps/${name}.cjs`),
];
const GREETINGS = ["Hello, Tokyo!", "Hello, Seattle!", "Hello, Cairo!"];

const azurite = await startAzurite();
const { connectionString } = azurite;
after(() => azurite.stop());

describe("in local development", () => {
  let app;
  before(async () => {
    const env = { JOBS_QUEUE: "jobs", FUNCTIONS_REQUEST_BODY_SIZE_LIMIT: "100000" };
    app = await startApp(createApp(FILES), { connectionString, env });
  });
  after(() => app.stop());

  const post = (path, body, headers) =>
    fetch(`${app.origin}/api/${path}`, { method: "POST", body, headers, duplex: "half" });
  const postJson = async (path, value) => (await post(path, JSON.stringify(value))).json();
  const callActivity = (activity, input) => postJson("callActivity", { activity, input });

  test("the start-up output lists the functions and the dashboard", async () => {
    assert.match(app.output(), /run\w* +POST http:\S+\/api\/run\/\{orchestration\}/);
    assert.match(app.output(), /need the Functions host[^]*work +has a queueTrigger/);
    assert.ok(app.output().includes(`Dashboard: ${app.origin}/api/durabletask/dashboard`));
  });

  test("a start with no body, and not even a length, runs to a result at the status link", async () => {
    const socket = connect(new URL(app.origin).port, "127.0.0.1");
    socket.write(
      `POST /api/start/greetCities HTTP/1.1\r\nHost: ${new URL(app.origin).host}\r\nConnection: close\r\n\r\n`,
    );
    const [reply] = await Promise.all([text(socket), once(socket, "close")]);
    assert.match(reply, /^HTTP\/1.1 202/);
    const status = await finalStatus(/^location: (\S+)/im.exec(reply)[1]);
    assert.deepEqual([status.runtimeStatus, status.output], ["Completed", GREETINGS]);
  });

  test("a chunked body without a content type arrives whole", async () => {
    const bytes = Buffer.from(JSON.stringify(["déjà vu", "un deux trois"]));
    const response = await post(
      "run/countWords",
      ReadableStream.from([bytes.subarray(0, 4), bytes.subarray(4)]),
    );
    assert.equal(await response.json(), 5);
  });

  test("an approval under a non-ASCII id is answered through its links, or expires", async () => {
    const id = "Zoë's 旅 100% & more";
    const links = await postJson(`start/approveExpense?instanceId=${encodeURIComponent(id)}`, { amount: 5 });
    const again = await post(`start/approveExpense?instanceId=${encodeURIComponent(id)}`, '{"amount": 5}');
    assert.equal(again.status, 409);
    const headers = { "content-type": "application/json" };
    await fetch(links.sendEventPostUri.replace("{eventName}", "approval"), {
      method: "POST",
      body: "true",
      headers,
    });
    assert.equal((await finalStatus(links.statusQueryGetUri)).output, "approved");

    const atWebhook = await finalStatus(
      `${app.origin}/runtime/webhooks/durabletask/instances/${encodeURIComponent(id)}`,
    );
    assert.equal(atWebhook.instanceId, id);
    assert.equal(await postJson("run/approveExpense", { amount: 5, timeoutSeconds: 0.1 }), "expired");
  });

  test("bad requests get a status that says so", async () => {
    const statuses = await Promise.all([
      post("start/greetCities", "{not json"),
      post("start/noSuchOrchestration"),
      post("start/greetCities?instanceId=a/b"),
      post("durabletask/instances/x/terminate?taskHub=no!"),
      post("numbers/seven"),
      post("echo", Buffer.alloc(100_001)),
      post("echo", ReadableStream.from([Buffer.alloc(60_000), Buffer.alloc(60_000)])),
    ]);
    assert.deepEqual(
      statuses.map(({ status }) => status),
      [400, 400, 400, 400, 404, 413, 413],
    );
  });

  test("another hub is reached with its own partition count, and never created", async () => {
    const hubName = uniqueHubName();
    const start = () => post(`durabletask/orchestrators/greetCities?taskHub=${hubName}&timeout=30`);
    const refused = await start();
    assert.equal(refused.status, 400);
    assert.match((await refused.json()).Message, new RegExp(`no task hub named ${hubName}`));

    const durableTask = {
      hubName,
      storageProvider: { partitionCount: 7, maxQueuePollingInterval: "00:00:00.2" },
    };
    const other = await startApp(createApp(SAMPLES, { durableTask }), { connectionString });
    assert.deepEqual(await (await start()).json(), GREETINGS);
    await other.stop();
  });

  test("plain HTTP functions keep bytes, repeated parameters and cookies", async () => {
    const echoed = await (await post("ECHO/%C3%A9?q=1&q=2", Buffer.from([0, 255]))).json();
    assert.deepEqual([echoed.params, echoed.query, echoed.hex], [{ id: "é", q: "2" }, ["1", "2"], "00ff"]);
    const download = await post("download");
    assert.deepEqual([download.status, ...new Uint8Array(await download.arrayBuffer())], [201, 0, 255, 128]);
    assert.deepEqual(download.headers.getSetCookie(), [
      "a=1%202; Path=/; HttpOnly",
      "b=2; Max-Age=60; Path=/; SameSite=Lax",
    ]);
    assert.equal((await post("silent")).status, 204);
  });

  test("a function's error goes to the log and not to the caller", async () => {
    const response = await post("throws");
    assert.deepEqual([response.status, await response.text()], [500, ""]);
    await app.waitForOutput(/The function failed function=throws.*\n +Error: the secret cause/);
  });

  test("a response streams, and log hooks edit what is logged", async () => {
    const chunks = (await post("progress")).body.pipeThrough(new TextDecoderStream()).values();
    assert.equal((await chunks.next()).value, "first");
    await post("finish");
    assert.equal((await chunks.next()).value, "last");
    await app.waitForOutput(/charged card hidden function=progress/);
  });

  test("a timer's retry policy is reported as ignored", () =>
    app.waitForOutput(/retry policy of "tick" is ignored/));
  test("timers fire", () => app.waitForOutput(/tick, past due: false function=tick/));

  test("activities run after the start hooks, between the invocation hooks, with a client", async () => {
    assert.deepEqual(await callActivity("hooked", "text"), { result: "text before prepared after" });
    assert.deepEqual(await callActivity("ownStatus"), { result: "call" });
  });

  test("blob, queue and table bindings write and read storage", async () => {
    const note = { id: "é1", owner: "o'brien", price: 2.5 };
    assert.deepEqual(await callActivity("load", note), { result: { rows: [] } });
    assert.match((await callActivity("save", { ...note, id: "unsaved", fail: true })).error, /not saved/);
    await callActivity("save", note);
    assert.ok((await callActivity("save", note)).result, "the same row again is no conflict");

    const row = { PartitionKey: "o'brien", RowKey: "é1", price: 2.5 };
    assert.deepEqual(await callActivity("load", note), { result: { blob: note, row, rows: [row] } });
    assert.deepEqual((await callActivity("load", { id: "x", owner: "' or RowKey ne '" })).result, {
      rows: [],
    });
    assert.match((await callActivity("save", { ...note, price: 3 })).error, /table Notes failed/);
    assert.ok((await callActivity("load", { id: "../other/x", owner: "a" })).error);

    assert.equal((await post("enqueue", "by HTTP")).status, 202);
    const { peekedMessageItems } = await new QueueClient(connectionString, "jobs").peekMessages({
      numberOfMessages: 9,
    });
    assert.deepEqual(
      peekedMessageItems.map(({ messageText }) => Buffer.from(messageText, "base64").toString()),
      ["saved", '{"id":"é1"}', "saved", '{"id":"é1"}', "by HTTP"],
    );
  });

  test("a second app on the same port says so and exits", async () => {
    const args = ["start", "--port", new URL(app.origin).port];
    const { code, output } = await runPerdure(createApp([]), args, { AzureWebJobsStorage: connectionString });
    assert.equal(code, 1);
    assert.match(output, /Port \d+ is taken/);
  });
});

test("the curl line that this repository's app prints gives a result", async (t) => {
  const app = await startApp(REPOSITORY, { connectionString });
  t.after(() => app.stop());
  const [, url] = /curl -X POST "(.*)"/.exec(app.output());
  assert.deepEqual(await (await fetch(url, { method: "POST" })).json(), GREETINGS);
});

test("outside local development, auth levels and the management key hold", async (t) => {
  const env = {
    NODE_ENV: "production",
    PERDURE_FUNCTION_KEY: "open sesame",
    PERDURE_MANAGEMENT_KEY: "m".repeat(32),
  };
  const app = await startApp(createApp(FILES), { connectionString, env });
  t.after(() => app.stop());
  const status = async (path, key) =>
    (await fetch(`${app.origin}/api/${path}`, { headers: key && { "x-functions-key": key } })).status;

  assert.deepEqual(
    [await status("echo"), await status("keyed"), await status("keyed", "wrong")],
    [200, 401, 401],
  );
  assert.deepEqual(
    [await status("keyed", "open sesame"), await status("keyed?code=open%20sesame")],
    [200, 200],
  );
  assert.equal(await status("private", "open sesame"), 401);
  assert.equal((await (await fetch(`${app.origin}/api/pages/secret`)).json()).name, "anyPage");
  assert.match(app.output(), /"anyPage" also matches .* in place of "secretPage"/);
  assert.match(app.output(), /adminOnly .* \(refuses everyone until PERDURE_ADMIN_KEY is set\)/);
  assert.equal(await status("durabletask/instances", "open sesame"), 401);
  assert.equal(await status("durabletask/instances", env.PERDURE_MANAGEMENT_KEY), 200);

  const started = await fetch(`${app.origin}/api/start/greetCities?code=open%20sesame`, { method: "POST" });
  await eventually(async () => (await fetch(started.headers.get("location"))).status === 200);
});
