import { join } from "node:path";
import { applyLocalSettings, readHostJson, readLocalSettings } from "../config/app-files";
import { appSetting, type Environment } from "../config/app-settings";
import { mergeHostConfiguration, type Section } from "../config/host-configuration";
import { readLogLevels, SEVERITY } from "../config/log-levels";
import { isFunctionEnabled } from "../config/own-functions";
import { type HostFacts, resolveSettings } from "../config/resolve-settings";
import type { Settings } from "../config/settings";
import { DURABLE_LOG, type Logger } from "../system/logger";
import { type ConsoleOptions, createConsoleLogger } from "./console-logger";
import { readPackage } from "./core/package-file";

/** An app's folder and what is configured there. */
export interface AppConfig {
  readonly root: string;
  readonly env: Environment;
  readonly settings: Settings;
  readonly host: HostFacts;
  /** All of host.json, after overrides. */
  readonly hostConfiguration: Section;
  readonly logger: Logger;
}

/** Logs each warning about the settings. */
export function readAppConfig(root: string, options?: ConsoleOptions): AppConfig {
  const { env } = process;
  const hostJson = readHostJson(root);
  const { settings, host, warnings } = resolveSettings({ hostJson, env });
  const hostConfiguration = mergeHostConfiguration(hostJson, env);
  const logging = readLogLevels(hostConfiguration);
  const logger = createConsoleLogger(logging.levels, options);
  for (const warning of [...warnings, ...logging.warnings]) logger.warn(warning);
  return { root, env, settings, host, hostConfiguration, logger };
}

/** Whether the log shows each activity, timer and event. */
export function logsSteps({ hostConfiguration }: AppConfig): boolean {
  return readLogLevels(hostConfiguration).levels.lowestIn(DURABLE_LOG.category) <= SEVERITY.debug;
}

/** For commands that run without the Functions host, which would otherwise have done this. */
export function useLocalSettings(root: string): void {
  applyLocalSettings(process.env, readLocalSettings(root));
}

/** What tells this app from another that has the same hub by accident. Undefined if it chose its hub or its name. */
export function unnamedHubApp({ root, env, host }: AppConfig): string | undefined {
  if (host.namesHub || appSetting(env, "DTFX_APP_NAME") !== undefined) return undefined;
  const name = appSetting(env, "WEBSITE_SITE_NAME") ?? readPackage(join(root, "package.json")).name;
  return typeof name === "string" ? name : "";
}

export function isEnabled(functionName: string, { host, env }: AppConfig): boolean {
  return isFunctionEnabled(functionName, host.functions, env);
}
