import assert from "node:assert/strict";
import { test } from "node:test";
import { createTestHub } from "perdure/testing";
import { greet, greetCities } from "../src/functions/greetings";
import "../src/functions/starter";

// A test hub is the real engine in memory, so these need no storage. Import it before the app's files.

void test("greets each city in turn", async () => {
  const greetings = await createTestHub().run(greetCities, ["Oslo", "Lima"]);
  assert.deepEqual(greetings, ["Hello, Oslo!", "Hello, Lima!"]);
});

void test("fails when a greeting does", async () => {
  const hub = createTestHub().replace(greet, () => {
    throw new Error("No answer");
  });
  await assert.rejects(hub.run(greetCities, ["Oslo"]), /No answer/);
});

void test("answers a request with the greetings", async () => {
  const response = await createTestHub().fetch("/api/greetings?city=Oslo", { method: "POST" });
  assert.deepEqual(await response.json(), ["Hello, Oslo!"]);
});
