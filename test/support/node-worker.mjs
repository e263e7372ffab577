// A stand-in for the Functions Node worker, run as a process in an app's folder. It supplies the core that
// `@azure/functions` registers with, and takes the host's part over HTTP:
//   GET /functions          what the host would be told: each function's name and bindings
//   POST /invoke/<name>     runs a function on the typed data in the body, and answers with its return value
//   any other address       is routed as the host routes, with its keys, to the app's HTTP functions
// Like the real worker, it runs the appTerminate hooks when told to end.
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import Module from "node:module";
import { buffer, json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { globSync } from "tinyglobby";
import { proxyHeaders, relay } from "./host-proxy.mjs";
import { admit, hasLength, inHostOrder } from "./host-routing.mjs";

const functions = new Map();
const hooks = { appStart: [], appTerminate: [], preInvocation: [], postInvocation: [], log: [] };
let model;
let indexed = false;

const core = {
  registerFunction(metadata, callback) {
    if (indexed) throw new Error("A function can only be registered during app startup.");
    if (functions.has(metadata.name)) throw new Error(`${metadata.name} has already been registered.`);
    functions.set(metadata.name, { metadata, callback });
    return { dispose: () => functions.delete(metadata.name) };
  },
  registerHook(name, callback) {
    hooks[name].push(callback);
    return { dispose: () => hooks[name].splice(hooks[name].indexOf(callback), 1) };
  },
  setProgrammingModel: (given) => (model = given),
  log: (level, _category, message) => console.log(level, message),
};
// oxlint-disable-next-line typescript/unbound-method -- the proxy passes `this` on
Module.prototype.require = new Proxy(Module.prototype.require, {
  apply: (target, self, args) =>
    args[0] === "@azure/functions-core" ? core : Reflect.apply(target, self, args),
});

async function runHooks(name, context) {
  for (const hook of hooks[name]) await hook(context);
  return context;
}

async function run({ metadata, callback }, data, { invocationId = randomUUID(), triggerMetadata } = {}) {
  const [name] = Object.entries(metadata.bindings).find(([, { type }]) => type.endsWith("Trigger"));
  const request = { inputData: [{ name, data }], triggerMetadata };
  const invocation = model.getInvocationModel({
    invocationId,
    metadata,
    request,
    log: core.log,
  });
  const { context, inputs } = await invocation.getArguments();
  const shared = { hookData: {}, invocationContext: context, inputs };
  const before = await runHooks("preInvocation", { ...shared, functionCallback: callback });
  const result = await invocation.invokeFunction(context, before.inputs, before.functionCallback);
  const after = await runHooks("postInvocation", { ...shared, result, error: null });
  return invocation.getResponse(context, after.result);
}

async function invoke(registered, data) {
  const { http, ...value } = (await run(registered, data)).returnValue ?? {};
  return http ? { status: Number(http.statusCode), body: Buffer.from(http.body.bytes).toString() } : value;
}

const { main } = JSON.parse(readFileSync("package.json", "utf8"));
for (const file of globSync(main, { absolute: true })) await import(pathToFileURL(file));
await runHooks("appStart", { hookData: {}, functionAppDirectory: process.cwd() });
const { HttpUri: streamsAt } = (await model?.getCapabilities({})) ?? {};
indexed = true;

const hostJson = existsSync("host.json") ? JSON.parse(readFileSync("host.json", "utf8")) : {};
const listed = [...functions.values()].map((registered) => ({
  ...registered,
  name: registered.metadata.name,
  trigger: Object.values(registered.metadata.bindings).find(({ type }) => type.endsWith("Trigger")),
}));
const site = { functions: inHostOrder(listed, hostJson), hostJson, env: process.env };

async function serveHttp(request, response) {
  const url = new URL(`http://${request.headers.host}${request.url}`);
  const { status, target, params: routeData } = admit(request, url, site);
  if (status) return response.writeHead(status).end();
  const params = Object.fromEntries(Object.entries(routeData).filter(([, value]) => value !== null));
  if (streamsAt) return serveStream(request, response, { target, params, url });

  const { method, headers } = request;
  const body = hasLength(request) ? { bytes: await buffer(request) } : undefined;
  const { returnValue, outputData } = await run(target, {
    http: { method, url: url.href, headers, params, body },
  });
  const http = [returnValue, ...outputData.map(({ data }) => data)].find((data) => data?.http)?.http;
  response.writeHead(Number(http?.statusCode ?? 204), http?.headers).end(http?.body?.bytes);
}

/** With HTTP streams on, the request goes to the library's own server, and its binding data with the invocation. */
async function serveStream(request, response, { target, params, url }) {
  const invocationId = randomUUID();
  const query = [...url.searchParams].filter(([name]) => name !== "code");
  const triggerMetadata = {
    ...Object.fromEntries([...query, ...Object.entries(params)].map(([name, string]) => [name, { string }])),
    Headers: { json: JSON.stringify(request.headers) },
  };
  const { port } = new URL(streamsAt);
  await Promise.all([
    relay(request, response, port, proxyHeaders(request, port, invocationId)),
    run(target, { http: {} }, { invocationId, triggerMetadata }),
  ]);
}

const server = createServer(async (request, response) => {
  const [, action, name] = request.url.split("/");
  if (action !== "functions" && action !== "invoke") {
    return serveHttp(request, response).catch((error) => {
      console.error(error);
      return response.headersSent ? response.destroy() : response.writeHead(500).end();
    });
  }
  const answer =
    action === "functions"
      ? [...functions.values()].map(({ metadata }) => metadata)
      : await invoke(functions.get(name), await json(request)).catch((error) => ({ error: error.stack }));
  response.end(JSON.stringify(answer));
});
server.listen(0, "127.0.0.1", () => console.log(`Worker at http://127.0.0.1:${server.address().port}`));
process.on("SIGTERM", () => runHooks("appTerminate", { hookData: {} }).then(() => process.exit(0)));
