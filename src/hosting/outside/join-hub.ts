import type { CreateClientOptions } from "../../api/client";
import { RequestError } from "../../api/request-error";
import { applyLocalSettings, readHostJson, readLocalSettings } from "../../config/app-files";
import { appSetting, type Environment, foldName } from "../../config/app-settings";
import { ConfigurationError } from "../../config/configuration-error";
import { LogLevels, SEVERITY } from "../../config/log-levels";
import { resolveSettings, type SettingsSources } from "../../config/resolve-settings";
import { readKeySource } from "../../store/management-key";
import { findHub, forClient } from "../../store/open-hub";
import { createConsoleLogger } from "../console-logger";
import { Engine } from "../engine";
import { reachHub, unknownHubMessage } from "../reach-hub";

const HUB_NAME_SETTING = "AzureFunctionsJobHost__extensions__durableTask__hubName";
const TOPIC_SETTING =
  "AzureFunctionsJobHost__extensions__durableTask__notifications__eventGrid__topicEndpoint";

/** An engine that is only a client, on a hub that a worker has created. It leaves `process.env` alone. */
export async function joinHub(
  options: CreateClientOptions,
  { hostJson, env }: SettingsSources = "connectionString" in options
    ? fromString(options.connectionString, options.hubName)
    : fromFolder(options.appFolder),
): Promise<Engine> {
  // A client publishes nothing, so it need not have the topic's key.
  const quiet = { ...withHubName(env, options.hubName), [TOPIC_SETTING]: "" };
  const { settings } = resolveSettings({ hostJson, env: quiet });
  // Warnings go to stderr, so a script's own output stays clean.
  const logger = createConsoleLogger(new LogLevels([{ pattern: "", lowest: SEVERITY.warn }]));
  const setup = { settings: { ...settings, lacksHostJson: "connectionString" in options }, env, logger };
  const existing = await forClient(await findHub(reachHub(setup)));
  if (!existing) throw new RequestError("notFound", unknownHubMessage(settings));
  return new Engine(setup, existing);
}

/** If the app has another key than this client, gives a function that says so once. */
export async function keyWarning(engine: Engine): Promise<(() => void) | undefined> {
  const hub = await engine.hub();
  const source = await readKeySource(hub, engine.keySetting);
  if (source === undefined || source === (engine.keySetting === undefined ? "stored" : "thisSetting"))
    return undefined;
  let hasWarned = false;
  return () => {
    if (!hasWarned)
      hub.system.logger.warn(
        "The app will refuse these links: PERDURE_MANAGEMENT_KEY is not the same there as here.",
      );
    hasWarned = true;
  };
}

function fromString(connectionString: string, hubName: string): SettingsSources {
  // An unset variable must not lead to some other hub.
  if (!connectionString || !hubName) {
    throw new ConfigurationError("connectionString and hubName must both have a value.");
  }
  const PERDURE_MANAGEMENT_KEY = appSetting(process.env, "PERDURE_MANAGEMENT_KEY");
  return { hostJson: {}, env: { AzureWebJobsStorage: connectionString, PERDURE_MANAGEMENT_KEY } };
}

function fromFolder(appFolder = process.cwd()): SettingsSources {
  const env = { ...process.env };
  applyLocalSettings(env, readLocalSettings(appFolder));
  return { hostJson: readHostJson(appFolder), env };
}

function withHubName(env: Environment, hubName: string | undefined): Environment {
  if (hubName === undefined) return env;
  if (hubName === "") throw new ConfigurationError("The hub's name is empty.");
  const others = Object.entries(env).filter(([name]) => foldName(name) !== foldName(HUB_NAME_SETTING));
  return { ...Object.fromEntries(others), [HUB_NAME_SETTING]: hubName };
}
