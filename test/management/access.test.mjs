import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { silentLogger } from "#src/system/logger";
import { startManagedApp } from "../support/managed-app.mjs";
import { smallFunctions } from "../support/small-functions.mjs";

const app = await startManagedApp(smallFunctions);
after(app.stop);

const key = app.hub.format.secret;
const deployed = app.newCaller({ localDevelopment: false });
const local = app.newCaller();
const statusOf = async (responding) => (await responding).status;
const tokenFor = (instanceId) =>
  new URL(app.client.createHttpManagementPayload(instanceId).statusQueryGetUri).searchParams.get("code");

const HUB_ROUTES = [
  "POST orchestrators/Echo",
  "POST orchestrators/Echo/mine",
  "GET instances",
  "GET instances/",
  "DELETE instances?createdTimeFrom=2999-01-01",
  "GET entities",
  "GET entities/log/mine",
  "POST entities/log/mine",
  "DELETE entities/log/mine",
  "GET functions",
  "GET health",
  "GET limits",
  "GET limits/concurrency@work@/waiters",
  "GET versions",
  "POST makeprimary",
  "POST instances/mine/restartWithOptions?newInstanceId=theirs",
  "POST instances/mine/terminate?recursive=true",
  "DELETE instances/mine?recursive=TRUE",
];
const INSTANCE_ROUTES = [
  "GET instances/mine",
  "GET instances/mine/history",
  ...["raiseEvent/go", "suspend", "resume", "rewind", "restart", "cancel", "terminate"].map(
    (end) => `POST instances/mine/${end}`,
  ),
  "DELETE instances/mine",
];

async function admitted(routes, secret) {
  const result = [];
  for (const route of routes) {
    const headers = secret && { "x-functions-key": secret };
    if ((await statusOf(deployed(...route.split(" "), { headers }))) !== 401) result.push(route);
  }
  return result;
}

describe("a deployed app", () => {
  const everyRoute = [...HUB_ROUTES, ...INSTANCE_ROUTES];

  test("opens every route to the hub's key, and none without it", async () => {
    assert.deepEqual(await admitted(everyRoute, key), everyRoute);
    for (const wrong of [undefined, key.slice(1), `${key}0`])
      assert.deepEqual(await admitted(everyRoute, wrong), []);
  });

  test("opens to a status link only the status of its own instance", async () => {
    assert.deepEqual(await admitted(everyRoute, tokenFor("mine")), ["GET instances/mine"]);
    assert.deepEqual(await admitted(everyRoute, tokenFor("Mine")), []);
  });

  test("binds a token to its hub and connection", async () => {
    const path = `instances/nobody?code=${tokenFor("nobody")}`;
    assert.equal(await statusOf(deployed("GET", `${path}&taskHub=MAIN`)), 404);
    assert.equal(await statusOf(deployed("GET", `${path}&taskHub=Other`)), 401);
    assert.equal(await statusOf(deployed("GET", `${path}&connection=Elsewhere`)), 401);
    const links = await (await deployed("POST", `orchestrators/Wait?taskHub=Other&code=${key}`)).json();
    assert.equal(await statusOf(deployed("GET", links.statusQueryGetUri)), 202);
    assert.equal(await statusOf(deployed("GET", links.statusQueryGetUri.replace("=Other", "=Main"))), 401);
  });

  test("ends every link when the key changes", async () => {
    const rotated = app.newCaller({ localDevelopment: false, key: async () => "new+key==" });
    assert.equal(await statusOf(rotated("GET", `instances/mine?code=${tokenFor("mine")}`)), 401);
    assert.equal(await statusOf(rotated("GET", "instances?code=new+key==")), 200);
  });

  test("follows a link even if the caller also sends some other key", async () => {
    const headers = { "x-functions-key": "a function's key" };
    assert.equal(
      await statusOf(deployed("GET", `instances/nobody?code=${tokenFor("nobody")}`, { headers })),
      404,
    );
  });

  test("opens no hub and reads no body for a caller that it refuses", async () => {
    const guarded = app.newCaller({ localDevelopment: false, open: assert.fail });
    const body = new ReadableStream({ pull: () => assert.fail("The body was read.") }, { highWaterMark: 0 });
    assert.equal(
      await statusOf(guarded("POST", "orchestrators/Echo?taskHub=New", { body, duplex: "half" })),
      401,
    );
  });

  test("logs a fault without the key, and shows its cause only to the key's holder", async () => {
    const logged = [];
    const broken = app.newCaller({
      localDevelopment: false,
      open: () => Promise.reject(new Error("Storage is away")),
      logger: { ...silentLogger, error: (_message, fields) => logged.push(fields) },
    });
    const withKey = await broken("GET", `instances/mine?code=${key}`);
    assert.deepEqual([withKey.status, (await withKey.json()).ExceptionMessage], [500, "Storage is away"]);
    assert.deepEqual(logged, [{ method: "GET", path: "/instances/mine", error: "Storage is away" }]);
    const withToken = await broken("GET", `instances/mine?code=${tokenFor("mine")}`);
    assert.deepEqual([withToken.status, Object.keys(await withToken.json())], [500, ["Message"]]);
  });
});

describe("local development", () => {
  const foreignHeaders = [
    { origin: "https://other.example" },
    { origin: "http://localhost:3000" },
    { origin: "null" },
    { "sec-fetch-site": "cross-site" },
    { "sec-fetch-site": "same-site" },
    { host: "other.example:7071" },
    { host: "127.0.0.1.other.example" },
    { "x-forwarded-host": "other.example" },
  ];

  test("needs no key from programs and from its own pages", async () => {
    const ownPage = {
      origin: "http://localhost:7071",
      "sec-fetch-site": "same-origin",
      host: "localhost:7071",
    };
    assert.equal(await statusOf(local("POST", "orchestrators/Echo", { headers: ownPage })), 202);
    for (const host of ["localhost", "127.0.0.1:80", "[::1]:7071"]) {
      assert.equal(
        await statusOf(local("GET", `http://${host}/api/durabletask/functions?code=anything`)),
        200,
      );
    }
  });

  test("refuses foreign pages and host names", async () => {
    for (const headers of foreignHeaders) {
      assert.equal(
        await statusOf(local("POST", "orchestrators/Echo/planted", { headers })),
        403,
        JSON.stringify(headers),
      );
    }
    assert.equal(await statusOf(local("GET", "http://other.example/api/durabletask/instances")), 403);
    assert.equal(await statusOf(local("GET", "instances/planted")), 404);
  });

  test("lets them follow a link that they were given", async () => {
    const { statusQueryGetUri } = app.client.createHttpManagementPayload(await app.client.startNew("Wait"));
    for (const headers of foreignHeaders)
      assert.equal(await statusOf(local("GET", statusQueryGetUri, { headers })), 202);
  });
});

describe("the dashboard's files", () => {
  test("need no key, and allow nothing from elsewhere", async () => {
    const page = await deployed("GET", "dashboard/");
    assert.match(page.headers.get("content-security-policy"), /^default-src 'none'; script-src 'self';/);
    const files = [...(await page.text()).matchAll(/(?:src|href)="([^#"]+)"/g)].map(([, file]) => file);
    assert.ok(files.includes("/api/durabletask/dashboard/app.js"));
    for (const file of files) assert.equal(await statusOf(deployed("GET", file)), 200, file);
    assert.match(
      (await deployed("GET", "dashboard/app.js")).headers.get("content-type"),
      /^text\/javascript/,
    );
  });

  test("are the only files served", async () => {
    assert.equal(await statusOf(deployed("GET", "dashboard/..%2Faccess.ts")), 404);
  });
});
