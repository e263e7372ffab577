import { applyLocalSettings, readHostJson, readLocalSettings, readPackage } from "../config/app-files";
import { appSetting, type Environment } from "../config/app-settings";
import { type LogLevels, readLogLevels } from "../config/log-levels";
import { isFunctionEnabled } from "../config/own-functions";
import { type ResolvedSettings, resolveSettings } from "../config/resolve-settings";
import { type Logger, silentLogger } from "../system/logger";
import { type ConsoleOptions, createConsoleLogger } from "./console-logger";

/** An app's folder and what is configured there. */
export interface AppConfig extends ResolvedSettings {
  readonly root: string;
  readonly env: Environment;
  readonly logLevels: LogLevels;
  readonly logger: Logger;
}

/** Logs nothing, and gives a logger that does not either. */
export function resolveAppConfig(root: string): AppConfig {
  const { env } = process;
  const resolved = resolveSettings({ hostJson: readHostJson(root), env });
  const { levels, warnings: logWarnings } = readLogLevels(resolved.hostConfiguration);
  const warnings = [...resolved.warnings, ...logWarnings];
  return { ...resolved, root, env, warnings, logLevels: levels, logger: silentLogger };
}

/** Logs each warning about the settings. */
export function readAppConfig(root: string, options?: ConsoleOptions): AppConfig {
  const config = resolveAppConfig(root);
  const logger = createConsoleLogger(config.logLevels, options);
  for (const warning of config.warnings) logger.warn(warning);
  return { ...config, logger };
}

/** For commands that run without the Functions host, which would otherwise have done this. */
export function useLocalSettings(root: string): void {
  applyLocalSettings(process.env, readLocalSettings(root));
}

/** What tells this app from another that has the same hub by accident. Undefined if it chose its hub or its name. */
export function unnamedHubApp({ root, env, host }: AppConfig): string | undefined {
  if (host.namesHub || appSetting(env, "DTFX_APP_NAME") !== undefined) return undefined;
  const name = appSetting(env, "WEBSITE_SITE_NAME") ?? readPackage(root).name;
  return typeof name === "string" ? name : "";
}

export function isEnabled(functionName: string, { host, env }: AppConfig): boolean {
  return isFunctionEnabled(functionName, host.functions, env);
}
