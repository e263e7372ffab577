// The pages for entities, limits, schedules and health.
import assert from "node:assert/strict";
import { test } from "node:test";
import { EntityId } from "#src/api/entity-id";
import { health } from "#src/observability/health";
import { eventually } from "../support/managed-app.mjs";
import {
  act,
  cardOf,
  detailsOf,
  goTo,
  lists,
  noticesOf,
  picture,
  showsStatus,
  startDashboard,
} from "./browser.mjs";
import { failing, requests } from "./faults.mjs";
import { shop } from "./shop.mjs";

const rule = { kind: "concurrency", name: "Export", limit: 1 };
const definition = {
  name: "nightly",
  orchestration: "Greet",
  cron: "0 0 2 * * *",
  timeZone: "Europe/Oslo",
  overlap: "skip",
  catchUp: "latest",
};
const { app, client, listen, visit, run, disturbStorage } = await startDashboard({
  orchestrators: { ...shop.orchestrators, Export: async (df) => df.waitForExternalEvent("go") },
  limits: { on: (name) => (name === "Export" ? [{ ...rule, key: "acme" }] : undefined), rule: () => rule },
  schedules: new Map([["nightly", { definition }]]),
});

test("finds entities by key, follows one's state, and shows a signal that it rejected", async (t) => {
  for (const key of ["bergen", "oslo", "oss"])
    await client.signalEntity(new EntityId("Stock", key), "take", 3);
  for (const key of ["bergen", "oslo", "oss"])
    await eventually(async () =>
      assert.ok((await client.readEntityState(new EntityId("Stock", key))).entityExists),
    );
  const page = await visit(t, "entities");
  await page.getByLabel("Key starts with").fill("os");
  await lists(page, ["oslo", "oss"]);
  await page.getByRole("row", { name: 'oslo stock {"items":117}' }).getByRole("link").click();
  await act(page, "Signal", { Operation: "take", Input: "17" }, "Send");
  await page.getByText('"items": 100').waitFor();
  await act(page, "Signal", { Operation: "tkae" }, "Send");
  await page.getByText('RangeError: There is no operation "tkae".').waitFor();
  await picture(page, "entity");
  await page.locator("main").getByRole("link", { name: "Entities" }).click();
  await lists(page, ["oslo", "oss"]);
  await page.getByRole("row", { name: /oslo.*There is no operation/ }).waitFor();
});

test("shows the lock and the queue of an entity that has no state", async (t) => {
  await run("Transfer", "transfer", "Running", { input: "tromso" });
  await eventually(async () =>
    assert.match((await client.getStatus("transfer")).waitingFor.join(), /event "go"/),
  );
  await client.signalEntity(new EntityId("Stock", "tromso"), "take", 1);
  const page = await visit(t, "entities");
  await page.getByRole("link", { name: "tromso" }).waitFor();
  await picture(page, "entities");
  await page.getByLabel("Locked only").check();
  await lists(page, ["tromso"]);
  await page.getByRole("link", { name: "tromso" }).click();
  await page.getByText("This entity has no state.").waitFor();
  await page.getByText("Queued operations1").waitFor();
  await page.getByRole("link", { name: "transfer" }).click();
  await showsStatus(page, "Running");
});

test("names the lock that a run waits for, and not one that it holds", async (t) => {
  await run("Transfer", "holder", "Running", { input: "voss" });
  await eventually(async () =>
    assert.match((await client.getStatus("holder")).waitingFor.join(), /event "go"/),
  );
  await run("Transfer", "waiter", "Running", { input: ["voss", "alta"] });
  const details = detailsOf(await visit(t, "instances/waiter"));
  await details.getByText("Entities@stock@alta@stock@voss").waitFor();
  await details.getByText("Waits for@stock@vossLocked byholder").waitFor();
});

test("shows a limit's holders, and its waiters in order", async (t) => {
  await run("Export", "export-c", "Running");
  for (const instanceId of ["export-b", "export-a"]) {
    await client.startNew("Export", { instanceId });
    await eventually(async () =>
      assert.match((await client.getStatus(instanceId)).waitingFor.join(), /permit/),
    );
  }
  await eventually(async () =>
    assert.equal((await (await app.newCaller()("GET", "limits")).json())[0].waiting, 2),
  );
  const page = await visit(t, "limits");
  await page.getByRole("row", { name: "Export, for acme 1 at once 1 2" }).waitFor();
  await cardOf(page, "Export, for acme").getByRole("link", { name: "export-c" }).waitFor();
  await lists(page, ["Export, for acme", "export-b", "export-a"]);
  await picture(page, "limits");
});

test("shows schedules, and runs, pauses and resumes one", async (t) => {
  const page = await visit(t, "schedules");
  await act(page, "Run now");
  await noticesOf(page)
    .getByText(/Started nightly-/)
    .waitFor();
  await page.getByRole("link", { name: /^nightly-/ }).waitFor();
  await picture(page, "schedules");
  await act(page, "Pause");
  await page.getByRole("row", { name: "nightly Paused" }).waitFor();
  await act(page, "Resume");
  await page.getByRole("row", { name: "nightly Active" }).waitFor();
});

test("names workers, and keeps counts by version that link to exactly their runs", async (t) => {
  await run("Pack", "plain", "Running");
  await run("PACK", "shouted", "Running");
  await run("Pack", "versioned", "Running", { version: "2.0" });
  await run("Pack", "unlucky", "Running");
  const page = await visit(t, "health");
  await page.getByText("All is well").waitFor();
  await page.getByText("4 of 4").waitFor();
  await cardOf(page, "Workers").getByRole("row", { name: "web-1:4242 Live" }).waitFor();
  await page.getByRole("cell", { name: "main-workitems" }).waitFor();
  await page.getByRole("row", { name: "Pack None 3 0" }).waitFor();
  await client.raiseEvent("unlucky", "Packed", null);
  const row = page.getByRole("row", { name: "Pack None 2 1" });
  await row.waitFor();
  await picture(page, "health");
  await row.getByRole("link", { name: "2" }).click();
  await lists(page, ["shouted", "plain"]);
  await page.goBack();
  await row.getByRole("link", { name: "1" }).click();
  await lists(page, ["unlucky"]);
});

test("shows runs that are on hold, and leads to them", async (t) => {
  await run("Wait", "damaged", "Running");
  const record = await app.hub.instances.get("damaged");
  const hold = "a repair: The blob <b>damaged</b>/history-1.json.gz is missing.";
  await app.hub.instances.write({ ...record, waitingFor: [hold, ...record.waitingFor] }, record);
  await app.hub.notes.set("hold", hold, { hold, instanceId: "damaged" });
  const page = await visit(t, "health");
  await page.getByText(hold).first().waitFor();
  assert.equal(await page.getByText("All is well").count(), 0);
  await picture(page, "problems");
  await page.getByRole("link", { name: "1 run cannot go on" }).click();
  await lists(page, ["damaged"]);
  await page.getByRole("link", { name: "damaged" }).click();
  await showsStatus(page, "On hold");
  await page.getByText(`It cannot go on without ${hold}`).waitFor();
  await picture(page, "hold");
  await client.purgeInstanceHistory("damaged");
  await goTo(page, "health");
  await page.getByText("All is well").waitFor();
});

test("makes a late worker and a standby app plain", async (t) => {
  async function troubled() {
    const report = await health(app.hub);
    const workers = report.workers.map((worker) => ({ ...worker, state: "late", silentMs: 14_000 }));
    const problems = [{ cause: "A worker has been silent for 14 s." }];
    return {
      ...report,
      status: "trouble",
      workers,
      problems,
      standby: { primaryApp: "shop-blue" },
      notices: [],
    };
  }
  const page = await visit(t, "health", { origin: await listen({ health: troubled }) });
  await cardOf(page, "Workers").getByRole("row", { name: "Late 14.0 s ago" }).waitFor();
  await page.getByText("0 of 4").waitFor();
  await page.getByText("A worker has been silent for 14 s.").waitFor();
  await page.locator(".callout", { hasText: /This app is on standby.*shop-blue/ }).waitFor();
  await picture(page, "late-worker");
});

test("stops saying that all is well when it cannot read", async (t) => {
  const page = await visit(t, "health");
  await page.getByText("All is well").waitFor();
  disturbStorage(t, requests(["peek", "length"]), failing);
  await page.getByText("All is well").waitFor({ state: "detached" });
});
