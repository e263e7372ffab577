import { setTimeout as delay } from "node:timers/promises";
import { ConfigurationError } from "../../config/configuration-error";
import { hubCommand, type HubOptions, openEngine } from "../hub/hub-command";
import { EXIT, exit } from "../process-life";
import { print, printJson, remark, withProgress } from "../terminal";

interface KeyOptions extends HubOptions {
  readonly rotate?: boolean;
}

export const keyCommand = hubCommand("key")
  .description("print the key that opens the management API and the dashboard")
  .option("--rotate", "replace the key first, which also ends every link that has been given out")
  .action(async (options: KeyOptions) => {
    const key = await workingKey(options);
    await (options.json ? printJson({ key }) : print([key]));
    exit(EXIT.done);
  });

async function workingKey(options: KeyOptions): Promise<string> {
  const { KEY_LIFE_MS, readKeySource, rotateStoredKey } = await import("../../store/management-key.js");
  const engine = await openEngine(options);
  const hub = await engine.hub();
  const { keySetting } = engine;
  const source = await readKeySource(hub, keySetting);
  const setting = source === "stored" ? undefined : keySetting;
  const cause = `The app on the task hub ${hub.settings.hubName} takes its key from PERDURE_MANAGEMENT_KEY`;
  if (options.rotate && (source === "anotherSetting" || setting !== undefined))
    throw new ConfigurationError(`${cause}. To replace the key, change that app setting.`);
  if (source === "anotherSetting") {
    const here = keySetting === undefined ? "is not set" : "has another value";
    throw new ConfigurationError(`${cause}, which ${here} here. Read the key from the app's settings.`);
  }
  if (source === undefined) {
    const unknown = `No app on the task hub ${hub.settings.hubName} has recorded which key it uses, as apps do when they start.`;
    // An app that does not record that does not notice a new key either, and would go on accepting the old one.
    if (options.rotate) throw new ConfigurationError(`${unknown} Start the app on this release first.`);
    remark(`${unknown} This one works if PERDURE_MANAGEMENT_KEY is the same there as here.`);
  }
  if (setting !== keySetting) remark("PERDURE_MANAGEMENT_KEY is set here, but the app uses the stored key.");
  if (!options.rotate) return setting ?? hub.format.secret;

  const key = await rotateStoredKey(hub);
  await withProgress((report) => {
    report("Waiting until running apps have dropped the old key");
    return delay(KEY_LIFE_MS);
  });
  return key;
}
