import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { HubClient } from "#src/client/hub-client";
import { readHostJson } from "#src/config/app-files";
import { resolveSettings } from "#src/config/resolve-settings";
import { openHub } from "#src/store/open-hub";
import { createAzureStorage } from "#src/storage/azure/azure-storage";
import { systemClock } from "#src/system/clock";
import { silentLogger } from "#src/system/logger";
import { systemRandom } from "#src/system/random";
import { WakeAnnouncer } from "#src/pump/announcer";
import { createApp, eventually, startApp } from "../support/app-process.mjs";

export const realSystem = { clock: systemClock, random: systemRandom, logger: silentLogger };

/** The folder of an app with the orchestration `steps`, and a client of its hub in this process. */
export async function createRealApp({ connection, connectionString }, { env: appSettings, ...options } = {}) {
  const root = createApp(["test/scale/apps/steps.cjs"], options);
  const env = { AzureWebJobsStorage: connectionString, RUN_LOG: join(root, "runs.log"), ...appSettings };
  writeFileSync(env.RUN_LOG, "");
  const { settings } = resolveSettings({ hostJson: readHostJson(root), env });
  const access = { settings, system: realSystem, storage: createAzureStorage(connection) };
  const hub = await openHub({ ...access, announcer: new WakeAnnouncer(access) });
  const client = new HubClient(hub);
  return {
    root,
    env,
    hub,
    startWorker: () => startApp(root, { connectionString, env }),
    start: (instanceId, steps) => client.start({ name: "steps", instanceId, input: JSON.stringify(steps) }),
    /** `{ key, pid, at }` for each time an activity has started. */
    runs: () => readFileSync(env.RUN_LOG, "utf8").split("\n").slice(0, -1).map(JSON.parse),
    /** Reads storage directly, since a client's status request may itself repair things. */
    reaches: (instanceId, status, timeoutMs = 60_000) =>
      eventually(async () => {
        await new Promise((resolve) => setTimeout(resolve, 100));
        const row = await hub.storage.table(hub.names.instancesTable).get(instanceId, "");
        return row?.columns.RuntimeStatus === status;
      }, timeoutMs),
  };
}
