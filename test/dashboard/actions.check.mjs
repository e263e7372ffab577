import assert from "node:assert/strict";
import { test } from "node:test";
import {
  act,
  cardOf,
  detailsOf,
  fillIn,
  formOf,
  lists,
  noticesOf,
  picture,
  press,
  showsStatus,
  startDashboard,
  stepsOf,
} from "./browser.mjs";

const { client, visit, run } = await startDashboard();

test("starts an instance with tags, keeping a form that is refused", async (t) => {
  const page = await visit(t, "instances");
  const fields = {
    Orchestrator: "Wait",
    "Instance id": "from page",
    Tags: "shop=Oslo, east\nkind=test",
    Input: "{oops",
  };
  await act(page, "Start instance", fields, "Start");
  await formOf(page).getByText("Invalid JSON").waitFor();
  await picture(page, "start");
  await formOf(page).getByLabel("Input").fill('"Approval"');
  await press(formOf(page), "Start");
  await showsStatus(page, "Running");
  await page.getByRole("link", { name: "shop=Oslo, east" }).waitFor();
  assert.deepEqual({ ...(await client.getStatus("from page")).tags }, { shop: "Oslo, east", kind: "test" });
});

test("offers the awaited events, and holds back a mistyped name", async (t) => {
  await run("Wait", "approval", "Running", { input: "Approval" });
  const page = await visit(t, "instances/approval");
  await act(page, "Raise event", { "Event name": "Aproval", Data: '{"ok":true}' });
  await formOf(page).getByText("It is not waiting for this name").waitFor();
  await picture(page, "event");
  await press(formOf(page), "Approval");
  await press(formOf(page), "Raise event");
  await showsStatus(page, "Completed");
  await cardOf(page, "Output").getByText('"ok": true').waitFor();
  assert.deepEqual(await page.locator('[data-kind="Event"] .step-name').allTextContents(), ["Approval"]);
});

test("sends an event that is not yet awaited, on request", async (t) => {
  await run("Wait", "early", "Running");
  const page = await visit(t, "instances/early");
  await fillIn(page, "Raise event", { "Event name": "Later" });
  await formOf(page).getByLabel("Send it anyway").check();
  await press(formOf(page), "Raise event");
  await noticesOf(page).getByText('The event "Later" is on its way to early.').waitFor();
  await stepsOf(page).filter({ hasText: "Later" }).waitFor();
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
  assert.deepEqual(
    await stepsOf(page)
      .locator(".step")
      .evaluateAll((rows) => rows.map((row) => row.dataset.state)),
    ["Recorded", "Canceled", "Canceled", "Recorded", "Completed", "Canceled"],
  );
  await stepsOf(page).filter({ hasText: "Asked to cancel" }).click();
  await detailsOf(page).getByText("<b>No stock</b>").waitFor();
  await page.locator(".callout", { hasText: /Cancellation.*<b>No stock/ }).waitFor();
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
