import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/managed-app.mjs";
import { listedIds, lists, picture, press, showsStatus, startDashboard } from "./browser.mjs";
import { failing, requests } from "./faults.mjs";
import { numbered } from "./shop.mjs";

const { app, client, visit, run, disturbStorage } = await startDashboard();

const greetings = numbered("greeting", 120);
for (const id of greetings) await run("Echo", id, "Completed");
await run("Pack", "order-1", "Running", { input: "Svalbard", version: "2.1", tags: { customer: "c-17" } });
await run("Fail", "order-2", "Failed", { tags: { customer: "c-17", region: "oslo" } });
await run("Wait", "order-3", "Running", { input: "Payment", version: "2.1" });
await client.raiseEvent("order-1", "Packed", null);
await app.reaches("order-1", "Failed");
// The lists may lag by a second.
await eventually(async () => {
  const failed = await app.newCaller()("GET", "instances?order=newest&runtimeStatus=Failed");
  assert.equal((await failed.json()).length, 2);
});

test("shows the newest first, with the finish time and the error or wait", async (t) => {
  const page = await visit(t, "instances");
  await lists(page, ["order-3", "order-2", "order-1", ...greetings.toReversed().slice(0, 47)]);
  await page.getByRole("row", { name: /order-3.*Running.*Waiting for event "Payment"/ }).waitFor();
  const failed = page.getByRole("row", { name: /order-1.*Failed.*No courier serves Svalbard/ });
  assert.equal(await failed.locator('[data-label="Finished"] time').count(), 1);
  await picture(page, "list");
});

test('"Failed, last hour" goes by when they failed', async (t) => {
  const page = await visit(t, "instances");
  // Seen from an hour after order-1 failed, both its start and order-2's failure are too long ago.
  const { details } = await (await app.newCaller()("GET", "instances/order-1?showDetails=true")).json();
  await page.evaluate((now) => void (Date.now = () => now), details.completedAt + 3_600_000);
  await page.getByLabel("Status").selectOption("Failed");
  await lists(page, ["order-2", "order-1"]);
  await page.getByLabel("Finished within").selectOption("Last hour");
  await lists(page, ["order-1"]);
  await page.getByText("1 found, last to finish first").waitFor();
});

test("filters by id, name, tags, version, error and time", async (t) => {
  const page = await visit(t, "instances");
  await page.getByLabel("Id starts with").fill("order-");
  await lists(page, ["order-3", "order-2", "order-1"]);
  await press(page, "More filters");
  await page.getByLabel("No version").check();
  await lists(page, ["order-2"]);
  await page.getByLabel("Version", { exact: true }).fill("2.1");
  await lists(page, ["order-3", "order-1"]);
  await page.getByRole("combobox", { name: "Orchestrator" }).selectOption("Wait");
  await lists(page, ["order-3"]);
  await press(page, "Clear");
  await page.getByLabel("Tag", { exact: true }).fill("customer=c-17");
  await lists(page, ["order-2", "order-1"]);
  await page.getByLabel("And tag").fill("region=oslo");
  await lists(page, ["order-2"]);
  await page.reload();
  await lists(page, ["order-2"]);
  await picture(page, "filters");
  await press(page, "Clear");
  await page.getByLabel("Error contains").fill("courier");
  await lists(page, ["order-1"]);
  await page.getByLabel("Finished until").fill("2020-07-01T12:00");
  await page.getByText("No instances match.").waitFor();
  assert.match(page.url(), /completedTimeTo=2020-07-01T10%3A00/);
});

test("keeps the filter, the page and the place across Back and reload", async (t) => {
  const page = await visit(t, "instances");
  await page.getByLabel("Id starts with").fill("greeting");
  await lists(page, greetings.slice(70).toReversed());
  await press(page, "Next");
  const secondPage = greetings.slice(20, 70).toReversed();
  await lists(page, secondPage);
  const link = page.getByRole("link", { name: "greeting-025" });
  await link.scrollIntoViewIfNeeded();
  const top = await page.evaluate(() => scrollY);
  assert.ok(top > 500);
  await link.click();
  await showsStatus(page, "Completed");
  for (const comeBack of [() => page.goBack(), () => page.reload()]) {
    await comeBack();
    await lists(page, secondPage);
    await eventually(async () => assert.equal(await page.evaluate(() => scrollY), top));
    assert.equal(await page.getByLabel("Id starts with").inputValue(), "greeting");
  }
  await press(page, "Previous");
  await lists(page, greetings.slice(70).toReversed());
});

test("lists by id, and says so, while a large hub has no index", async (t) => {
  const page = await visit(t, "instances");
  await page.route(/\/instances\?.*order=newest/, (route) =>
    route.fulfill({ status: 409, json: { Message: "Not built." } }),
  );
  await page.reload();
  await lists(page, greetings.slice(0, 50));
  await page.getByText("by id until the index is built").waitFor();
});

test("reads on past empty pages", async (t) => {
  const page = await visit(t, "instances?name=Wait");
  await page.route(/\/instances\?/, (route) => {
    const { "x-ms-continuation-token": token, ...headers } = route.request().headers();
    if (token) return route.continue({ headers });
    return route.fulfill({ json: [], headers: { "x-ms-continuation-token": "more" } });
  });
  await page.reload();
  await lists(page, ["order-3"]);
});

test("does not pass off the last filter's rows as the answer when storage fails", async (t) => {
  const page = await visit(t, "instances?name=Wait");
  await lists(page, ["order-3"]);
  const mend = disturbStorage(t, requests(["query"]), failing);
  await page.getByRole("combobox", { name: "Orchestrator" }).selectOption("Fail");
  await page.getByRole("alert").getByText("Storage is away.").waitFor();
  assert.deepEqual([await listedIds(page), await page.getByRole("row").count()], [[], 0]);
  mend();
  await lists(page, ["order-2"]);
});
