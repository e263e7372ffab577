import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/managed-app.mjs";
import {
  cardOf,
  formOf,
  goTo,
  listedIds,
  noticesOf,
  picture,
  press,
  showsStatus,
  startDashboard,
} from "./browser.mjs";
import { failing, hanging, loseNextAnswer, requests } from "./faults.mjs";
import { numbered, shop } from "./shop.mjs";

const { app, client, visit, run, disturbStorage } = await startDashboard({
  orchestrators: {
    ...shop.orchestrators,
    FlakyParent: async (df) => df.callSubOrchestrator("Flaky", null, "nested"),
  },
});

/** Starts instances, and opens their list once it has them all. */
async function visitMany(t, name, prefix, count, status) {
  const ids = numbered(prefix, count);
  await Promise.all(ids.map((id) => run(name, id, status)));
  await eventually(async () => {
    const query = `order=newest&instanceIdPrefix=${prefix}&runtimeStatus=${status}&top=1000`;
    assert.equal((await (await app.newCaller()("GET", `instances?${query}`)).json()).length, count);
  });
  const page = await visit(t, `instances?instanceIdPrefix=${prefix}`);
  await eventually(async () => assert.ok((await listedIds(page)).length > 0));
  return { page, ids };
}

const remaining = async (prefix) =>
  (await client.getStatusAll()).filter(({ instanceId }) => instanceId.startsWith(prefix));

test("terminates what a filter matches, showing the count first and sparing later runs", async (t) => {
  await run("Wait", "bystander", "Running");
  await run("Echo", "stuck-no-more", "Completed");
  const { page, ids } = await visitMany(t, "Wait", "stuck", 42, "Running");
  await press(page, "Terminate");
  await page
    .getByRole("dialog", { name: "Terminate 42 unfinished instances" })
    .getByText("Id starts with: stuck")
    .waitFor();
  await run("Wait", "stuck-later", "Running");
  await formOf(page).getByLabel("Reason").fill("Stuck");
  await picture(page, "bulk");
  await press(formOf(page), "Terminate 42");
  await cardOf(page, "Report").getByText("42 asked to terminate").waitFor();
  for (const id of ids) assert.equal((await app.reaches(id, "Terminated")).output, "Stuck");
  for (const id of ["bystander", "stuck-later"])
    assert.equal((await client.getStatus(id)).runtimeStatus, "Running");
});

test("cancels a selection", async (t) => {
  const { page } = await visitMany(t, "Wait", "picked", 3, "Running");
  await page.getByLabel("Select all on this page").check();
  await page.getByLabel("Select picked-001").uncheck();
  await picture(page, "selection");
  await press(page, "Cancel");
  await page
    .getByRole("dialog", { name: "Cancel 2 selected instances" })
    .getByText("suspended or on hold")
    .waitFor();
  await press(formOf(page), "Cancel 2");
  await cardOf(page, "Report").getByText("2 asked to cancel").waitFor();
  for (const id of ["picked-000", "picked-002"]) await app.reaches(id, "Canceled");
  assert.equal((await client.getStatus("picked-001")).runtimeStatus, "Running");
});

test("rewinds, and reports those that failed, also after a look at one of them", async (t) => {
  await run("BookTrip", "trip-with-courier", "Failed");
  const { page, ids } = await visitMany(t, "Flaky", "trip-0", 2, "Failed");
  await page.getByLabel("Id starts with").fill("trip");
  await press(page, "Rewind");
  await press(formOf(page), "Rewind 3");
  await cardOf(page, "Report").getByText("2 asked to rewind, 1 failed").waitFor();
  await picture(page, "report");
  await cardOf(page, "Report").getByRole("link", { name: "trip-with-courier" }).click();
  await showsStatus(page, "Failed");
  await page.goBack();
  await cardOf(page, "Report")
    .getByText(/would forget.*"BookCourier"/)
    .waitFor();
  for (const id of ids) await app.reaches(id, "Completed");
});

test("a purge reports the instance that storage would not delete", async (t) => {
  const { page } = await visitMany(t, "Greet", "old", 3, "Completed");
  disturbStorage(t, requests(["delete"], "old-001"), failing);
  await press(page, "Purge");
  await press(formOf(page), "Purge 3");
  await cardOf(page, "Report").getByText("2 purged, 1 failed").waitFor();
  await cardOf(page, "Report")
    .getByRole("listitem")
    .getByText(/old-001.*Storage is away/)
    .waitFor();
  await page.getByRole("row", { name: /old-001.*Half purged/ }).waitFor();
});

test("a slow purge shows progress, and stops after its batch on request or when the page is left", async (t) => {
  const { page } = await visitMany(t, "Greet", "many", 210, "Completed");
  let mend = disturbStorage(t, requests(["delete"], "many-"), hanging);
  await press(page, "Purge");
  await press(formOf(page), "Purge 210");
  await formOf(page).getByRole("progressbar").waitFor();
  await page.keyboard.press("Escape");
  await press(formOf(page), "Stop");
  await formOf(page).getByText("Stopping after this batch").waitFor();
  mend();
  await cardOf(page, "Report")
    .getByText(/^100 purged/)
    .waitFor();
  await cardOf(page, "Report").getByText("You stopped it.").waitFor();
  assert.equal((await remaining("many")).length, 110);

  mend = disturbStorage(t, requests(["delete"], "many-"), hanging);
  await press(page, "Purge");
  await formOf(page)
    .getByRole("button", { name: /^Purge \d/ })
    .click();
  await goTo(page, "health");
  await noticesOf(page).getByText("Purge: stopping after this batch.").waitFor();
  mend();
  await noticesOf(page)
    .getByText(/Purge: 100 purged.* It stopped when you left the page\./)
    .waitFor();
  assert.equal((await remaining("many")).length, 10);
});

test("a batch whose answer is lost is said to be in doubt, and the action can go on", async (t) => {
  const { page } = await visitMany(t, "Greet", "lost", 105, "Completed");
  await loseNextAnswer(page, "POST", /\/bulk\//);
  await press(page, "Purge");
  await press(formOf(page), "Purge 105");
  await formOf(page).getByText("The last batch may have happened").waitFor();
  await press(formOf(page), "Go on");
  await cardOf(page, "Report")
    .getByText(/^5 purged/)
    .waitFor();
  await cardOf(page, "Report").getByText("may have done more").waitFor();
  assert.deepEqual(await remaining("lost"), []);
});

test("says so when no filter narrows the action, and does nothing until it is confirmed", async (t) => {
  await run("Echo", "kept", "Completed");
  const page = await visit(t, "instances");
  await press(page, "Purge");
  await page
    .getByRole("dialog", { name: /Purge \d+ finished/ })
    .getByText("No filter: the whole task hub")
    .waitFor();
  await page.keyboard.press("Enter");
  await formOf(page).waitFor({ state: "detached" });
  assert.equal((await remaining("kept")).length, 1);
});

test("says that a child stays failed when the rewind does not reach its parent", async (t) => {
  await run("FlakyParent", "nest", "Failed");
  const page = await visit(t, "instances?instanceIdPrefix=nested&runtimeStatus=Failed");
  await eventually(async () => {
    await press(page, "Refresh");
    assert.deepEqual(await listedIds(page), ["nested"]);
  });
  await press(page, "Rewind");
  await press(formOf(page), "Rewind 1");
  await cardOf(page, "Report").getByText("1 whose parent has failed too. They stay failed").waitFor();
  assert.equal((await client.getStatus("nested")).runtimeStatus, "Failed");
});
