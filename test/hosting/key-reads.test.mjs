// A function's client signs links with the stored key, which is read beside the function's own work.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { resolveSettings } from "#src/config/resolve-settings";
import { Engine } from "#src/hosting/engine";
import { rotateStoredKey } from "#src/store/management-key";
import { systemClock } from "#src/system/clock";
import { silentLogger } from "#src/system/logger";
import { eventually, uniqueHubName } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";

const azurite = await startAzurite();
after(() => azurite.stop());

async function quietApp(t) {
  t.mock.timers.enable({ apis: ["setInterval"] });
  const env = { AzureWebJobsStorage: azurite.connectionString };
  const hostJson = { extensions: { durableTask: { hubName: uniqueHubName() } } };
  const engine = new Engine({
    settings: resolveSettings({ hostJson, env }).settings,
    env,
    logger: silentLogger,
  });
  const caller = { instanceId: "x", runId: "run" };
  const newClient = () => engine.durableClient({ baseUrl: "http://127.0.0.1", caller });
  const client = await newClient();
  const elapsed = systemClock.elapsed.bind(systemClock);
  const pass = (ms) => t.mock.method(systemClock, "elapsed", () => elapsed() + ms);
  const hub = await engine.hub();
  t.after(() => hub.index.flush());
  return { engine, hub, client, newClient, pass };
}

const linkOf = (client) => client.createHttpManagementPayload("x").statusQueryGetUri;

for (const seconds of [10, 3600]) {
  test(`a start goes ahead while a key that is ${seconds} s old cannot be read`, async (t) => {
    const { engine, newClient, pass } = await quietApp(t);
    t.mock.method(engine, "key", () => new Promise(() => {}));
    pass(seconds * 1000);
    assert.equal(await (await newClient()).startNew("order", { instanceId: "a" }), "a");
  });
}

test("an idle app takes up a rotated key by itself", async (t) => {
  const { hub, client, pass } = await quietApp(t);
  const old = linkOf(client);
  await rotateStoredKey(hub);
  pass(30_000);
  t.mock.timers.tick(30_000);
  await eventually(() => linkOf(client) !== old);
});

test("an app that was frozen reads the key before it signs", async (t) => {
  const { hub, client, newClient, pass } = await quietApp(t);
  const old = linkOf(client);
  await rotateStoredKey(hub);
  pass(3_600_000);
  assert.notEqual(linkOf(await newClient()), old);
});
