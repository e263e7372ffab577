// On the way to a client, a hub's format row is read once.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { resolveSettings } from "#src/config/resolve-settings";
import { Engine } from "#src/hosting/engine";
import { createClient } from "#src/hosting/outside/create-client";
import { AzureTable } from "#src/storage/azure/azure-table";
import { FORMAT_ROW } from "#src/store/format";
import { systemClock } from "#src/system/clock";
import { silentLogger } from "#src/system/logger";
import { uniqueHubName } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";

const azurite = await startAzurite();
after(() => azurite.stop());
const { connectionString } = azurite;

function engineOn(hubName, program) {
  const env = { AzureWebJobsStorage: connectionString };
  const { settings } = resolveSettings({ hostJson: { extensions: { durableTask: { hubName } } }, env });
  return new Engine({ settings, env, logger: silentLogger, program });
}

const waysToAClient = {
  "a script": (hubName) => createClient({ connectionString, hubName }),
  "the app": (hubName) => engineOn(hubName, {}).durableClient({ baseUrl: "http://127.0.0.1" }),
  "another app": (hubName) =>
    engineOn(uniqueHubName()).hubClient({ hubName, connectionName: "AzureWebJobsStorage" }),
};

for (const [who, getClient] of Object.entries(waysToAClient)) {
  test(`${who} reads a hub's format row once to get a client`, async (t) => {
    const hubName = uniqueHubName();
    await engineOn(hubName).hub();
    // On a slow machine the key, which is in the same row, would come due for another read.
    const elapsed = systemClock.elapsed();
    t.mock.method(systemClock, "elapsed", () => elapsed);
    const get = t.mock.method(AzureTable.prototype, "get");
    await getClient(hubName);
    assert.equal(get.mock.calls.filter((call) => call.arguments[1] === FORMAT_ROW.rowKey).length, 1);
  });
}
