import { createTestHub } from "durable-functions/testing";
import df, * as named from "durable-functions";
import { afterEach, expect, test, vi } from "vitest";
import { placeOrder, quote } from "./orders.js";

afterEach(() => vi.restoreAllMocks().useRealTimers());

test("a spy on getClient reaches the app's code", async () => {
  vi.spyOn(df, "getClient").mockReturnValue({ startNew: async () => "stubbed" });
  expect(await placeOrder(new Response("tea"), {})).toEqual({ jsonBody: "stubbed" });
});

test("getClient can be stubbed through the namespace", () => {
  vi.spyOn(named, "getClient").mockReturnValue("stubbed");
  expect(named.getClient()).toBe("stubbed");
});

test("the test hub invokes an HTTP function, beside fake timers", async () => {
  vi.useFakeTimers();
  const hub = createTestHub();
  const response = await hub.fetch("/api/placeOrder", { method: "POST", body: "scones" });
  expect(await hub.client.waitForResult(await response.json())).toStrictEqual({ price: 6, id: 36 });
});

test("the test hub runs an async orchestrator, beside fake timers", async () => {
  vi.useFakeTimers();
  expect(await quote(createTestHub())).toStrictEqual([3, "TypeError", 5]);
});
