import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "../support/managed-app.mjs";
import {
  act,
  cardOf,
  detailsOf,
  formOf,
  goTo,
  lists,
  PHONE,
  picture,
  press,
  showsStatus,
  startDashboard,
  stepsOf,
} from "./browser.mjs";
import { ORDER } from "./shop.mjs";

const { app, client, listen, visit, run } = await startDashboard();
await run("FulfilOrder", "order-10482", "Running", { input: ORDER, tags: { customer: "c-1207" } });

async function signIn(page, key) {
  await formOf(page).getByLabel("Key", { exact: true }).fill(key);
  await page.keyboard.press("Enter");
}

test("asks for the key until it is right, keeps it out of every address, and signs out", async (t) => {
  const key = " nøkkel 鍵 100% + ";
  const origin = await listen({ localDevelopment: false, key: async () => key });
  const page = await visit(t, "instances/order-10482", { origin });
  const urls = [];
  page.on("request", (request) => urls.push(request.url()));
  await signIn(page, "wrong");
  await page.getByText("That key was refused.").waitFor();
  await picture(page, "key");
  await signIn(page, key);
  await showsStatus(page, "Running");
  await page.reload();
  await showsStatus(page, "Running");
  assert.doesNotMatch([page.url(), ...urls].join(), /kkel/);
  await press(page, "Sign out");
  await page.getByRole("heading", { name: "Enter the hub's key" }).waitFor();
  assert.equal(await page.locator("main").textContent(), "");
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify(sessionStorage)), /kkel/);
});

test("takes a key that was pasted with spaces around it", async (t) => {
  const page = await visit(t, "instances/order-10482", { origin: await listen({ localDevelopment: false }) });
  await signIn(page, ` ${app.hub.format.secret} `);
  await showsStatus(page, "Running");
});

test("shows stored text as text, and long values in part", async (t) => {
  const markup = "<img src=x onerror=alert(1)> & <b>";
  await client.waitForResult(
    await client.startNew("Greet", {
      instanceId: markup,
      tags: { "<b>": "<img src=y>" },
      input: `${markup}${"x".repeat(50_000)}`,
    }),
  );
  const page = await visit(t, "instances");
  await page.getByRole("link", { name: markup, exact: true }).click();
  await page.getByRole("heading", { name: markup }).waitFor();
  await detailsOf(page).getByText(`Hello ${markup}`).waitFor();
  await detailsOf(page).getByText("The first 20,000 of 50,042 characters").waitFor();
  assert.equal(await page.locator("main img, main b").count(), 0);
  await client.purgeInstanceHistory(markup);
});

test("sends and shows numbers that a double cannot hold", async (t) => {
  const page = await visit(t, "instances");
  const Input = '{"account":9007199254740993,"rate":0.12345678901234567891,"far":1e999}';
  await act(page, "Start instance", { Orchestrator: "Echo", Input }, "Start");
  for (const place of [cardOf(page, "Input"), detailsOf(page)]) {
    await stepsOf(page).first().click();
    await eventually(async () =>
      assert.equal((await place.locator("pre").textContent()).replace(/\s/g, ""), Input),
    );
  }
});

test("opens and steers instances with odd ids", async (t) => {
  const page = await visit(t, "instances");
  for (const [id, shown = id] of [[" ", "“ ”"], [".", "“.”"], ["..", "“..”"], ["$"], ["100%"], ["a%20b+c"]]) {
    await goTo(page, "instances");
    await act(page, "Start instance", { Orchestrator: "Wait", "Instance id": id }, "Start");
    await page.getByRole("heading", { level: 1, name: shown, exact: true }).waitFor();
    await act(page, "Terminate");
    await app.reaches(id, "Terminated");
    await formOf(page).waitFor({ state: "detached" });
  }
  await goTo(page, "instances/100%");
  await page.getByRole("heading", { name: "100%" }).waitFor();
  await showsStatus(page, "Terminated");
  await goTo(page, "instances/a%2Fb");
  await page
    .getByRole("alert")
    .getByText(/must not contain/)
    .waitFor();
});

test("tells entities with odd keys apart", async (t) => {
  const keys = [
    ["", "“”"],
    [" ", "“ ”"],
    ["$", "$"],
    ["..", "“..”"],
    ["100%", "100%"],
  ];
  const call = app.newCaller();
  for (const [key] of keys) {
    const path = `entities/log/$?${key && `id=${encodeURIComponent(key)}`}`;
    await call("POST", `${path}&op=add`, { json: `<${key}>` });
    await eventually(async () => assert.equal((await call("GET", path)).status, 200));
  }
  const page = await visit(t, "entities?name=Log");
  for (const [key, shown] of keys) {
    await page.getByRole("link", { name: shown, exact: true }).click();
    await cardOf(page, "State").getByText(`"<${key}>"`).waitFor();
    await page.goBack();
  }
});

test("keeps the status, the waits and the hub's name in view on a phone", async (t) => {
  const page = await visit(t, "instances?name=FulfilOrder", { viewport: PHONE });
  async function assertInView(name, ...texts) {
    for (const text of ["Task hub Main", ...texts]) {
      const { x, y, width, height } = await page
        .getByText(text)
        .filter({ visible: true })
        .first()
        .boundingBox();
      assert.ok(x >= 0 && x + width <= PHONE.width && y + height <= PHONE.height, `${text} is out of view.`);
    }
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.width);
    await picture(page, `phone-${name}`);
  }
  await eventually(async () =>
    assert.match((await client.getStatus("order-10482")).waitingFor.join(), /Packed/),
  );
  await press(page, "Refresh");
  await assertInView("list", "Running", 'event "Packed"');
  await page.getByRole("link", { name: "order-10482" }).click();
  await stepsOf(page).first().waitFor();
  await assertInView("instance", "Running", 'event "Packed"');
  await goTo(page, "health");
  await assertInView("health", "All is well");
  await goTo(page, "entities");
  await assertInView("entities", "Locked only");
});

test("goes from the list to a step by keyboard alone", async (t) => {
  const page = await visit(t, "instances?name=FulfilOrder");
  await lists(page, ["order-10482"]);
  async function tabTo(locator) {
    for (let presses = 0; !(await locator.evaluate((element) => element.matches(":focus"))); presses++) {
      assert.ok(presses < 20, "Tab does not reach it.");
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

test("gives the focus back when a form closes", async (t) => {
  const page = await visit(t, "instances/order-10482");
  await page.getByRole("button", { name: "Suspend" }).press("Enter");
  await page.getByRole("dialog", { name: "Suspend order-10482" }).locator("input:focus").waitFor();
  await page.keyboard.press("Escape");
  await page.locator("main button:focus", { hasText: "Suspend" }).waitFor();
});
