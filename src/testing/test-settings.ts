import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { readHostJson } from "../config/app-files";
import { appSetting, type Environment } from "../config/app-settings";
import { ConfigurationError } from "../config/configuration-error";
import { readDurableTaskKeys } from "../config/durable-task-keys";
import { findSection, mergeHostConfiguration } from "../config/host-configuration";
import { type ResolvedSettings, resolveSettings } from "../config/resolve-settings";
import { type DurableTaskKey, durableTaskSchema } from "../config/schema";

export interface TestSettingsOptions {
  /**
   * The folder whose host.json the hub follows, or false for none. By default it is the nearest at or above the
   * working directory, or else above the test's file.
   */
  appRoot?: string | URL | false;
  /** Laid over host.json's `extensions.durableTask`, key by key. Undefined or null restores a key's default. */
  settings?: Record<string, unknown>;
  /** In place of host.json's, such as `"00:05:00"`. */
  functionTimeout?: string;
}

/** Keys for a deployment's services and workers. A hub in memory has neither, so it does not take them from host.json. */
const DEPLOYMENT_KEYS = [
  /^notifications\./,
  /^storageProvider\.(?!connectionName$|fetchLargeMessagesAutomatically$)/,
  /^(useAppLease|appLeaseOptions\.|extendedSessionIdle)/,
  /^perdure\.(workerMode|keepWarm|leaseDuration|sessionMemoryMegabytes)$/,
];

const CALLER_OF_CREATE = /createTestHub\b.*\n\s*at (?:.*? \()?((?:file:|\/|[a-z]:[\\/]).*):\d+:\d+\)?$/im;

/**
 * The app's host.json under the test's own options. App settings are left out, so that a test gives the same result on
 * every machine. The warnings are about the options alone, since the app reports host.json's when it starts.
 */
export function resolveTestSettings(options: TestSettingsOptions): ResolvedSettings {
  const { appRoot, settings, functionTimeout } = options;
  const own = { functionTimeout, extensions: { durableTask: settings } };
  // Apart from host.json, so that a mistake is reported under the name that the test gave it.
  const { warnings } = resolveSettings({ hostJson: own, env: {}, cores: 1 });
  const folder = findAppFolder(appRoot);
  const hostJson = folder === undefined ? {} : readHostJson(folder);
  try {
    const env = {
      ...hubNameSettings(hostJson),
      ...durableTaskOverrides(settings ?? {}),
      AzureFunctionsJobHost__functionTimeout: functionTimeout,
    };
    return { ...resolveSettings({ hostJson, env, cores: 1 }), warnings };
  } catch (error) {
    if (folder === undefined || !(error instanceof ConfigurationError)) throw error;
    throw new ConfigurationError(`The test hub cannot follow ${join(folder, "host.json")}:`, error.message);
  }
}

/** The app settings that would override host.json as the test does. An empty one restores a key's default. */
function durableTaskOverrides(settings: object): Environment {
  const durableTask: unknown = JSON.parse(JSON.stringify(settings, (_, value: unknown) => value ?? ""));
  const root = mergeHostConfiguration({ extensions: { durableTask } }, {});
  const keys = readDurableTaskKeys(root);
  return Object.fromEntries(
    (Object.keys(durableTaskSchema.shape) as DurableTaskKey[]).map((key) => [
      `AzureFunctionsJobHost__extensions__durableTask__${key.replaceAll(".", "__")}`,
      findSection(root, keys.label(key))?.value ?? testDefault(key),
    ]),
  );
}

function testDefault(key: DurableTaskKey): string | undefined {
  // Replay at every step is what exposes code that is not deterministic.
  if (key === "extendedSessionsEnabled") return "false";
  return DEPLOYMENT_KEYS.some((pattern) => pattern.test(key)) ? "" : undefined;
}

/** A test seldom has the app setting that a name such as `%HUB%` refers to, and then any name will do. */
function hubNameSettings(hostJson: object): Environment {
  const root = mergeHostConfiguration(hostJson, {});
  const names = ["extensions.durableTask.hubName", "durableTask.hubName"]
    .flatMap((path) => [...(findSection(root, path)?.value ?? "").matchAll(/%([^%]+)%/g)])
    .map(([, name = ""]) => name);
  return Object.fromEntries(names.map((name) => [name, appSetting(process.env, name) ?? "TestHubName"]));
}

/** The folder whose host.json a test hub follows, if there is one. */
function findAppFolder(appRoot: string | URL | false | undefined): string | undefined {
  if (appRoot === false) return undefined;
  if (appRoot === undefined) return nearestApp(process.cwd()) ?? appOfTestFile();
  const folder = resolve(toPath(String(appRoot)));
  if (hasHostJson(folder)) return folder;
  throw new ConfigurationError(`appRoot must be the app's folder, but ${folder} has no host.json.`);
}

/** A repository of several apps runs their tests from its own root. */
function appOfTestFile(): string | undefined {
  const [, file] = CALLER_OF_CREATE.exec(new Error().stack ?? "") ?? [];
  return file === undefined ? undefined : nearestApp(dirname(toPath(file)));
}

function nearestApp(folder: string): string | undefined {
  if (hasHostJson(folder)) return folder;
  const parent = dirname(folder);
  return parent === folder ? undefined : nearestApp(parent);
}

function hasHostJson(folder: string): boolean {
  return existsSync(join(folder, "host.json"));
}

function toPath(place: string): string {
  return place.startsWith("file:") ? fileURLToPath(place) : place;
}
