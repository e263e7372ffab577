import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, get } from "node:http";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { AnonymousCredential, BlobClient } from "@azure/storage-blob";
import fc from "fast-check";
import { describeFailure, reviveFailure, setExceptionPropertiesProvider } from "#src/replay/failures";
import { startManagedApp } from "../support/managed-app.mjs";

const SECRET = "hunter2hunter2hunter2";
const caught = (thrown) => reviveFailure(describeFailure(thrown));
const errorWith = (members) => Object.assign(new Error("failed"), members);
const assertClean = (thrown) => assert.doesNotMatch(JSON.stringify(describeFailure(thrown)), /hunter2/);

test("well-known hidden members are kept, other hidden ones are not, and one that misbehaves costs only itself", () => {
  class Declined extends Error {
    get status() {
      return 402;
    }
    get code() {
      throw new Error("not now");
    }
    get errors() {
      return Promise.reject(new Error("nobody awaits this"));
    }
    get card() {
      return SECRET;
    }
  }
  const hidden = { issues: { value: { a: [1] } }, parameters: { value: [SECRET] } };
  const error = Object.defineProperties(new Declined(), hidden);
  error.order = { id: 7, save() {}, owner: error, client: new Map() };
  error.order.self = error.order;
  assert.deepEqual(describeFailure(error).properties, {
    order: { id: 7 },
    issues: { a: [1] },
    status: 402,
  });
  assert.equal(caught(new DOMException("late", "TimeoutError")).code, 23);
  const foreign = runInNewContext(`Object.assign(new Error("a"), { data: { inner: new TypeError("b") } })`);
  assert.deepEqual(caught(foreign).data, { inner: { name: "TypeError", message: "b" } });
  assert.equal(caught({ cents: 5n }).message, '{"cents":"5"}');
});

test("a value is recorded as its toJSON shows it", () => {
  class Order {
    card = SECRET;
    toJSON() {
      return { id: 1 };
    }
  }
  assert.equal(caught(new Order()).message, '{"id":1}');
  const wrapped = caught({ order: new Order(), url: new URL(`http://shop.test/hooks/${SECRET}`) });
  assert.equal(wrapped.message, '{"order":{"id":1}}');
  assert.deepEqual(wrapped.order, { id: 1 });
});

test("the Azure SDK's error and Node's response leave their request behind", async (t) => {
  const server = createServer((_, response) => {
    response.writeHead(403, { "x-ms-error-code": "Refused", "set-cookie": `id=${SECRET}` }).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/account/box/blob?sig=${SECRET}`;

  const restError = await new BlobClient(url, new AnonymousCredential()).delete().catch((error) => error);
  assert.ok(restError.request.url.includes(SECRET));
  assertClean(restError);
  assert.deepEqual([caught(restError).statusCode, caught(restError).details.errorCode], [403, "Refused"]);

  const request = get(url, { headers: { authorization: `Basic ${SECRET}`, "x-tenant": SECRET } });
  const [response] = await once(request, "response");
  for (const thrown of [request, response, await fetch(url)]) assertClean(new Error("a", { cause: thrown }));
});

test("a request is left out wherever it hangs, and its response is kept", () => {
  const config = {
    url: "/pay",
    method: "post",
    headers: { "X-Tenant": SECRET },
    data: `{"password":"${SECRET}"}`,
  };
  const headers = { "retry-after": "3", "set-cookie": [SECRET], "x-session": SECRET };
  const response = { status: 429, data: { reason: "slow down" }, headers, config };
  const error = errorWith({ code: "ERR_BAD_REQUEST", config, response, request: { sku: "tea" } });
  for (const thrown of [error, response, config, [config], new AggregateError([error]), { error }]) {
    assertClean(thrown);
    assertClean(new Error("wrapped", { cause: thrown }));
  }
  assert.deepEqual(describeFailure(error).properties, {
    code: "ERR_BAD_REQUEST",
    response: {
      status: 429,
      data: { reason: "slow down" },
      headers: { "retry-after": "3", "set-cookie": "[redacted]", "x-session": "[redacted]" },
    },
    request: { sku: "tea" },
  });
});

test("credentials are redacted by name and within text, unless the provider passes them on", (t) => {
  const names = ["db_password", "client_secret", "apiKey", "accessToken", "credentials"];
  assertClean(errorWith({ Authorization: `Basic ${SECRET}` }));
  for (const name of names) assertClean(errorWith({ [name]: SECRET, deep: [{ [name]: SECRET }] }));
  for (const text of [
    `https://shop.test/api?a=1&code=${SECRET}`,
    `postgres://app:${SECRET}@db.test/shop`,
    `AccountName=shop;AccountKey=${SECRET};`,
    `Server=db;Pwd=${SECRET};Password='${SECRET}'`,
    `refused Bearer ${SECRET}`,
    `GET / HTTP/1.1\r\nAuthorization: Basic ${SECRET}\r\n`,
  ]) {
    assertClean(errorWith({ text }));
  }
  const innocent = {
    key: "a",
    continuationToken: "b",
    authorizationCode: "c",
    fields: { password: ["short"] },
    fieldErrors: { password: "must have 8 characters" },
    authorization: "AUTH-83921",
    token: "USDC",
    pass: "second",
    detail: "Card authorization: declined, insufficient funds (51)",
    link: "https://shop.test/coupon?code=SAVE10&key=sku-1",
    headers: { "idempotency-key": "order-7" },
    missingHeaders: { author: 3 },
    file: { path: "a.csv", url: "a", headers: ["id", "sum"], row: 4 },
  };
  assert.deepEqual(describeFailure(errorWith(innocent)).properties, innocent);

  t.after(() => setExceptionPropertiesProvider(undefined));
  setExceptionPropertiesProvider({ getExceptionProperties: ({ apiKey }) => ({ apiKey }) });
  const first = caught(errorWith({ apiKey: SECRET }));
  setExceptionPropertiesProvider(undefined);
  assert.equal(caught(first).apiKey, SECRET);
});

test("a huge member keeps its beginning, says so, and leaves room for the rest", () => {
  const issue = (index) => ({ path: ["lines", index], message: "Required" });
  const endless = () => ({
    get left() {
      return endless();
    },
    get right() {
      return endless();
    },
  });
  const issues = Array.from({ length: 50_000 }, (_, index) => issue(index));
  const holes = Object.assign([], { length: 2 ** 32 - 1 });
  const failure = describeFailure(errorWith({ issues, tree: endless(), holes, last: { code: 7 } }));
  const { properties } = failure;
  assert.deepEqual(
    [properties.shortenedMembers, properties.last],
    [["issues", "tree", "holes"], { code: 7 }],
  );
  assert.ok(properties.issues.length > 1000);
  assert.deepEqual(properties.issues, issues.slice(0, properties.issues.length));
  assert.ok(JSON.stringify(properties).length <= 128 * 1024);
  assert.deepEqual(describeFailure(reviveFailure(failure)), failure);
  assert.equal(caught(errorWith({ response: { data: "x".repeat(1e6), status: 502 } })).response.status, 502);
});

test("whatever is thrown is recorded as JSON would give it back", () => {
  const options = {
    withBigInt: true,
    withDate: true,
    withMap: true,
    withBoxedValues: true,
    withTypedArray: true,
  };
  const check = (value) => {
    for (const failure of [value, errorWith({ value })].map(describeFailure)) {
      assert.deepEqual(JSON.parse(JSON.stringify(failure)), failure);
    }
  };
  fc.assert(fc.property(fc.anything(options), check), { seed: 1, numRuns: 300 });
});

test("the HTTP API shows members to the hub's key, and not to a link", async (t) => {
  const orchestrators = {
    *Fail() {
      throw new AggregateError([errorWith({ code: 7 })], "all");
    },
  };
  const app = await startManagedApp({ orchestrators });
  t.after(app.stop);
  const call = app.newCaller({ localDevelopment: false });
  const json = async (method, path) => (await call(method, path)).json();
  const key = `code=${encodeURIComponent(app.hub.format.secret)}`;
  const { id, statusQueryGetUri } = await json("POST", `orchestrators/Fail?${key}`);
  await app.reaches(id, "Failed");

  const status = await json("GET", `instances/${id}?showDetails=true&showHistory=true&${key}`);
  assert.deepEqual(status.failureDetails.Properties, {
    errors: [{ name: "Error", message: "failed", code: 7 }],
  });
  assert.deepEqual(status.historyEvents.at(-1).FailureDetails, status.failureDetails);
  const linked = await json("GET", `${statusQueryGetUri}&showDetails=true`);
  assert.deepEqual([linked.runtimeStatus, linked.failureDetails], ["Failed", undefined]);
});
