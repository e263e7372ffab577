// A stand-in for one instance of the Functions host, running a custom handler. It knows nothing of Perdure:
// it reads host.json and the function.json folders, launches the handler and speaks the wire contract.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, watch } from "node:fs";
import { createServer, request as httpRequest } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { CLI, eventually, launch, REPOSITORY } from "./app-process.mjs";
import {
  parseLikeHost,
  readOutputs,
  readResponse,
  toMessages,
  toMetadata,
  toWire,
  toWireRequest,
} from "./host-envelope.mjs";
import { proxyHeaders, relay } from "./host-proxy.mjs";
import { admit, inHostOrder } from "./host-routing.mjs";
import { expandSettings, listenToQueue, listenToTimer, openQueue } from "./host-triggers.mjs";
import { reservePort } from "./ports.mjs";

export { HOST_KEYS } from "./host-routing.mjs";
export { queueLengthForScaling, timerInfo } from "./host-triggers.mjs";

/** For the `customHandler` key of a test app's host.json. */
export const CUSTOM_HANDLER = {
  description: { defaultExecutablePath: process.execPath, arguments: [CLI, "handler"] },
  enableProxyingHttpRequest: true,
};

const DURABLE_BINDING =
  /^(orchestrationTrigger|activityTrigger|entityTrigger|durableClient|orchestrationClient)$/i;

/** Gives `{ name, trigger, bindings }` for each function.json folder. */
export function readFunctions(root) {
  return readdirSync(root)
    .filter((name) => existsSync(join(root, name, "function.json")))
    .map((name) => {
      const { bindings } = JSON.parse(readFileSync(join(root, name, "function.json"), "utf8"));
      for (const binding of bindings) {
        if (DURABLE_BINDING.test(binding.type)) throw new Error(`${name} would load Microsoft's extension.`);
        if (!/^([a-z][a-z\d]*|\$return)$/i.test(binding.name))
          throw new Error(`${name} has a bad binding name.`);
      }
      return { name, bindings, trigger: bindings.find(({ type }) => type.endsWith("Trigger")) };
    });
}

/**
 * Starts an instance on the built app in `root`. Several may run at once.
 * - `env`: the app settings.
 * - `group`: as on Flex Consumption, `http` or `function:<name>`; only its listeners run. By default, all do.
 * - `pollingMs`, `hideSeconds`: how queue triggers read. The real host hides a message for ten minutes.
 * - `canProxy`: false for a host from before 2025, which does not know `enableProxyingHttpRequest`.
 * - `ownProcess`: makes a process the handler's parent, so that the host can `dieAlone`.
 */
export async function startFunctionsHost(
  root,
  { env, group, pollingMs = 100, hideSeconds = 600, canProxy = true, ownProcess = false },
) {
  const hostJson = JSON.parse(readFileSync(join(root, "host.json"), "utf8"));
  const { customHandler, extensions = {}, watchDirectories = [] } = hostJson;
  const proxies = canProxy && customHandler.enableProxyingHttpRequest;
  const functions = inHostOrder(readFunctions(root), hostJson);
  const [draining, killed] = [new AbortController(), new AbortController()];
  const activity = { running: 0, lastActiveAt: Date.now(), invocations: [] };

  const front = createServer((request, response) => {
    serveHttp(request, response).catch(() => response.destroy());
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${front.address().port}`;
  const { port, release: releasePort } = await reservePort();
  let handler;
  try {
    await launchHandler();
  } catch (error) {
    front.close();
    await releasePort();
    throw error;
  }

  async function launchHandler() {
    const { defaultExecutablePath, arguments: args = [] } = customHandler.description;
    const parent = ownProcess ? [process.execPath, join(REPOSITORY, "test/support/host-process.mjs")] : [];
    const [command, ...rest] = [
      ...parent,
      defaultExecutablePath,
      ...args.map((arg) => expandSettings(arg, env)),
    ];
    handler = launch(command, rest, {
      cwd: root,
      env: {
        WEBSITE_HOSTNAME: new URL(origin).host,
        ...(group && { FUNCTIONS_TARGET_GROUP: group }),
        ...env,
        FUNCTIONS_CUSTOMHANDLER_PORT: String(port),
        FUNCTIONS_APP_ROOT_PATH: root,
      },
    });
    await eventually(() => {
      if (!handler.isRunning()) throw new Error(`The handler ended:\n${handler.output()}`);
      return fetch(`http://127.0.0.1:${port}/`).catch(() => false);
    });
  }

  // Only a change below one of these folders reloads the app's code. As in Azure, a deployed app is not watched.
  let reloaded = Promise.resolve();
  let quiet;
  const reload = () => (reloaded = reloaded.then(() => handler.stop("SIGKILL")).then(launchHandler));
  const isLocal = env.AZURE_FUNCTIONS_ENVIRONMENT === "Development";
  const watchers = (isLocal ? watchDirectories : []).map((folder) =>
    watch(join(root, folder), { recursive: true }, () => {
      clearTimeout(quiet);
      quiet = setTimeout(reload, 100);
    }),
  );

  async function counted(name, run) {
    activity.running++;
    const succeeded = await run().catch(() => false);
    activity.running--;
    activity.lastActiveAt = Date.now();
    activity.invocations.push({ name, succeeded: Boolean(succeeded) });
    return succeeded;
  }

  /** Sends an envelope. Gives the outputs by binding name, or false if the invocation failed. */
  function invoke(name, data, metadata = {}, inputs = {}) {
    const { trigger, bindings } = functions.find((candidate) => candidate.name === name);
    const values = Object.entries({ [trigger.name]: data, ...inputs }).map(([key, value]) => [
      key,
      toWire(value),
    ]);
    const body = JSON.stringify({ Data: Object.fromEntries(values), Metadata: toMetadata(name, metadata) });
    return counted(name, async () => {
      const headers = { ...invocationHeaders(), "content-type": "application/json" };
      const outgoing = httpRequest({ host: "127.0.0.1", port, method: "POST", path: `/${name}`, headers });
      outgoing.write(body);
      const [reply] = await once(outgoing.end(), "response");
      const text = (await buffer(reply)).toString();
      if (reply.statusCode >= 300) return false;
      if (JSON.parse(text || "null") === null) return new Promise(() => {});
      const outputs = readOutputs(bindings, parseLikeHost(text));
      for (const binding of bindings.filter(({ type }) => type === "queue"))
        await enqueue({ ...binding, queueName: bind(binding.queueName, metadata) }, outputs[binding.name]);
      return outputs;
    });
  }

  async function enqueue(binding, value = []) {
    const queue = openQueue(binding, env);
    await queue.createIfNotExists();
    for (const message of toMessages(value)) await queue.sendMessage(message.toString("base64"));
  }

  async function serveHttp(request, response) {
    const url = new URL(origin + request.url);
    const { status: refusal, target, params } = admit(request, url, { functions, hostJson, env });
    if (refusal) return response.writeHead(refusal).end();

    const output = target.bindings.find(({ type }) => type === "http");
    if (proxies && output && target.bindings.length === 2) {
      const added = invocationHeaders();
      const invocationId = added["x-azure-functions-invocationid"];
      const headers = {
        ...(proxies ? proxyHeaders(request, port, invocationId) : request.headers),
        ...added,
      };
      if (!(await counted(target.name, () => relay(request, response, port, headers).then(() => true))))
        response.destroy();
      return;
    }
    const outputs = await invoke(
      target.name,
      toWireRequest(request, url, params, await buffer(request)),
      params,
    );
    if (!outputs) return response.writeHead(500).end();
    const { status, headers, body } = readResponse(output.name, outputs[output.name]);
    response.writeHead(status, headers).end(body);
  }

  const context = { env, options: extensions.queues ?? {}, pollingMs, hideSeconds };
  const signals = { draining: draining.signal, killed: killed.signal };
  const listeners = functions
    .filter(({ name }) => group === undefined || group === `function:${name}`)
    .map(({ name, trigger }) => {
      const listen = { queueTrigger: listenToQueue, timerTrigger: listenToTimer }[trigger.type];
      return listen?.(trigger, { ...context, ...signals }, (data, metadata) => invoke(name, data, metadata));
    });

  /** The host never asks: it kills the handler outright. */
  async function kill() {
    draining.abort();
    killed.abort();
    front.close().closeAllConnections();
    for (const watcher of watchers) watcher.close();
    clearTimeout(quiet);
    await reloaded;
    await handler.stop("SIGKILL");
    await Promise.all(listeners);
    await releasePort();
  }

  /** The terminal signals the host and the handler alike, and the host kills the handler within moments. */
  async function pressCtrlC(momentsMs = 300) {
    await Promise.race([handler.stop("SIGINT"), delay(momentsMs)]);
    await kill();
  }

  /** A crash, or a kill of the host only. Gives the id of the handler's process, which is left running. */
  async function dieAlone() {
    const [, pid] = await handler.waitForOutput(/The handler is process (\d+)/);
    await kill();
    return Number(pid);
  }

  /** Scale-in: stops listening, lets running invocations end, then kills. */
  async function drain() {
    draining.abort();
    await Promise.all(listeners);
    await eventually(() => activity.running === 0, 600_000);
    await kill();
  }
  return {
    origin,
    functions,
    get handler() {
      return handler;
    },
    activity,
    invoke,
    drain,
    kill,
    pressCtrlC,
    dieAlone,
  };
}

function bind(template, metadata) {
  return template.replace(/\{(\w+)\}/g, (_, name) => metadata[name]);
}

function invocationHeaders() {
  return { "x-azure-functions-invocationid": randomUUID(), "x-azure-functions-hostversion": "4.1052.200" };
}
