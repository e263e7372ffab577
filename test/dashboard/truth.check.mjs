// What the page says when storage is slow, fails or loses replies.
import assert from "node:assert/strict";
import { test } from "node:test";
import { EntityId } from "#src/api/entity-id";
import { eventually } from "../support/managed-app.mjs";
import {
  act,
  fillIn,
  formOf,
  goTo,
  noticesOf,
  picture,
  press,
  showsStatus,
  startDashboard,
  stepsOf,
} from "./browser.mjs";
import { failing, hanging, loseNextAnswer, losingReplies, requests } from "./faults.mjs";

const { app, client, visit, run, disturbStorage } = await startDashboard();

const isInDoubt = (page) => formOf(page).getByText("This may have happened").waitFor();
const isClosed = (page) => formOf(page).waitFor({ state: "detached" });

/** Signals are applied in order, so once this one shows, a repeat of an earlier one would too. */
async function logOf(key) {
  const entity = new EntityId("Log", key);
  await client.signalEntity(entity, "mark", 0);
  return eventually(async () => {
    const { entityState } = await client.readEntityState(entity);
    assert.deepEqual(entityState.at(-1), ["mark", 0]);
    return entityState.slice(0, -1);
  });
}

test("a start whose answer is lost starts one instance, however often it is sent", async (t) => {
  const page = await visit(t, "instances");
  await loseNextAnswer(page, "POST", /orchestrators/);
  await act(page, "Start instance", { Orchestrator: "Pack" }, "Start");
  await isInDoubt(page);
  await picture(page, "doubt");
  await press(formOf(page), "Start");
  await showsStatus(page, "Running");
  assert.equal((await client.getStatusAll()).filter(({ name }) => name === "Pack").length, 1);
});

test("a signal whose storage reply is lost is applied once, and the next form's is applied again", async (t) => {
  const page = await visit(t, "entities/log/anna");
  const mend = disturbStorage(t, requests(["send"]), losingReplies);
  await act(page, "Signal", { Operation: "deposit", Input: "50" }, "Send");
  await isInDoubt(page);
  mend();
  await press(formOf(page), "Send");
  await isClosed(page);
  await act(page, "Signal", { Operation: "deposit", Input: "50" }, "Send");
  await isClosed(page);
  assert.deepEqual(await logOf("anna"), [
    ["deposit", 50],
    ["deposit", 50],
  ]);
});

test("a form that is changed after a lost answer sends a new request, and says that both may stand", async (t) => {
  const page = await visit(t, "entities/log/bo");
  await loseNextAnswer(page, "POST", /entities/);
  await act(page, "Signal", { Operation: "deposit", Input: "50" }, "Send");
  await isInDoubt(page);
  await formOf(page).getByLabel("Input").fill("60");
  await press(formOf(page), "Send");
  await noticesOf(page).getByText("an earlier try with other values may have happened too").waitFor();
  assert.deepEqual(await logOf("bo"), [
    ["deposit", 50],
    ["deposit", 60],
  ]);
});

test("an event whose answer is lost is raised once", async (t) => {
  await run("Collect", "basket", "Running");
  const page = await visit(t, "instances/basket");
  await loseNextAnswer(page, "POST", /raiseEvent/);
  await fillIn(page, "Raise event", { Data: '"lamp"' });
  await press(formOf(page), "item");
  await press(formOf(page), "Raise event");
  await isInDoubt(page);
  await press(formOf(page), "Raise event");
  await isClosed(page);
  await client.raiseEvent("basket", "item", "rug");
  await eventually(async () =>
    assert.deepEqual((await client.getStatus("basket")).customStatus, ["lamp", "rug"]),
  );
});

test("a rewind that reports an error is not taken for undone, even once its form is closed", async (t) => {
  await run("Flaky", "flaky", "Failed");
  const page = await visit(t, "instances/flaky");
  disturbStorage(t, requests(["send"]), losingReplies);
  await act(page, "Rewind");
  await isInDoubt(page);
  await press(formOf(page), "Close");
  await noticesOf(page).getByText("Rewind flaky: this may have happened.").waitFor();
});

test("a slow request cannot be dismissed, and is still reported after its page has gone", async (t) => {
  await run("Wait", "slow", "Running");
  const page = await visit(t, "health");
  await goTo(page, "instances/slow");
  const mend = disturbStorage(t, requests(["send"]), hanging);
  await act(page, "Terminate");
  await formOf(page).getByText("It cannot be called back.").waitFor();
  assert.ok(await formOf(page).getByRole("button", { name: "Close" }).isDisabled());
  for (let presses = 0; presses < 3; presses++) await page.keyboard.press("Escape");
  assert.ok(await formOf(page).isVisible());
  await page.goBack();
  await isClosed(page);
  await noticesOf(page).getByText("Terminate slow: still under way.").waitFor();
  mend();
  await noticesOf(page).getByText("Asked slow to terminate.").waitFor();
  await noticesOf(page).getByText("still under way").waitFor({ state: "detached" });
  await app.reaches("slow", "Terminated");
});

test("a form names its target, and closes on Back", async (t) => {
  const page = await visit(t, "entities/log/first");
  await goTo(page, "entities/log/second");
  await fillIn(page, "Signal", { Operation: "pay" });
  await page.getByRole("dialog", { name: "Signal @log@second" }).waitFor();
  await page.goBack();
  await page.getByRole("heading", { name: "@log@first" }).waitFor();
  assert.equal(await formOf(page).count(), 0);
});

test("a form spares a later run that has taken its instance's id", async (t) => {
  await run("Echo", "reused", "Completed");
  const page = await visit(t, "instances/reused");
  await fillIn(page, "Purge");
  await run("Wait", "reused", "Running");
  await showsStatus(page, "Running");
  await press(formOf(page), "Purge");
  await formOf(page).getByText("That failed").waitFor();
  assert.equal((await client.getStatus("reused")).runtimeStatus, "Running");
});

test("a purge that fails half way does not show as gone, and can be finished", async (t) => {
  await run("Greet", "sticky", "Completed");
  const page = await visit(t, "instances/sticky");
  const mend = disturbStorage(t, requests(["delete"], "sticky"), failing);
  await act(page, "Purge");
  await formOf(page).getByText("Storage is away.").waitFor();
  await press(formOf(page), "Close");
  await page.reload();
  await page.getByText("Its purge has not finished").waitFor();
  mend();
  await act(page, "Purge");
  await noticesOf(page).getByText("Purged sticky.").waitFor();
  assert.equal(await app.hub.instances.get("sticky"), undefined);
});

test('"Live" turns when storage hangs or fails, or the app is away, and comes back', async (t) => {
  await run("Wait", "watched", "Running");
  const page = await visit(t, "instances/watched");
  const isLive = () => page.locator(".live", { hasText: "Live" }).waitFor();
  async function turns(why) {
    await page.getByRole("alert").getByText(why).waitFor();
    assert.equal(await page.locator(".live").textContent(), "Out of date");
  }
  await stepsOf(page).first().waitFor();
  await isLive();
  let mend = disturbStorage(t, requests(["get"], "watched"), hanging);
  await turns("The app or its storage is slow.");
  await picture(page, "late");
  mend();
  await isLive();
  mend = disturbStorage(t, requests(["get"], "watched"), failing);
  await turns("Storage is away.");
  mend();
  await page.route("**", (route) => route.abort());
  await turns("The app cannot be reached.");
  await page.unroute("**");
  await isLive();
});
