// An HTTP request gets the same answer however the app is hosted.
import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { request as httpRequest } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { createApp, finalStatus, runPerdure, startApp, startNodeWorker } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { CUSTOM_HANDLER, HOST_KEYS, startFunctionsHost } from "../support/functions-host.mjs";

const CATCH_ALL = "test/hosting/apps/catch-all.cjs";
const REQUESTS = "test/hosting/apps/requests.cjs";
const HUB_KEY = "m".repeat(32);
const JSON_TYPE = { "content-type": "application/json" };

const azurite = await startAzurite();
after(() => azurite.stop());
const SETTINGS = {
  AzureWebJobsStorage: azurite.connectionString,
  NODE_ENV: "production",
  PERDURE_FUNCTION_KEY: HOST_KEYS.function,
  PERDURE_MANAGEMENT_KEY: HUB_KEY,
};

async function startHandler(files, hostJson, env, canProxy = true) {
  const root = createApp(files, { hostJson: { ...hostJson, customHandler: CUSTOM_HANDLER } });
  assert.equal((await runPerdure(root, ["build"], env)).code, 0);
  const host = await startFunctionsHost(root, { env, canProxy, group: "http" });
  return { ...host.handler, origin: host.origin, kill: host.kill };
}
const killable = (app) => ({ ...app, kill: () => app.stop("SIGKILL") });
const WAYS = {
  standalone: (files, hostJson, env) => startApp(createApp(files, { hostJson }), { env }).then(killable),
  "Node worker": (files, hostJson, env) =>
    startNodeWorker(createApp(files, { hostJson }), { env }).then(killable),
  "custom handler": startHandler,
  "host too old to proxy": (...app) => startHandler(...app, false),
};

const postChunked = (url, text, headers) =>
  fetch(url, { method: "POST", body: ReadableStream.from([Buffer.from(text)]), duplex: "half", headers });

async function assertManaged(base) {
  const started = await fetch(`${base}/durabletask/orchestrators/mirror?code=${HUB_KEY}`, {
    method: "POST",
    body: "7",
  });
  assert.equal(started.status, 202);
  assert.equal((await finalStatus((await started.json()).statusQueryGetUri)).output, 7);
  assert.match(await (await fetch(`${base}/durabletask/dashboard`)).text(), /<html/);
  assert.equal((await fetch(`${base}/durabletask/instances?code=${HOST_KEYS.function}`)).status, 401);
}

for (const [way, start] of Object.entries(WAYS)) {
  const losesChunks = way === "Node worker" || way === "host too old to proxy";

  describe(`${way}, beside a keyed catch-all`, () => {
    let app;
    let api;
    before(async () => {
      app = await start([CATCH_ALL, REQUESTS], {}, { ...SETTINGS, CATCH_ALL: "api function" });
      api = `${app.origin}/api`;
    });
    after(() => app.kill());

    test("links and the dashboard work, and the catch-all keeps its key and its pages", async () => {
      await assertManaged(api);
      assert.equal((await fetch(`${api}/shop/cart`)).status, 401);
      const page = await fetch(`${api}/shop/cart?code=${HOST_KEYS.function}`);
      assert.equal(await page.text(), "no page shop/cart");
    });

    test(`a chunked start, signal or event is ${losesChunks ? "refused with the cause" : "delivered"}`, async () => {
      const manage = (path) => postChunked(`${api}/durabletask/${path}code=${HUB_KEY}`, '"order"', JSON_TYPE);
      const starts = [
        await postChunked(`${api}/begin`, "order"),
        await manage("orchestrators/mirror/chunked?"),
      ];
      const signal = await manage("entities/note/a?op=set&");
      if (!losesChunks) {
        for (const { headers } of starts)
          assert.equal((await finalStatus(headers.get("location"))).output, "order");
        return assert.equal(signal.status, 202);
      }
      await fetch(`${api}/durabletask/orchestrators/mirror/plain?code=${HUB_KEY}`, { method: "POST" });
      for (const refusal of [...starts, signal, await manage("instances/plain/raiseEvent/paid?")]) {
        assert.equal(refusal.status, 411);
        assert.match((await refusal.json()).Message, /body did not arrive.*Content-Length/);
      }
      assert.equal((await fetch(`${api}/durabletask/instances/chunked?code=${HUB_KEY}`)).status, 404);
      assert.equal(
        (await manage("instances/nobody/terminate?")).status,
        404,
        "a command that reads no body goes on",
      );
    });

    if (way === "Node worker") {
      test("a function without a client is refused only if it reads the lost body", async () => {
        const statusOf = async (path) => (await postChunked(`${api}/${path}`, "order")).status;
        assert.deepEqual([await statusOf("lenient"), await statusOf("params/7")], [411, 200]);
      });
    }

    test("without HTTP streams, params are the route's", async () => {
      const response = await fetch(`${api}/params/7?flow=ping`, { method: "POST", body: '{"a":"b"}' });
      assert.deepEqual(await response.json(), { id: "7" });
    });

    test("a stop aborts the signal of a request in progress", async () => {
      fetch(`${api}/wait/stopped`).catch(() => {});
      await app.waitForOutput(/stopped waits/);
      assert.match((await app.stop()).output, /stopped heard: The app is stopping/);
    });
  });

  describe(`${way}, with HTTP streams and no route prefix`, () => {
    let app;
    before(async () => {
      app = await start(
        [REQUESTS],
        { extensions: { http: { routePrefix: "" } } },
        { ...SETTINGS, STREAMS: "on" },
      );
    });
    after(() => app.kill());

    if (way === "Node worker") {
      test("a chunked start is delivered", async () => {
        const { headers } = await postChunked(`${app.origin}/begin`, "order");
        assert.equal((await finalStatus(headers.get("location"))).output, "order");
      });
    } else {
      test("params also hold the query and a JSON body's members, under the route's", async () => {
        const body = `{ "flow": "body", "n": 1.5, "big": 12345678901234567890, "yes": true, "id": "body",
          "at": "2020-01-01T00:00:00+02:00", "no": null, "list": ["a"], "deep": { "a": "b" } }`;
        const query = "FLOW=first&flow=last&empty=&code=secret&ID=query&page=2";
        const response = await fetch(`${app.origin}/params/7?${query}`, { method: "POST", body });
        assert.deepEqual(await response.json(), {
          flow: "last",
          n: "1.5",
          big: "12345678901234567890",
          yes: "True",
          at: "2020-01-01T00:00:00+02:00",
          empty: "",
          id: "7",
        });
      });
    }

    // In an envelope the host waits for the answer, whether or not its caller does.
    if (way === "host too old to proxy") return;

    test("a chunked start with nothing in it is no lost body", async () => {
      const headers = { "transfer-encoding": "chunked" };
      const url = `${app.origin}/durabletask/orchestrators/mirror?code=${HUB_KEY}`;
      const [reply] = await once(httpRequest(url, { method: "POST", headers }).end(), "response");
      assert.equal(reply.resume().statusCode, 202);
    });

    test("a caller that leaves aborts the signal", async () => {
      const caller = new AbortController();
      fetch(`${app.origin}/wait/left`, { signal: caller.signal }).catch(() => {});
      await app.waitForOutput(/left waits/);
      caller.abort();
      await app.waitForOutput(/left heard: The caller has disconnected/);
    });
  });

  test(`${way}: an anonymous catch-all with the very first name passes management requests on`, async (t) => {
    const hostJson = { extensions: { http: { routePrefix: "shop/v1" } } };
    const app = await start([CATCH_ALL, REQUESTS], hostJson, { ...SETTINGS, CATCH_ALL: "a anonymous" });
    t.after(() => app.kill());
    await assertManaged(`${app.origin}/shop/v1`);
  });
}

test("the settings that name PerdureManagement still decide whether the API is served", async (t) => {
  const start = async (hostJson, env) => {
    const app = await WAYS["Node worker"]([REQUESTS, CATCH_ALL], hostJson, { ...SETTINGS, ...env });
    t.after(() => app.kill());
    return app;
  };
  const listing = { functions: ["api", "mirror", "PerdureManagement"] };
  const [disabled, listed, keyed] = await Promise.all([
    start({}, { CATCH_ALL: "api anonymous", "AzureWebJobs.PerdureManagement.Disabled": "true" }),
    start(listing, { CATCH_ALL: "api anonymous" }),
    start(listing, { CATCH_ALL: "api function" }),
  ]);
  assert.equal((await fetch(`${disabled.origin}/api/durabletask/instances?code=${HUB_KEY}`)).status, 404);
  await assertManaged(`${listed.origin}/api`);
  await keyed.waitForOutput(/"api" comes first.*Add A--PerdureManagement to host.json's functions/);
});

test("standalone breaks off an endless stream at a stop, and lets what has a known length finish", async (t) => {
  // A stop that waited for this timeout would outlast the test's own.
  const root = createApp([REQUESTS], { durableTask: { perdure: { shutdownTimeout: "01:00:00" } } });
  const app = await startApp(root, { env: SETTINGS });
  t.after(() => app.stop("SIGKILL"));
  const unused = connect(new URL(app.origin).port, "127.0.0.1").on("error", () => {});
  await once(unused, "connect");
  const get = (path) => fetch(`${app.origin}/api/${path}`);
  const [endless, download, large] = await Promise.all(["endless", "download", "large"].map(get));
  const slow = get("slow");
  await app.waitForOutput(/slow waits/);

  const stopped = app.stop();
  const [text] = await Promise.all([download.text(), assert.rejects(endless.text())]);
  assert.deepEqual(
    [text, (await large.arrayBuffer()).byteLength, (await slow).status],
    [".".repeat(25), 32_000_000, 503],
  );
  const { code, output } = await stopped;
  assert.equal(code, 0);
  assert.doesNotMatch(output, /error/i);
});

test("standalone follows Host.CORS and Host.CORSCredentials", async (t) => {
  const start = async (Host) => {
    const root = createApp([REQUESTS]);
    writeFileSync(join(root, "local.settings.json"), JSON.stringify({ Host }));
    const app = await startApp(root, { env: SETTINGS });
    t.after(() => app.stop("SIGKILL"));
    const call = async (path, origin, { method, headers } = {}) => {
      const response = await fetch(`${app.origin}/api/${path}`, { method, headers: { origin, ...headers } });
      const allowed = ["origin", "credentials", "methods", "headers"].map((name) =>
        response.headers.get(`access-control-allow-${name}`),
      );
      return [response.status, ...allowed];
    };
    return { ...app, call };
  };
  const [named, any] = await Promise.all([
    start({ CORS: "http://localhost:3000,https://Shop.example", CORSCredentials: true }),
    start({ cors: "*", corsCredentials: "true" }),
  ]);
  const shop = "https://shop.example";
  const preflight = {
    method: "OPTIONS",
    headers: { "access-control-request-method": "PUT", "access-control-request-headers": "x-functions-key" },
  };
  assert.deepEqual(await named.call("params/1", shop), [200, shop, "true", null, null]);
  assert.deepEqual(await named.call("params/1", shop, preflight), [
    204,
    shop,
    "true",
    "PUT",
    "x-functions-key",
  ]);
  assert.deepEqual((await named.call("durabletask/instances", shop)).slice(0, 2), [401, shop]);
  assert.equal((await named.call("params/1", "https://other.example"))[1], null);
  assert.equal((await named.call("options", shop, { method: "OPTIONS" }))[0], 200);
  assert.deepEqual(await any.call("params/1", shop), [200, "*", null, null, null]);
  assert.match(any.output(), /CORSCredentials is ignored/);
});
