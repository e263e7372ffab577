// Drives the dashboard in Chromium against the real engine. With a folder as its argument, it also saves pictures.
import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { serve } from "@hono/node-server";
import { chromium } from "playwright-core";
import { BASE_PATH, eventually, startManagedApp } from "../support/managed-app.mjs";
import { addOldInstances, ORDER, shop } from "./shop.mjs";

const pictureFolder = process.argv[2];
const browser = await chromium.launch({
  executablePath: findChromium(),
  args: ["--disable-gpu", "--disable-quic"],
});
const app = await startManagedApp(shop, { storeInputsInOrchestrationHistory: true, defaultVersion: "2.1" });
const { client } = app;
const local = await listen(app.newApi());
const deployed = await listen(app.newApi({ localDevelopment: false }));

after(async () => {
  await browser.close();
  for (const { server } of [local, deployed]) server.close();
  await app.stop();
});

function findChromium() {
  const onPath = process.env.PATH.split(path.delimiter).flatMap((folder) =>
    ["chromium", "chromium-browser", "google-chrome"].map((name) => path.join(folder, name)),
  );
  const found = process.env.CHROMIUM_PATH ?? onPath.find((file) => existsSync(file));
  assert.ok(found, "Install Chromium, or set CHROMIUM_PATH.");
  return found;
}

async function listen(api) {
  const server = serve({ fetch: api, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false });
  await once(server, "listening");
  return { server, origin: `http://127.0.0.1:${server.address().port}` };
}

/** The test fails on a script error, a breach of the content policy, or a request to another origin. */
async function visit(t, address, { origin } = local) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 860 }, locale: "en-GB" });
  const faults = [];
  page.setDefaultTimeout(20_000);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (message) => /Content.Security|Trusted/i.test(message.text()) && faults.push(message.text()),
  );
  page.on("request", (request) => !request.url().startsWith(origin) && faults.push(request.url()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(`${origin}${BASE_PATH}/dashboard#/${address}`);
  return page;
}

async function picture(page, name) {
  if (!pictureFolder) return;
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({ path: path.join(pictureFolder, `${name}-${colorScheme}.png`), fullPage: true });
  }
}

const showsStatus = (page, status) => page.locator(".page-heading .badge", { hasText: status }).waitFor();
const stepsOf = (page) => page.getByRole("listbox").getByRole("option");
const detailsOf = (page) => page.getByRole("complementary");
const listedIds = (page) => page.locator("tbody td:first-child").allTextContents();
const lists = (page, ids) => eventually(async () => assert.deepEqual(await listedIds(page), ids));

async function act(page, action, fields = {}, confirm = action) {
  await page.getByRole("button", { name: action }).click();
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label).fill(value);
  await dialog.getByRole("button", { name: confirm }).click();
}

test("an order's timeline grows live, with its retry, event, entity call and child", async (t) => {
  const page = await visit(t, "instances/order-10482");
  await page.getByText("There is no instance with this id").waitFor();
  await client.startNew("FulfilOrder", { instanceId: "order-10482", input: ORDER });
  await page.reload();
  await eventually(async () =>
    assert.match((await client.getStatus("order-10482")).waitingFor.join(), /packed/i),
  );
  await client.raiseEvent("order-10482", "Packed", { by: "Line 3" });
  await page.locator(".waits", { hasText: "Delivered" }).waitFor();
  await page.getByText('"stage": "Shipped"').waitFor();
  assert.deepEqual(
    await page.locator(".step-kind").allTextContents(),
    "Start Activity Activity Activity Activity Entity Activity Timer Activity Event Child".split(" "),
  );
  await stepsOf(page).filter({ hasText: "attempt 2" }).click();
  await detailsOf(page).getByText("pay_81f2").waitFor();
  await stepsOf(page).filter({ hasText: "failed" }).click();
  await detailsOf(page).getByText("GatewayError: The bank is not answering.").waitFor();
  await page.getByRole("heading", { level: 1 }).focus();
  await picture(page, "instance");

  await page.setViewportSize({ width: 390, height: 800 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
  await picture(page, "narrow");

  await stepsOf(page).filter({ hasText: "ShipParcel" }).click();
  await detailsOf(page).getByRole("link", { name: "order-10482-shipping" }).click();
  await showsStatus(page, "Completed");
  await page.getByRole("link", { name: "order-10482", exact: true }).waitFor();
});

test("starts an instance and raises its event, keeping a form that is refused", async (t) => {
  const page = await visit(t, "instances");
  await act(
    page,
    "Start instance",
    { Orchestrator: "Wait", "Instance id": "from page", Input: "{oops" },
    "Start",
  );
  const dialog = page.getByRole("dialog");
  await dialog.getByText("Invalid JSON").waitFor();
  await picture(page, "start");
  await dialog.getByLabel("Input").fill('"Approval"');
  await dialog.getByRole("button", { name: "Start" }).click();
  await showsStatus(page, "Running");
  await act(page, "Raise event", { "Event name": "Approval", Data: '{"ok":true}' });
  await showsStatus(page, "Completed");
  assert.deepEqual(await client.waitForResult("from page"), { ok: true });
  await page.locator(".card", { hasText: "Output" }).getByText('"ok": true').waitFor();
});

test("suspends, resumes, terminates and purges, asking before the last two", async (t) => {
  await client.startNew("Wait", { instanceId: "steered" });
  const page = await visit(t, "instances/steered");
  await showsStatus(page, "Running");
  await act(page, "Suspend");
  await showsStatus(page, "Suspended");
  await act(page, "Resume");
  await showsStatus(page, "Running");
  for (const action of ["Terminate", "Purge"]) {
    await page.getByRole("button", { name: action }).press("Enter");
    await page.getByRole("dialog").getByText("cannot be undone").waitFor();
    await page.keyboard.press("Enter");
    await page.getByRole("dialog").waitFor({ state: "detached" });
  }
  await act(page, "Terminate", { Reason: "Duplicate order" });
  await showsStatus(page, "Terminated");
  assert.equal((await client.getStatus("steered")).output, "Duplicate order");
  await act(page, "Purge");
  await page.getByRole("heading", { name: "Instances" }).waitFor();
  await assert.rejects(client.getStatus("steered"), /404/);
});

test("cancels an instance, and shows the steps that stopped and the clean-up", async (t) => {
  const page = await visit(t, `instances/${await client.startNew("HoldStock", { instanceId: "held" })}`);
  await stepsOf(page).filter({ hasText: "WatchShelf" }).waitFor();
  await act(page, "Cancel", { Reason: "<b>No stock</b>" }, "Cancel instance");
  await showsStatus(page, "Canceled");
  await stepsOf(page).filter({ hasText: "End" }).waitFor();
  assert.deepEqual(await stepsOf(page).evaluateAll((rows) => rows.map((row) => row.dataset.state)), [
    "Recorded",
    "Canceled",
    "Canceled",
    "Recorded",
    "Completed",
    "Canceled",
  ]);
  await stepsOf(page).filter({ hasText: "Asked to cancel" }).click();
  await detailsOf(page).getByText("<b>No stock</b>").waitFor();
  await picture(page, "canceled");
  await page.getByRole("link", { name: "Instances" }).first().click();
  await page.getByLabel("Status").selectOption("Canceled");
  await lists(page, ["held"]);

  await act(page, "Start instance", { Orchestrator: "Wait", Deadline: "1" }, "Start");
  await showsStatus(page, "Failed");
  await stepsOf(page).filter({ hasText: "Deadline passed" }).waitFor();
  await page.getByText("after its start").waitFor();
  await picture(page, "deadline");
  await act(page, "Purge");
  await page.getByRole("heading", { name: "Instances" }).waitFor();
});

test("rewinds a failed instance", async (t) => {
  const page = await visit(t, `instances/${await client.startNew("Flaky")}`);
  await showsStatus(page, "Failed");
  await detailsOf(page).getByText("First try").waitFor();
  await picture(page, "failed");
  await act(page, "Rewind");
  await showsStatus(page, "Completed");
  await stepsOf(page).filter({ hasText: "Rewound" }).waitFor();
});

test("names what a rewind would forget, and forces it on request", async (t) => {
  const page = await visit(t, `instances/${await client.startNew("BookTrip")}`);
  await showsStatus(page, "Failed");
  await page.getByRole("button", { name: "Rewind" }).click();
  const form = page.getByRole("dialog");
  await form.getByRole("button", { name: "Rewind" }).click();
  await form.getByText(/would forget.*"BookCourier"/).waitFor();
  await form.getByLabel("Force it").check();
  await form.getByRole("button", { name: "Rewind" }).click();
  await showsStatus(page, "Completed");
});

test("follows an instance that continues as new", async (t) => {
  await client.startNew("Forever", { instanceId: "monitor-eu", input: 1, version: "2.0" });
  const page = await visit(t, "instances/monitor-eu");
  await detailsOf(page).getByText("Hello round 1").waitFor();
  await client.raiseEvent("monitor-eu", "next", null);
  await detailsOf(page).getByText("Hello round 2").waitFor();
  assert.equal(await stepsOf(page).count(), 2);
});

test("shows stored text as text, and long values in part", async (t) => {
  const markup = "<img src=x onerror=alert(1)> & <b>";
  await client.waitForResult(
    await client.startNew("Greet", { instanceId: markup, input: `${markup}${"x".repeat(50_000)}` }),
  );
  const page = await visit(t, "instances");
  await page.getByRole("link", { name: markup }).click();
  await page.getByRole("heading", { name: markup }).waitFor();
  await detailsOf(page).getByText(`Hello ${markup}`).waitFor();
  await detailsOf(page).getByText("The first 20,000 of 50,042 characters").waitFor();
  assert.equal(await page.locator("main img, main b").count(), 0);
  await client.purgeInstanceHistory(markup);
});

test("filters the list, and keeps the filter in the address", async (t) => {
  await client.startNew("Fail", { instanceId: "order-10477" });
  await app.reaches("order-10477", "Failed");
  const page = await visit(t, "instances");
  await page.getByText("newest first").waitFor();
  await picture(page, "list");
  await page.getByLabel("Id starts with").fill("order-");
  await lists(page, ["order-10477", "order-10482-shipping", "order-10482"]);
  await page.getByLabel("Status").selectOption("Unfinished");
  await lists(page, ["order-10482"]);
  await page.reload();
  await lists(page, ["order-10482"]);
  await page.getByLabel("Version").fill("9");
  await page.getByText("No instances match.").waitFor();
});

test("lists entities, and follows one's state", async (t) => {
  const page = await visit(t, "entities");
  await page.getByText('{"items":117}').waitFor();
  await picture(page, "entities");
  await page.getByRole("link", { name: "oslo" }).click();
  await act(page, "Signal", { Operation: "take", Input: "17" }, "Send");
  await page.getByText('"items": 100').waitFor();
});

test("shows partitions, and unfinished instances by version", async (t) => {
  const page = await visit(t, "health");
  await page.getByText("4 of 4").waitFor();
  await page.getByRole("row", { name: "Forever 2.0 1" }).waitFor();
  await page.getByRole("cell", { name: "main-workitems" }).waitFor();
  await picture(page, "health");
  await page.getByRole("link", { name: "Forever" }).click();
  await lists(page, ["monitor-eu"]);
});

test("shows what holds work up, with a link to an instance", async (t) => {
  await client.startNew("Forever", { instanceId: "damaged" });
  await app.reaches("damaged", "Running");
  const record = await app.hub.instances.get("damaged");
  const hold = "a repair: The blob <b>damaged</b>/history-1.json.gz is missing.";
  await app.hub.instances.write({ ...record, waitingFor: [hold] }, record);
  await app.hub.notes.set("hold", hold, { hold, instanceId: "damaged" });
  const page = await visit(t, "health");
  await page.getByRole("cell", { name: `Work is waiting for ${hold}` }).waitFor();
  await page.getByRole("link", { name: "damaged" }).waitFor();
  await picture(page, "problems");
  await client.purgeInstanceHistory("damaged");
  await page.getByRole("heading", { name: "Problems" }).waitFor({ state: "hidden" });
});

test("asks for the key until it is right, and keeps it out of the address", async (t) => {
  const page = await visit(t, "instances/order-10482", deployed);
  await page.getByLabel("Key", { exact: true }).fill("wrong");
  await page.keyboard.press("Enter");
  await page.getByText("That key was refused.").waitFor();
  await picture(page, "key");
  await page.getByLabel("Key", { exact: true }).fill(app.hub.format.secret);
  await page.keyboard.press("Enter");
  await showsStatus(page, "Running");
  await page.reload();
  await showsStatus(page, "Running");
  assert.ok(!page.url().includes(app.hub.format.secret));
});

test("says when the app is away, and recovers", async (t) => {
  const page = await visit(t, "instances/order-10482");
  await showsStatus(page, "Running");
  await page.context().setOffline(true);
  await page.getByText("The app cannot be reached.").waitFor();
  await page.context().setOffline(false);
  await page.getByText("The app cannot be reached.").waitFor({ state: "hidden" });
});

test("goes from the list to a step by keyboard alone", async (t) => {
  const page = await visit(t, "instances?name=FulfilOrder");
  await lists(page, ["order-10482"]);
  async function tabTo(locator) {
    for (let presses = 0; !(await locator.evaluate((element) => element.matches(":focus"))); presses++) {
      assert.ok(presses < 12, "Tab does not reach it.");
      await page.keyboard.press("Tab");
    }
  }
  await tabTo(page.getByRole("link", { name: "order-10482" }));
  await page.keyboard.press("Enter");
  await stepsOf(page).first().waitFor();
  await tabTo(page.getByRole("listbox"));
  await page.keyboard.press("Home");
  await page.keyboard.press("ArrowDown");
  await detailsOf(page).getByRole("heading", { name: "ValidateOrder" }).waitFor();
});

test("follows an address that changes just as the first page is about to be drawn", async (t) => {
  const page = await visit(t, "entities");
  await page.getByRole("heading", { name: "Entities" }).waitFor();
  await page.addInitScript(() => {
    const { value: json } = Object.getOwnPropertyDescriptor(Response.prototype, "json");
    Response.prototype.json = async function () {
      const body = await json.call(this);
      if (this.url.endsWith("/functions")) location.hash = "#/instances";
      return body;
    };
  });
  await page.reload();
  await page.getByRole("heading", { name: "Instances" }).waitFor();
});

async function timed(t, what, action) {
  const startedAt = performance.now();
  const result = await action();
  t.diagnostic(`${what}: ${Math.round(performance.now() - startedAt)} ms`);
  return result;
}

test("draws only the visible part of a 10,000-step history", async (t) => {
  await client.waitForResult(await client.startNew("Count", { instanceId: "long", input: 10_000 }));
  const page = await visit(t, "health");
  await timed(t, "All steps loaded", async () => {
    await page.goto(page.url().replace("health", "instances/long"));
    await page.getByText("10,002 steps").waitFor();
  });
  assert.ok((await stepsOf(page).count()) <= 40);
  await timed(t, "Two key presses", async () => {
    await page.getByRole("listbox").press("End");
    await page.keyboard.press("ArrowUp");
    await detailsOf(page).getByText("Hello 10000").waitFor();
  });
  await picture(page, "long");
  await page.getByLabel("Failures only").check();
  await page.getByText("0 of 10,002 steps").waitFor();
});

test("pages through 100,000 instances, and finds the few that failed", async (t) => {
  await addOldInstances(app.hub, 100_000);
  const page = await visit(t, "entities");
  const startsWith = (id) => eventually(async () => assert.equal((await listedIds(page))[0], id));
  await timed(t, "First page", async () => {
    await page.goto(page.url().replace("entities", "instances?instanceIdPrefix=past-"));
    await page.getByText("Page 1,").waitFor();
  });
  assert.equal((await listedIds(page)).length, 50);
  await page.getByRole("button", { name: "Next" }).click();
  await startsWith("past-000050");
  await page.getByRole("button", { name: "Previous" }).click();
  await startsWith("past-000000");
  await timed(t, "Search of all rows", async () => {
    await page.getByLabel("Status").selectOption("Failed");
    await page.getByText("10 found").waitFor();
  });
});
