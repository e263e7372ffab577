import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import azureFunctions from "@azure/functions";
import * as df from "perdure";
import { expand } from "#src/hosting/bindings/expressions";
import { escapeForFilter } from "#src/hosting/bindings/table-bindings";
import { createProgram } from "#src/hosting/program/create-program";
import { silentLogger } from "#src/system/logger";

const { input, InvocationContext, output } = azureFunctions;
const CALL = {
  instanceId: "order-1",
  attempt: 2,
  idempotencyKey: "key",
  signal: new AbortController().signal,
};

function registered(name, options, kind = "activity") {
  return { kind, name, trigger: df.trigger.activity(), handler() {}, ...options };
}

function programOf(functions, services) {
  return createProgram(functions, { logger: silentLogger, ...services });
}

test("an activity gets its input and a real context, and its log names the instance", async () => {
  const logged = [];
  let seen;
  const handler = (order, context) => {
    seen = context;
    context.warn("%d items", 3);
    return order.Total;
  };
  const program = programOf([registered("Charge", { handler })], {
    logger: { warn: (...entry) => logged.push(entry) },
  });

  assert.equal(await program.activity("cHARGE")({ ...CALL, input: '{"Total":0}', version: "2" }), "0");
  assert.ok(seen instanceof InvocationContext);
  assert.deepEqual({ ...seen.triggerMetadata }, { instanceId: "order-1", data: { total: 0 } });
  assert.deepEqual([seen.attempt, seen.idempotencyKey, seen.signal], [2, "key", CALL.signal]);
  assert.deepEqual(seen.df, { ...CALL, version: "2", emit: seen.emit });
  const fields = { function: "Charge", instanceId: "order-1", version: "2" };
  assert.deepEqual(logged, [["3 items", fields, { category: "Function.Charge.User", level: undefined }]]);
  assert.equal(program.orchestrator("Charge"), undefined);
});

test("a buffer is returned as base64, and a result that cannot be stored writes no output", async () => {
  const written = [];
  const queue = output.storageQueue({ queueName: "q", connection: "" });
  const program = programOf(
    [
      registered("bytes", { handler: () => Buffer.from("hi") }),
      registered("big", { handler: () => 1n, return: queue }),
    ],
    { storageBindings: { write: (...output) => written.push(output) } },
  );
  assert.equal(await program.activity("bytes")(CALL), '"aGk="');
  await assert.rejects(program.activity("big")(CALL), /The result of "big" cannot be serialised/);
  assert.deepEqual(written, []);
});

test("what cannot run is refused by name", () => {
  const extraInputs = [input.generic({ type: "cosmosDB" })];
  assert.throws(
    () => programOf([registered("find", { extraInputs })]),
    /Activity "find" has a cosmosDB input/,
  );
  assert.throws(
    () => programOf([registered("flow", { extraInputs }, "orchestration")]),
    /"flow" has a cosmosDB/,
  );
  assert.throws(
    () => programOf([registered("a"), registered("A", {}, "entity")]),
    /Two functions are named "A"/,
  );
  assert.throws(() => programOf([registered("BuiltIn::HttpActivity")]), /not a valid function name/);
});

test("binding expressions take data as text, never as a setting or a filter", () => {
  const scope = { functionName: "f", sources: [{ name: "%SECRET% o'{x}", n: 5, Nested: { id: 7 } }] };
  const env = { SECRET: "hidden", FOLDER: "in" };
  assert.equal(expand("%FOLDER%/{NAME}/{nested.id}/{{a}}", scope, env), "in/%SECRET% o'{x}/7/{a}");
  assert.equal(
    expand("A eq '{name}' and B gt {n}", scope, env, escapeForFilter),
    "A eq '%SECRET% o''{x}' and B gt 5",
  );
  assert.match(expand("{DateTime:yyyy/MM}/{rand-guid}", scope, env), /^\d{4}\/\d\d\/[\da-f-]{36}$/);
  assert.throws(() => expand("A eq {name}", scope, env, escapeForFilter), /must stand in quotes/);
  assert.throws(() => expand("{missing}", scope, env), /refers to \{missing\}/);
});

async function serve(t, listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

async function callHttp(request) {
  const activity = programOf([]).activity("BuiltIn::HttpActivity");
  return JSON.parse(await activity({ ...CALL, input: JSON.stringify(request) }));
}

test("the HTTP activity gives any answer as its result", async (t) => {
  const uri = await serve(t, async (request, response) => {
    response.writeHead(503, { "Retry-After": "3", "Set-Cookie": ["a=1", "b=2"] });
    response.end(
      `${request.method} ${request.headers["content-type"]} ${request.headers.tag} ${await text(request)}`,
    );
  });
  const { statusCode, headers, content } = await callHttp({
    method: "patch",
    uri,
    headers: { Tag: "t" },
    content: "é",
  });
  assert.deepEqual([statusCode, content], [503, "PATCH text/plain;charset=UTF-8 t é"]);
  assert.deepEqual([headers["retry-after"], headers["set-cookie"]], ["3", ["a=1", "b=2"]]);
});

test("the HTTP activity fails without an answer, and keeps the query out of the error", async (t) => {
  const uri = await serve(t, (request) => request.destroy());
  await assert.rejects(callHttp({ method: "GET", uri: `${uri}/a?code=hidden` }), ({ message }) => {
    return message.startsWith(`GET ${uri}/a failed: `) && !message.includes("hidden");
  });
});

test("a managed identity's token follows redirects only within the origin", async (t) => {
  const resources = [];
  process.env.AZURE_TOKEN_CREDENTIALS = "ManagedIdentityCredential";
  process.env.IDENTITY_HEADER = "secret";
  process.env.IDENTITY_ENDPOINT = await serve(t, (request, response) => {
    resources.push(new URL(request.url, "http://localhost").searchParams.get("resource"));
    response.end(JSON.stringify({ access_token: "token", expires_on: Math.floor(Date.now() / 1000) + 3600 }));
  });
  const seen = [];
  const redirect = (request, response) => {
    seen.push([request.url, request.headers.authorization]);
    const location = { "/first": "/second", "/second": `${other}/away`, "/away": `${own}/back` }[request.url];
    response.writeHead(location ? 307 : 200, location && { location }).end();
  };
  const [own, other] = [await serve(t, redirect), await serve(t, redirect)];

  await callHttp({ method: "GET", uri: `${own}/first`, tokenSource: { resource: "api://orders" } });
  assert.deepEqual(resources, ["api://orders"]);
  assert.deepEqual(seen, [
    ["/first", "Bearer token"],
    ["/second", "Bearer token"],
    ["/away", undefined],
    ["/back", undefined],
  ]);
});

test("a redirect to another origin carries no header that could be a key", async (t) => {
  const seen = [];
  const redirect = async (request, response) => {
    const { method, url, headers } = request;
    seen.push([method, url, headers["x-api-key"], headers["content-type"], await text(request)]);
    const next = {
      "/first": [307, "/second"],
      "/second": [308, `${other}/away`],
      "/away": [303, `${own}/back`],
    };
    const [status, location] = next[url] ?? [200];
    response.writeHead(status, location && { location }).end();
  };
  const [own, other] = [await serve(t, redirect), await serve(t, redirect)];

  const headers = { "X-Api-Key": "key", "Content-Type": "text/csv" };
  await callHttp({ method: "PUT", uri: `${own}/first`, headers, content: "a,b" });
  assert.deepEqual(seen, [
    ["PUT", "/first", "key", "text/csv", "a,b"],
    ["PUT", "/second", "key", "text/csv", "a,b"],
    ["PUT", "/away", undefined, "text/csv", "a,b"],
    ["GET", "/back", undefined, undefined, ""],
  ]);
});

test("the HTTP activity gives up on endless redirects, and follows none out of HTTP", async (t) => {
  const uri = await serve(t, ({ url }, response) => {
    response.writeHead(302, { location: url === "/data" ? "data:,text" : url }).end();
  });
  await assert.rejects(callHttp({ method: "GET", uri }), /redirected more than 20 times/);
  await assert.rejects(callHttp({ method: "GET", uri: `${uri}/data` }), /not HTTP/);
});
