import { compareVersions } from "../../api/versions";
import type { Settings } from "../../config/settings";
import type { Failure } from "../../model/history";

/** Whether a worker whose `defaultVersion` is `workerVersion` may run an instance of `version`. */
export function acceptsVersion(
  strategy: Settings["versionMatchStrategy"],
  workerVersion: string | undefined,
  version: string | undefined,
): boolean {
  switch (strategy) {
    case "None":
      return true;
    case "Strict":
      return (version ?? "") === (workerVersion ?? "");
    case "CurrentOrOlder":
      return compareVersions(version, workerVersion) <= 0;
  }
}

/** What this worker does with an instance of `version`. */
export function versionVerdict(
  settings: Settings,
  version: string | undefined,
): "Accept" | "Reject" | "Fail" {
  const accepted = acceptsVersion(settings.versionMatchStrategy, settings.defaultVersion, version);
  return accepted ? "Accept" : settings.versionFailureStrategy;
}

/** Why this worker does not run an instance of `version`. Undefined if it does. */
export function versionMismatch(settings: Settings, version: string | undefined): Failure | undefined {
  if (versionVerdict(settings, version) === "Accept") return undefined;
  const errorMessage =
    `The instance has version '${version ?? ""}', which a worker of version ` +
    `'${settings.defaultVersion ?? ""}' does not run under ${settings.versionMatchStrategy}.`;
  return { errorType: "VersionMismatch", errorMessage, isNonRetriable: true };
}
