import { once } from "node:events";
import { Agent, createServer, request as httpRequest } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { emulatorAccount, KEEP_ALIVE_SECONDS, SERVICES } from "./azurite.mjs";

/**
 * Stands between clients and Azurite, and gives `connectionString`, `connection` and `endpoints` of its own.
 * `counts` holds requests by "service.kind". `latencyMs` and `fault` may be changed at any time.
 * `peaks` holds the most `requests` in flight and `sockets` open at once, over all three services.
 * `fault({ service, kind, method, url })` may give "dropReply" (applied, then the socket is cut),
 * "dropRequest", "hang", or `{ status, code }` to refuse the request.
 */
export async function startStorageProxy(azurite, { latencyMs = 0, fault } = {}) {
  const agent = new Agent({ keepAlive: true, timeout: 3000 });
  const open = { requests: 0, sockets: 0 };
  const proxy = {
    latencyMs,
    fault,
    counts: {},
    total: () => Object.values(proxy.counts).reduce((sum, count) => sum + count, 0),
    peaks: { requests: 0, sockets: 0 },
    resetCounts() {
      proxy.counts = {};
      proxy.peaks = { ...open };
    },
  };

  function countUntilClosed(what, stream) {
    proxy.peaks[what] = Math.max(proxy.peaks[what], ++open[what]);
    stream.once("close", () => open[what]--);
  }

  async function relay(service, request, response) {
    const { method, url, headers } = request;
    const kind = kindOf(service, request);
    proxy.counts[`${service}.${kind}`] = (proxy.counts[`${service}.${kind}`] ?? 0) + 1;
    const action = proxy.fault?.({ service, kind, method, url });
    const body = await buffer(request);
    if (proxy.latencyMs > 0) await sleep(proxy.latencyMs);
    if (action === "hang") return;
    if (action === "dropRequest") return void response.destroy();
    if (action?.status) return refuse(service, response, action);

    // Path and headers pass unchanged, as the signature covers them.
    const { hostname, port } = new URL(azurite.endpoints[service]);
    const forwarded = httpRequest({ agent, hostname, port, method, path: url, headers });
    const [reply] = await once(forwarded.on("error", () => response.destroy()).end(body), "response");
    const content = await buffer(reply);
    if (action === "dropReply") response.destroy();
    else response.writeHead(reply.statusCode, reply.rawHeaders).end(content);
  }

  const servers = [];
  const origins = {};
  for (const service of SERVICES) {
    const server = createServer({ keepAliveTimeout: KEEP_ALIVE_SECONDS * 1000 }, (request, response) => {
      countUntilClosed("requests", response);
      relay(service, request, response).catch(() => response.destroy());
    });
    server.on("connection", (socket) => countUntilClosed("sockets", socket));
    await once(server.listen(0, "127.0.0.1"), "listening");
    servers.push(server);
    origins[service] = `http://127.0.0.1:${server.address().port}`;
  }

  async function stop() {
    const closed = servers.map((server) => new Promise((resolve) => server.close(resolve)));
    for (const server of servers) server.closeAllConnections();
    agent.destroy();
    await Promise.all(closed);
  }
  return Object.assign(proxy, emulatorAccount(origins), { stop });
}

function refuse(service, response, { status, code }) {
  const [type, body] =
    service === "table"
      ? ["application/json", JSON.stringify({ "odata.error": { code, message: { value: code } } })]
      : ["application/xml", `<Error><Code>${code}</Code><Message>${code}</Message></Error>`];
  response.writeHead(status, { "content-type": type, "x-ms-error-code": code }).end(body);
}

/** Named after the storage port's methods. Whatever concerns a whole queue, table or container is "manage". */
function kindOf(service, { method, url }) {
  const { pathname, searchParams } = new URL(url, "http://127.0.0.1");
  const [resource = "", ...rest] = pathname.split("/").slice(2);
  if (service === "table") {
    if (/^(\$|%24)batch$/.test(resource)) return "transact";
    if (/^Tables\b/.test(resource)) return "manage";
    if (method === "GET") return resource.includes("PartitionKey") ? "get" : "query";
    return method === "DELETE" ? "delete" : "write";
  }
  if (service === "queue") {
    if (rest.length === 0) return method === "GET" || method === "HEAD" ? "length" : "manage";
    if (method === "GET") return searchParams.has("peekonly") ? "peek" : "receive";
    return { POST: "send", PUT: "hide", DELETE: "delete" }[method];
  }
  const component = searchParams.get("comp");
  if (component === "lease" || component === "list") return component;
  return rest.length === 0 ? "manage" : method.toLowerCase();
}
