import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";
import { after, before, describe, test } from "node:test";
import { QueueClient } from "@azure/storage-queue";
import {
  createApp,
  eventually,
  finalStatus,
  REPOSITORY,
  runPerdure,
  uniqueHubName,
} from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { CUSTOM_HANDLER, HOST_KEYS, startFunctionsHost } from "../support/functions-host.mjs";

const PLAIN = "test/hosting/apps/plain.cjs";
const FILES = [PLAIN, "test/hosting/apps/durable.cjs"];
const KEY = { "x-functions-key": HOST_KEYS.function };

const azurite = await startAzurite();
const env = { AzureWebJobsStorage: azurite.connectionString, JOBS_QUEUE: "jobs" };
after(() => azurite.stop());

async function builtApp(files, { customHandler = CUSTOM_HANDLER, extensions, durableTask } = {}) {
  const root = createApp(files, { hostJson: { customHandler, extensions }, durableTask });
  const { code, output } = await runPerdure(root, ["build"]);
  assert.equal(code, 0, output);
  return root;
}

test("this repository runs as built, with keys", async (t) => {
  assert.equal((await runPerdure(REPOSITORY, ["build"])).code, 0);
  const hub = { AzureFunctionsJobHost__extensions__durableTask__hubName: uniqueHubName() };
  const host = await startFunctionsHost(REPOSITORY, { env: { ...env, ...hub } });
  t.after(() => host.kill());
  const start = (headers) =>
    fetch(`${host.origin}/api/start/greetCities`, { method: "POST", body: '["Oslo"]', headers });

  assert.equal((await start()).status, 401);
  const { statusQueryGetUri } = await (await start(KEY)).json();
  assert.ok(statusQueryGetUri.startsWith(`${host.origin}/api/durabletask/`), statusQueryGetUri);
  assert.deepEqual((await finalStatus(statusQueryGetUri)).output, ["Hello, Oslo!"]);
  assert.equal((await fetch(`${host.origin}/api/durabletask/instances`, { headers: KEY })).status, 401);
  assert.doesNotMatch(host.handler.output(), /warn|error/i);
});

describe("with proxied HTTP and no route prefix", () => {
  let host;
  before(async () => {
    host = await startFunctionsHost(await builtApp(FILES, { extensions: { http: { routePrefix: "" } } }), {
      env,
    });
  });
  after(() => host.kill());
  const post = (path, body, headers) =>
    fetch(host.origin + path, { method: "POST", body, headers, duplex: "half" });

  test("a function sees the caller's URL and a chunked binary body", async () => {
    const echoed = await (
      await post("/echo/%C3%A9?q=1&q=2", ReadableStream.from([Buffer.of(0), Buffer.of(255)]))
    ).json();
    assert.deepEqual(echoed, {
      name: "echo",
      url: `${host.origin}/echo/%C3%A9?q=1&q=2`,
      method: "POST",
      params: { id: "é" },
      query: ["1", "2"],
      hex: "00ff",
    });
    assert.equal((await post("/download")).headers.getSetCookie().length, 2);
  });

  test("a request admitted on an anonymous route never reaches a keyed function", async () => {
    assert.equal((await (await post("/pages/secret", "", KEY)).json()).name, "anyPage");
  });

  test("a starter that lets a schema's refusal escape answers 400", async () => {
    const response = await post("/startPicky", "", KEY);
    assert.deepEqual([response.status, (await response.json()).issues[0].path], [400, ["total"]]);
  });

  test("a proxied request cannot pass for an envelope", async () => {
    assert.equal(
      (await (await post("/echo", '{"Data":{}}')).json()).hex,
      Buffer.from('{"Data":{}}').toString("hex"),
    );
  });

  test("text reaches a queue and its trigger unchanged, even text that is base64 or JSON", async () => {
    for (const [text, received] of [
      ["test", '"test"'],
      ["aaaa bbbb", '"aaaa bbbb"'],
      ['é "quoted"', '"é \\"quoted\\""'],
      ['{"n":1}', '{"n":1}'],
    ]) {
      const response = await post("/enqueue", text);
      assert.deepEqual([response.status, response.headers.get("x-length")], [202, String(text.length)]);
      await eventually(() => host.handler.output().includes(`job ${received} delivery 1 `));
    }
  });

  test("a failed invocation is the host's to retry", async () => {
    await post("/enqueue", "poison");
    await host.handler.waitForOutput(/job "poison" delivery 5/);
  });

  test("timers fire, and other triggers exchange bytes", async () => {
    await host.handler.waitForOutput(/tick, past due: false/);
    const outputs = await host.invoke("measure", Buffer.of(0, 255), { name: "a" });
    assert.deepEqual(outputs, { $return: Buffer.of(97, 0, 255) });
  });

  test("a queue trigger starts an orchestration through its client", async () => {
    const queue = new QueueClient(azurite.connectionString, "starts");
    await queue.create();
    await queue.sendMessage(Buffer.from('{"instanceId":"from-queue"}').toString("base64"));
    await eventually(() =>
      host.activity.invocations.some(({ name, succeeded }) => name === "startFromQueue" && succeeded),
    );
  });
});

test("batches and trigger metadata arrive as in a Node worker, and forwarding headers are reported lost", async (t) => {
  const durableTask = { httpSettings: { useForwardedHost: true } };
  const root = await builtApp(["test/hosting/apps/other-triggers.cjs"], { durableTask });
  const host = await startFunctionsHost(root, { env });
  t.after(() => host.kill());
  const returned = async (...invocation) =>
    ((await host.invoke(...invocation)) || assert.fail(host.handler.output())).$return;

  assert.deepEqual(await returned("texts", ['{"a":1}', "plain"]), { messages: [{ a: 1 }, "plain"] });
  assert.deepEqual(await returned("frames", ["AP8=", ""]), { hex: ["00ff", ""] });
  assert.deepEqual(await returned("queued", "a job"), { seen: "a job" });
  for (const account of ["https://shop.blob.core.windows.net", "http://127.0.0.1:10000/devstoreaccount1"]) {
    const metadata = { Uri: `${account}/uploads/a%20b/c.txt` };
    assert.deepEqual(await returned("uploaded", Buffer.of(1), metadata), { seen: "uploads/a b/c.txt" });
  }
  await host.handler.waitForOutput(/useForwardedHost is ignored/);
});

test("with HTTP in envelopes, an orchestration runs on demand on another instance than its starter", async (t) => {
  const customHandler = { description: CUSTOM_HANDLER.description };
  const root = await builtApp(FILES, { customHandler, durableTask: { perdure: { workerMode: "onDemand" } } });
  const hosts = await Promise.all(
    ["http", "function:PerdurePump"].map((group) => startFunctionsHost(root, { env, group })),
  );
  t.after(() => Promise.all(hosts.map((host) => host.kill())));
  const [http, pump] = hosts;
  const post = (path, body, headers) =>
    fetch(`${http.origin}/api/${path}`, { method: "POST", body, headers });

  const response = await post("callActivity", JSON.stringify({ activity: "step", input: { step: 7 } }));
  assert.deepEqual(await response.json(), { result: 7 });
  assert.match(pump.handler.output(), /began step 7/);
  assert.doesNotMatch(http.handler.output(), /began step/);
  assert.equal((await post("startPicky")).status, 400);

  const echoed = await (
    await post("echo/7?q=1&q=2", Buffer.of(0, 255), { "content-type": "application/octet-stream" })
  ).json();
  assert.deepEqual([echoed.params, echoed.query, echoed.hex], [{ id: "7" }, ["1", "2"], "00ff"]);
  assert.deepEqual([(await post("silent")).status, (await post("throws")).status], [204, 500]);
});

test("the handler outlives a storage outage at start-up, where standalone exits with the cause", async (t) => {
  const tablePort = new URL(azurite.endpoints.table).port;
  let isDown = true;
  const tables = createServer((socket) =>
    isDown ? socket.destroy() : pipeline(socket, connect(tablePort, "127.0.0.1"), socket, () => {}),
  );
  await once(tables.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = tables.address();
  const shaky = {
    ...env,
    AzureWebJobsStorage: azurite.connectionString.replace(`:${tablePort}/`, `:${port}/`),
  };
  const root = await builtApp(FILES);
  const [host, standalone] = await Promise.all([
    startFunctionsHost(root, { env: shaky, group: "http" }),
    runPerdure(root, ["start", "--port", "0"], shaky),
  ]);
  t.after(() => host.kill());
  assert.equal(standalone.code, 1);
  assert.match(standalone.output, new RegExp(`perdure: .*127.0.0.1:${port}`));

  await host.handler.waitForOutput(/Could not start the engine/);
  assert.equal((await fetch(`${host.origin}/api/echo`)).status, 200);
  isDown = false;
  const body = JSON.stringify({ activity: "step", input: { step: 1 } });
  const response = await fetch(`${host.origin}/api/callActivity`, { method: "POST", body });
  assert.deepEqual(await response.json(), { result: 1 });
});

test("the handler refuses forwarding, under which a path could skip a key", async () => {
  const customHandler = { ...CUSTOM_HANDLER, enableForwardingHttpRequest: true };
  const root = createApp([], { hostJson: { customHandler } });
  const env = { AzureWebJobsStorage: azurite.connectionString };
  await assert.rejects(startFunctionsHost(root, { env }), /remove customHandler.enableForwardingHttpRequest/);
});

test("the handler refuses to run on demand when the host watches another hub's queue", async () => {
  const root = await builtApp([PLAIN], { durableTask: { hubName: undefined } });
  const onFlex = { ...env, WEBSITE_SKU: "FlexConsumption", WEBSITE_SITE_NAME: "my-orders" };
  await assert.rejects(
    startFunctionsHost(root, { env: onFlex }),
    /watch the queue testhubname-wake.*myorders-wake/,
  );
});
