const assert = require("node:assert/strict");
const { afterEach, test } = require("node:test");
const { createTestHub } = require("durable-functions/testing");
const df = require("durable-functions");
const sinon = require("sinon");
const { placeOrder, quote } = require("./orders");

afterEach(() => sinon.restore());

test("a stub of getClient reaches the app's code", async () => {
  sinon.stub(df, "getClient").returns({ startNew: async () => "stubbed" });
  assert.deepEqual(await placeOrder(new Response("tea"), {}), { jsonBody: "stubbed" });
});

test("registration can be stubbed", () => {
  const stub = sinon.stub(df.app, "activity");
  df.app.activity("price");
  assert.ok(stub.calledOnceWith("price"));
});

test("the test hub runs beside fake timers", async () => {
  // Not nextTick, which the test runner needs for itself.
  sinon.useFakeTimers({ toFake: ["setTimeout", "setInterval", "setImmediate", "Date", "performance"] });
  assert.equal((await createTestHub().run("order", "tea")).price, 3);
  assert.deepEqual(await quote(createTestHub()), [3, "TypeError", 5]);
});
