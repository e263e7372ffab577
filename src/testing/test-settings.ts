import { join } from "node:path";
import { readHostJson } from "../config/app-files";
import { appSetting, type Environment } from "../config/app-settings";
import { ConfigurationError } from "../config/configuration-error";
import { findSection, mergeHostConfiguration } from "../config/host-configuration";
import { type ResolvedSettings, resolveSettings } from "../config/resolve-settings";
import { durableTaskSchema } from "../config/schema";
import { findAppFolder } from "./app-folder";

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

const OVERRIDE = "AzureFunctionsJobHost";

/** Keys for a deployment's services and workers. A hub in memory has neither, so it does not take them from host.json. */
const DEPLOYMENT_KEYS = [
  /^notifications\./,
  /^storageProvider\.(?!connectionName$|fetchLargeMessagesAutomatically$)/,
  /^(useAppLease|appLeaseOptions\.|extendedSession)/,
  /^perdure\.(workerMode|leaseDuration|sessionMemoryMegabytes)$/,
];

/**
 * The app's host.json under the test's own options. App settings are left out, so that a test gives the same result on
 * every machine. The warnings are about the options alone, since the app reports host.json's when it starts.
 */
export function resolveTestSettings(options: TestSettingsOptions): ResolvedSettings {
  const { appRoot, settings, functionTimeout } = options;
  const own = { functionTimeout, extensions: { durableTask: settings } };
  const { warnings } = resolveSettings({ hostJson: own, env: {}, cores: 1 });
  const folder = findAppFolder(appRoot);
  const hostJson = folder === undefined ? {} : readHostJson(folder);
  try {
    const env = {
      ...testDefaults(hostJson),
      ...asOverrides(settings ?? {}, `${OVERRIDE}:extensions:durableTask`),
      [`${OVERRIDE}:functionTimeout`]: functionTimeout,
    };
    return { ...resolveSettings({ hostJson, env, cores: 1 }), warnings };
  } catch (error) {
    if (folder === undefined || !(error instanceof ConfigurationError)) throw error;
    throw new ConfigurationError(`The test hub cannot follow ${join(folder, "host.json")}:`, error.message);
  }
}

/** These override host.json in its older section, so that a test's own settings come first under any spelling. */
function testDefaults(hostJson: object): Environment {
  const leftOut = Object.keys(durableTaskSchema.shape).filter((key) =>
    DEPLOYMENT_KEYS.some((pattern) => pattern.test(key)),
  );
  const defaults = {
    ...Object.fromEntries(leftOut.map((key) => [key.replaceAll(".", ":"), undefined])),
    // Replay at every step is what exposes code that is not deterministic.
    extendedSessionsEnabled: false,
    hubName: hubNameOf(hostJson),
  };
  return asOverrides(defaults, `${OVERRIDE}:durableTask`);
}

/** A test seldom has the app setting that a name such as `%HUB%` refers to, and then any name will do. */
function hubNameOf(hostJson: object): string | undefined {
  const root = mergeHostConfiguration(hostJson, {});
  const section =
    findSection(root, "extensions.durableTask.hubName") ?? findSection(root, "durableTask.hubName");
  return section?.value?.replaceAll(
    /%([^%]+)%/g,
    (_, name: string) => appSetting(process.env, name) ?? "TestHubName",
  );
}

/** As the app settings that would override these keys. An empty one restores the default. */
function asOverrides(value: unknown, name: string): Environment {
  if (typeof value !== "object" || value === null) return { [name]: `${(value as string | null) ?? ""}` };
  const members = Object.entries(value).map(([key, member]) => asOverrides(member, `${name}:${key}`));
  return Object.assign({}, ...members);
}
