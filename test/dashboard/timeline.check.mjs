import assert from "node:assert/strict";
import { test } from "node:test";
import { EntityId } from "#src/api/entity-id";
import { RetryOptions } from "#src/api/retry-options";
import { eventually } from "../support/managed-app.mjs";
import { cardOf, detailsOf, picture, press, showsStatus, startDashboard, stepsOf } from "./browser.mjs";
import { ORDER, shop } from "./shop.mjs";

const orchestrators = {
  ...shop.orchestrators,
  *ChargeTwo(df) {
    const retry = new RetryOptions(20, 2);
    yield df.Task.all(
      ["visa", "amex"].map((card) => df.callActivityWithRetry("ChargeCard", retry, { card })),
    );
  },
  async Agent(df) {
    let budget = 0;
    df.onUpdate("setBudget", {
      handler(amount) {
        if (amount < 0) throw new RangeError("A budget cannot be negative.");
        budget = amount;
      },
    });
    df.emit({ stage: "thinking" });
    await df.callActivity("Answer");
    await df.until(() => budget > 0);
    df.emit({ stage: "done", budget });
  },
  *LongCall(df) {
    yield df.callEntity(new EntityId("Stock", "bergen"), "x".repeat(10), "y".repeat(3000));
  },
};
const activities = {
  ...shop.activities,
  Answer(_, { emit }) {
    for (const token of ["Three ", "lamps ", "are left."]) emit(JSON.stringify(token));
  },
};
const { app, client, visit, run } = await startDashboard(
  { orchestrators, activities },
  { defaultVersion: "2.1" },
);

const showsSteps = (page, names) =>
  eventually(async () =>
    assert.deepEqual(await page.locator(".step-name > :first-child").allTextContents(), names),
  );

test("an order's timeline grows live, with its retry, event, entity call and child", async (t) => {
  const page = await visit(t, "instances/order-10482");
  await page.getByText("There is no instance with this id").waitFor();
  const tags = { customer: "c-1207", region: "oslo" };
  await client.startNew("FulfilOrder", { instanceId: "order-10482", input: ORDER, tags });
  await eventually(async () =>
    assert.match((await client.getStatus("order-10482")).waitingFor.join(), /packed/i),
  );
  await client.raiseEvent("order-10482", "Packed", { by: "Line 3" });
  await page.locator(".callout", { hasText: "Delivered" }).waitFor();
  await page.getByText('"stage": "Shipped"').waitFor();
  assert.deepEqual(
    await page.locator(".step-kind").allTextContents(),
    "Start Activity Activity Activity Activity Entity Activity Timer Activity Event Child".split(" "),
  );
  await stepsOf(page).filter({ hasText: "attempt 2" }).click();
  await detailsOf(page).getByText("pay_81f2").waitFor();
  await stepsOf(page).filter({ hasText: "failed" }).click();
  await detailsOf(page).getByText("GatewayError: The bank is not answering.").waitFor();
  await detailsOf(page).getByText('"total": 4290').waitFor();
  await detailsOf(page).getByText("from replaying").waitFor();
  await page.getByRole("heading", { level: 1 }).focus();
  await page.mouse.move(0, 0);
  await picture(page, "instance");

  await stepsOf(page).filter({ hasText: "ShipParcel" }).click();
  await detailsOf(page).getByRole("link", { name: "order-10482-shipping" }).click();
  await showsStatus(page, "Completed");
  await page.getByRole("link", { name: "order-10482", exact: true }).waitFor();
});

test("ties each retry to its own first attempt, and finds retries and errors", async (t) => {
  await run("ChargeTwo", "two-cards", "Completed");
  const page = await visit(t, "instances/two-cards");
  const search = page.getByLabel("Find a step");
  await search.fill("#3");
  await showsSteps(page, ["ChargeCard", "20 ms", "ChargeCard"]);
  await stepsOf(page)
    .filter({ hasText: /attempt 2.*retry of #3/ })
    .click();
  await detailsOf(page).getByText('"card": "amex"').waitFor();
  await press(detailsOf(page), "1. Failed");
  await detailsOf(page).getByText("The bank is not answering.").waitFor();
  await detailsOf(page).getByText('"card": "amex"').waitFor();
  await search.fill("retry");
  await page.getByText("4 of 8 steps").waitFor();
  await search.fill("BANK is not");
  await showsSteps(page, ["ChargeCard", "ChargeCard"]);
  await page.reload();
  await showsSteps(page, ["ChargeCard", "ChargeCard"]);
  await detailsOf(page).getByText('"card": "amex"').waitFor();
});

test("shows the true state of a child that outlives its parent, and finds it by id", async (t) => {
  await run("Parent", "family", "Running");
  await eventually(() => client.suspend("family-child"));
  await client.terminate("family", "Enough");
  const page = await visit(t, "instances/family");
  await showsStatus(page, "Terminated");
  await page.getByLabel("Find a step").fill("family-ch");
  await showsSteps(page, ["Wait"]);
  await stepsOf(page)
    .filter({ hasText: /family-child.*suspended/ })
    .waitFor();
});

test("shows progress as it comes, and updates with their answers", async (t) => {
  await run("Agent", "agent", "Running");
  const page = await visit(t, "instances/agent");
  await cardOf(page, "Progress").getByText("Three lamps are left.").waitFor();
  await page.getByRole("definition").getByText("setBudget").waitFor();
  await assert.rejects(client.update("agent", "setBudget", -1));
  await client.update("agent", "setBudget", 9);
  await cardOf(page, "Progress").getByText('{"stage":"done","budget":9}').waitFor();
  await cardOf(page, "Progress").getByText("5 values").waitFor();
  await stepsOf(page)
    .filter({ hasText: /setBudget.*failed/ })
    .click();
  await detailsOf(page).getByText("A budget cannot be negative.").waitFor();
  await picture(page, "progress");
});

test("knows an entity call and its failure, however long they are", async (t) => {
  await run("LongCall", "long-call", "Failed");
  const page = await visit(t, "instances/long-call");
  await stepsOf(page)
    .filter({ hasText: /Entity.*@stock@bergen xxx.*failed/ })
    .click();
  await detailsOf(page).getByText("RangeError: There is no operation").waitFor();
  await detailsOf(page).getByText("y".repeat(3000)).waitFor();
});

test("follows an instance that continues as new", async (t) => {
  await client.startNew("Forever", { instanceId: "monitor-eu", input: 1, version: "2.0" });
  const page = await visit(t, "instances/monitor-eu");
  await detailsOf(page).getByText("Hello round 1").waitFor();
  await client.raiseEvent("monitor-eu", "next", null);
  await detailsOf(page).getByText("Hello round 2").waitFor();
  assert.equal(await stepsOf(page).count(), 2);
});

test("draws only the visible part of a 10,000-step history", async (t) => {
  await client.waitForResult(await client.startNew("Count", { instanceId: "long", input: 10_000 }));
  const page = await visit(t, "instances/long");
  await page.getByText("10,002 steps").waitFor();
  assert.ok((await stepsOf(page).count()) <= 40);
  await page.getByRole("listbox").press("End");
  await page.keyboard.press("ArrowUp");
  await detailsOf(page).getByText("Hello 10000").waitFor();
  await picture(page, "long");
  await page.keyboard.press("Home");
  await page.getByRole("option", { name: "Start", selected: true }).waitFor();
  await page.getByLabel("Failures only").check();
  await page.getByText("0 of 10,002 steps").waitFor();
});

test("does not count the failed end of a rewound run among a call's attempts", async (t) => {
  await run("Flaky", "rewound", "Failed");
  await client.rewind("rewound");
  await app.reaches("rewound", "Completed");
  const page = await visit(t, "instances/rewound");
  await stepsOf(page).filter({ hasText: "FailOnceattempt 2retry of #2" }).click();
  assert.deepEqual(await detailsOf(page).locator(".attempts button").allTextContents(), [
    "1. Failed",
    "2. Completed",
  ]);
  assert.equal(await stepsOf(page).filter({ hasText: "retry of" }).count(), 1);
});
