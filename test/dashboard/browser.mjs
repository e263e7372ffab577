// Drives the dashboard in Chromium against the real engine. If PICTURES names a folder, pictures are saved there.
import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync } from "node:fs";
import path from "node:path";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import { serve } from "@hono/node-server";
import { chromium } from "playwright-core";
import { interceptStorage } from "#src/storage/intercept";
import { BASE_PATH, eventually, startManagedApp } from "../support/managed-app.mjs";
import { shop } from "./shop.mjs";

const DESKTOP = { width: 1360, height: 860 };
export const PHONE = { width: 375, height: 667 };

/** Starts the shop and a browser for one file of tests. */
export async function startDashboard(functions = {}, settings = {}) {
  const passThrough = (_request, perform) => perform();
  let interceptor = passThrough;
  const [browser, app] = await Promise.all([
    chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu", "--disable-quic"] }),
    startManagedApp({ ...shop, ...functions }, settings, (storage) =>
      interceptStorage(storage, (request, perform) => interceptor(request, perform)),
    ),
  ]);
  // A window costs more than most tests, so one stays open. Each test has a tab, with session storage of its own.
  const window = await browser.newContext({ viewport: DESKTOP, locale: "en-GB", timezoneId: "Europe/Oslo" });
  await window.newPage();
  const servers = [];
  after(async () => {
    await browser.close();
    for (const server of servers) server.close();
    await app.stop();
  });

  /** Gives the origin of another front for the same hub. */
  async function listen(setup) {
    const server = serve({
      fetch: app.newApi(setup),
      hostname: "127.0.0.1",
      port: 0,
      overrideGlobalObjects: false,
    });
    servers.push(server);
    await once(server, "listening");
    return `http://127.0.0.1:${server.address().port}`;
  }
  const local = await listen();

  /** The test fails on a script error, a breach of the content policy, or a request to another origin. */
  async function visit(t, address, { origin = local, viewport } = {}) {
    const page = await window.newPage();
    if (viewport) await page.setViewportSize(viewport);
    const faults = [];
    page.setDefaultTimeout(15_000);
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

  /** Passes the storage requests that `matches` picks through `fault`, until the result is called or the test ends. */
  function disturbStorage(t, matches, fault) {
    let release;
    const mended = new Promise((resolve) => (release = resolve));
    interceptor = (request, perform) => (matches(request) ? fault(perform, mended) : perform());
    function mend() {
      interceptor = passThrough;
      release();
    }
    t.after(mend);
    return mend;
  }

  /** Starts an instance, and waits until it has the status. */
  async function run(name, instanceId, status, options) {
    await app.client.startNew(name, { instanceId, ...options });
    await app.reaches(instanceId, status);
    // So that the next one is newer.
    await setTimeout(2);
  }

  return { app, client: app.client, listen, visit, disturbStorage, run };
}

function findChromium() {
  const onPath = process.env.PATH.split(path.delimiter).flatMap((folder) =>
    ["chromium", "chromium-browser", "google-chrome"].map((name) => path.join(folder, name)),
  );
  const found = process.env.CHROMIUM_PATH ?? onPath.find((file) => existsSync(file));
  assert.ok(found, "Install Chromium, or set CHROMIUM_PATH.");
  return found;
}

export async function picture(page, name) {
  if (!process.env.PICTURES) return;
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    await page.screenshot({
      path: path.join(process.env.PICTURES, `${name}-${colorScheme}.png`),
      fullPage: true,
    });
  }
}

export const goTo = (page, address) => page.evaluate((hash) => location.assign(hash), `#/${address}`);
export const showsStatus = (page, status) =>
  page.locator(".page-heading .badge", { hasText: status }).waitFor();
export const stepsOf = (page) => page.getByRole("listbox").getByRole("option");
export const detailsOf = (page) => page.getByRole("complementary");
export const formOf = (page) => page.getByRole("dialog");
export const cardOf = (page, name) => page.getByRole("region", { name });
export const noticesOf = (page) => page.getByRole("status", { name: "Notices" });
export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
export const listedIds = (page) =>
  page.locator('[aria-busy="false"] td.title > :first-child').allTextContents();
export const lists = (page, ids) => eventually(async () => assert.deepEqual(await listedIds(page), ids));

export async function fillIn(page, action, fields = {}) {
  await press(page, action);
  for (const [label, value] of Object.entries(fields)) await formOf(page).getByLabel(label).fill(value);
}

export async function act(page, action, fields = {}, confirm = action) {
  await fillIn(page, action, fields);
  await press(formOf(page), confirm);
}
