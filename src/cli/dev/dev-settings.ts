import { applyLocalSettings, readHostJson, readLocalSettings } from "../../config/app-files";
import { resolveSettings } from "../../config/resolve-settings";
import type { Settings } from "../../config/settings";

const OVERRIDE = "AzureFunctionsJobHost__extensions__durableTask__";

/** These take the place of host.json's. An app setting of the same name takes theirs. */
const QUICK_RESTARTS = {
  [`${OVERRIDE}perdure__shutdownTimeout`]: "00:00:00.25",
  // How long work waits after a process was killed, or crashed.
  [`${OVERRIDE}storageProvider__controlQueueVisibilityTimeout`]: "00:00:05",
  [`${OVERRIDE}storageProvider__workItemQueueVisibilityTimeout`]: "00:00:05",
};

/** Adds to `env` what the app is to run with, and gives the settings that follow. It logs nothing. */
export function applyDevSettings(root: string, env: NodeJS.ProcessEnv): Settings {
  applyLocalSettings(env, readLocalSettings(root));
  applyLocalSettings(env, QUICK_RESTARTS);
  return resolveSettings({ hostJson: readHostJson(root), env }).settings;
}
