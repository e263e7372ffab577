const { createTestHub } = require("durable-functions/testing");
const df = require("durable-functions");
const { placeOrder, quote } = require("./orders");

afterEach(() => jest.restoreAllMocks().useRealTimers());

test("a spy on getClient reaches the app's code", async () => {
  jest.spyOn(df, "getClient").mockReturnValue({ startNew: async () => "stubbed" });
  expect(await placeOrder(new Response("tea"), {})).toEqual({ jsonBody: "stubbed" });
});

test("the test hub runs an orchestration", async () => {
  expect(await createTestHub().run("order", "tea")).toStrictEqual({ price: 3, id: 36 });
});

test("the test hub runs beside fake timers", async () => {
  jest.useFakeTimers();
  expect((await createTestHub().run("order", "tea")).price).toBe(3);
});

test("the test hub runs an async orchestrator, beside fake timers", async () => {
  jest.useFakeTimers();
  expect(await quote(createTestHub())).toStrictEqual([3, "TypeError", 5]);
});

test("the test hub invokes an HTTP function", async () => {
  const hub = createTestHub();
  const response = await hub.fetch("/api/placeOrder", { method: "POST", body: "scones" });
  expect((await hub.client.waitForResult(await response.json())).price).toBe(6);
});

test("createClient loads the engine", async () => {
  await expect(df.createClient({ connectionString: "x", hubName: "no" })).rejects.toThrow(/3 to 50/);
});

test("after a reset of the modules, the app registers afresh", async () => {
  jest.resetModules();
  const fresh = require("durable-functions/testing");
  require("./orders");
  const response = await fresh.createTestHub().fetch("/api/placeOrder", { method: "POST", body: "tea" });
  expect(response.status).toBe(200);
});
