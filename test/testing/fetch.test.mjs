import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as realSleep } from "node:timers/promises";
import { createTestHub } from "perdure/testing";
import { app as functions, output } from "@azure/functions";
import { app } from "perdure";
import { REPOSITORY } from "../support/app-process.mjs";

const order = app.orchestration("order", function* ({ df }) {
  const approver = yield df.waitForExternalEvent("approved", { timeoutMs: 60_000, defaultValue: "nobody" });
  return { ...df.getInput(), approver };
});
app.client.http("startOrder", {
  route: "orders",
  methods: ["POST"],
  authLevel: "function",
  async handler(request, client) {
    const id = await client.startNew(order, { input: await request.json() });
    const timeoutInMilliseconds = Number(request.query.get("wait"));
    if (!timeoutInMilliseconds) return client.createCheckStatusResponse(request, id);
    return client.waitForCompletionOrCreateCheckStatusResponse(request, id, { timeoutInMilliseconds });
  },
});
functions.http("echo", {
  route: "echo/{id:int}/{*rest}",
  methods: ["GET", "PUT"],
  handler: async (request) => ({
    status: 201,
    cookies: [{ name: "seen", value: "1" }],
    jsonBody: {
      id: request.params.id,
      rest: request.params.rest,
      query: request.query.get("q"),
      type: request.headers.get("content-type"),
      body: await request.text(),
    },
  }),
});
let handler;
const audit = output.storageQueue({ queueName: "audit", connection: "Storage" });
app.client.http("custom", { extraOutputs: [audit], handler: (...args) => handler(...args) });

const post = (hub, path, body = {}) => hub.fetch(path, { method: "POST", body });

test("a starter runs with the hub's client, and its links lead to the instance", async () => {
  const hub = createTestHub();
  const started = await post(hub, "/api/orders", JSON.stringify({ item: "lamp" }));
  const { id, statusQueryGetUri, sendEventPostUri } = await started.json();
  assert.deepEqual([started.status, started.headers.get("location")], [202, statusQueryGetUri]);
  assert.equal((await hub.client.getStatus(id)).runtimeStatus, "Running");
  assert.equal((await hub.fetch(statusQueryGetUri)).status, 202);

  const raised = await post(hub, sendEventPostUri.replace("{eventName}", "approved"), ["sales"]);
  assert.equal(raised.status, 202);
  const { output } = await (await hub.fetch(statusQueryGetUri)).json();
  assert.deepEqual(output, { item: "lamp", approver: ["sales"] });
  assert.deepEqual(hub.now, new Date("2030-01-01T00:00:00Z"));
  assert.equal((await createTestHub().fetch(statusQueryGetUri)).status, 404);
});

test("a link for another host stays in the hub, and is checked as it would be there", async () => {
  const hub = createTestHub();
  const { statusQueryGetUri } = await (await post(hub, "https://shop.invalid/api/orders")).json();
  assert.match(statusQueryGetUri, /^https:\/\/shop.invalid\/api\/durabletask\//);
  assert.equal((await hub.fetch(statusQueryGetUri)).status, 202);
  assert.equal((await hub.fetch(statusQueryGetUri.replace("code=", "code=x"))).status, 403);
});

test("the management API starts, lists and reports health", async () => {
  const hub = createTestHub();
  assert.equal((await post(hub, "/api/durabletask/orchestrators/order/a")).status, 202);
  const listed = await (await hub.fetch("/api/durabletask/instances")).json();
  assert.deepEqual(
    listed.map(({ instanceId }) => instanceId),
    ["a"],
  );
  assert.deepEqual((await (await hub.fetch("/api/durabletask/health")).json()).problems, []);
});

test("a starter that waits lets virtual time pass, up to its timeout", async () => {
  const hub = createTestHub();
  const startedAt = hub.now;
  assert.equal((await post(hub, "/api/orders?wait=10000")).status, 202);
  assert.equal(hub.now - startedAt, 10_000);
  assert.deepEqual(await (await post(hub, "/api/orders?wait=90000")).json(), { approver: "nobody" });
});

test("a starter can be tested with its orchestration replaced", async () => {
  const hub = createTestHub().replace(order, () => "skipped");
  assert.equal(await (await post(hub, "/api/orders?wait=1000", { item: "lamp" })).json(), "skipped");
  assert.deepEqual(hub.calls(order)[0].input, { item: "lamp" });
});

test("a function gets its parameters, query, headers and body, in each form that fetch takes", async () => {
  const hub = createTestHub();
  const response = await hub.fetch("/API/echo/7/a/b%20c?q=é");
  assert.deepEqual([response.status, response.headers.get("set-cookie")], [201, "seen=1; Path=/"]);
  assert.deepEqual(await response.json(), { id: "7", rest: "a/b c", query: "é", type: null, body: "" });

  const url = new URL("http://localhost/api/echo/7");
  const received = async (...request) => {
    const { type, body } = await (await hub.fetch(...request)).json();
    return `${type} ${body}`;
  };
  const put = (body, headers) => received(url, { method: "PUT", body, headers });
  assert.equal(await put({ a: 1 }), 'application/json {"a":1}');
  assert.equal(await put({ a: 1 }, { "Content-Type": "text/json" }), 'text/json {"a":1}');
  assert.match(await put(new URLSearchParams({ a: "1" })), /^application\/x-www-form-urlencoded.* a=1$/);
  assert.equal(await put(Buffer.from("bytes")), "null bytes");
  assert.equal(await put(new Blob(["stream"]).stream()), "null stream");
  assert.match(await received(new Request(url, { method: "PUT", body: "text" })), /^text\/plain.* text$/);
});

test("hooks run around a function, and its outputs, log and failure are kept", async (t) => {
  const hub = createTestHub();
  const hook = functions.hook.preInvocation(({ invocationContext }) => invocationContext.log("hooked"));
  t.after(() => hook.dispose());
  handler = (_request, _client, context) => context.extraOutputs.set(audit, "visited");
  assert.equal((await hub.fetch("/api/custom")).status, 204);
  assert.deepEqual(
    hub.outputs.map(({ functionName, value }) => [functionName, value]),
    [["custom", "visited"]],
  );
  assert.ok(hub.logs.some(({ message }) => message === "hooked"));

  handler = () => Promise.reject(new Error("out of stock"));
  assert.equal((await hub.fetch("/api/custom")).status, 500);
  assert.match(hub.logs.at(-1).message, /out of stock/);
});

test("time does not run past a function's real work, and passes when it sleeps", async () => {
  const hub = createTestHub();
  const result = hub.run(order, {}, { instanceId: "a" });
  handler = async (_request, client) => {
    await realSleep(20);
    await hub.sleep({ seconds: 30 });
    await client.raiseEvent("a", "approved", "in time");
  };
  await hub.fetch("/api/custom");
  assert.deepEqual(await result, { approver: "in time" });
});

test("a function that waits for a stuck instance fails, and a request can be aborted", async () => {
  app.orchestration("stuck", function* ({ df }) {
    yield df.waitForExternalEvent("never");
  });
  const hub = createTestHub();
  handler = async (_request, client) => client.waitForResult(await client.startNew("stuck"));
  assert.equal((await hub.fetch("/api/custom")).status, 500);
  assert.match(hub.logs.at(-1).message, /nothing will change that/);

  const leaving = new AbortController();
  handler = () => new Promise(() => leaving.abort());
  await assert.rejects(hub.fetch("/api/custom", { signal: leaving.signal }), { name: "AbortError" });
  await hub.advance({ days: 1 });
});

test("routes and links follow host.json's routePrefix, whatever its functions list says", async (t) => {
  const appRoot = mkdtempSync(join(tmpdir(), "perdure-hub-"));
  t.after(() => rmSync(appRoot, { recursive: true }));
  for (const [routePrefix, base] of [
    ["", ""],
    ["shop/v1", "/shop/v1"],
  ]) {
    writeFileSync(
      join(appRoot, "host.json"),
      JSON.stringify({ functions: ["echo"], extensions: { http: { routePrefix } } }),
    );
    const hub = createTestHub({ appRoot });
    const { id, statusQueryGetUri } = await (await post(hub, `${base}/orders`)).json();
    assert.equal(new URL(statusQueryGetUri).pathname, `${base}/durabletask/instances/${id}`);
    assert.equal((await hub.fetch(statusQueryGetUri)).status, 202);
    assert.equal((await post(hub, "/api/orders")).status, 404);
  }
});

test("a request that no route takes gets a 404 that lists the routes", async () => {
  const hub = createTestHub();
  for (const path of ["/api/orders", "/api/echo/seven"]) {
    const response = await hub.fetch(path);
    assert.equal(response.status, 404);
    assert.match((await response.json()).Message, /POST \/api\/orders.*after "perdure\/testing"/);
  }
});

test("an app whose files were imported before perdure/testing is told so", () => {
  const script = `
    require("@azure/functions").app.http("early", { handler: () => ({}) });
    require("perdure/testing").createTestHub().fetch("/api/early").catch(({ message }) => console.log(message));`;
  const { stdout } = spawnSync(process.execPath, ["-e", script], { cwd: REPOSITORY, encoding: "utf8" });
  assert.match(stdout, /No function answers GET \/api\/early. .* Import "perdure\/testing" first/);
});

test("routes are tried in the host's order, with a warning for one that is hidden, and links pass a catch-all", async () => {
  const hub = createTestHub();
  const { statusQueryGetUri } = await (await post(hub, "/api/orders")).json();
  functions.http("anything", { route: "{*rest}", handler: () => ({ body: "caught" }) });
  assert.equal(await (await post(hub, "/api/orders")).text(), "caught");
  await post(hub, "/api/orders");
  assert.equal((await hub.fetch(statusQueryGetUri)).status, 202);
  const warnings = hub.logs.filter(
    ({ level, message }) => level === "warn" && message.includes("startOrder"),
  );
  assert.equal(warnings.length, 1);
});
