import { existsSync } from "node:fs";
import { join } from "node:path";
import { type AppConfig, resolveAppConfig } from "../../hosting/app-config";
import { consoleFilterNotice } from "../../hosting/host-console";
import { errorText } from "../../system/logger";
import { type EnvironmentOptions, useAppSettings } from "../environment-option";
import { type Finding, findingsOf, ok, problem, warning } from "./finding";
import { checkDurableBindings, checkFunctions } from "./function-checks";
import { checkHostJson, checkReloading, checkScaling } from "./host-checks";
import { checkStorage } from "./storage-checks";

/** Runs every check on the app in `root`. It loads the app's files, but runs no function and writes nothing. */
export async function examine(
  root: string,
  report: (progress: string) => void,
  options: EnvironmentOptions,
): Promise<Finding[]> {
  if (!existsSync(join(root, "host.json"))) {
    const fix = "Run this in the app's folder, or create an app with perdure init.";
    return [problem("settings", `${root} has no host.json.`, fix)];
  }
  let config: AppConfig;
  try {
    await useAppSettings(root, options);
    config = resolveAppConfig(root);
  } catch (error) {
    return [problem("settings", errorText(error))];
  }
  const { settings, warnings, logLevels } = config;
  const findings = [
    ok("settings", `The task hub is ${settings.hubName}, on the connection ${settings.connectionName}.`),
    ...warnings.map((text) => warning("settings", text)),
  ];
  const filterNotice = consoleFilterNotice(logLevels);
  if (filterNotice) findings.push(warning("settings", filterNotice.text));

  const checks = {
    connection: checkStorage,
    "host.json": checkHostJson,
    reloading: checkReloading,
    "queue polling": checkScaling,
    functions: checkFunctions,
    "durable bindings": checkDurableBindings,
  };
  for (const [name, check] of Object.entries(checks)) {
    report(`Checking ${name}`);
    findings.push(...(await findingsOf(name, () => check(config))));
  }
  return findings;
}
