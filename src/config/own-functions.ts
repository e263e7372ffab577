import { appSetting, type Environment } from "./app-settings";
import { findSection, type Section } from "./host-configuration";

export const PUMP_FUNCTION = "PerdurePump";
export const RESCUE_FUNCTION = "PerdureRescue";
export const SWEEP_FUNCTION = "PerdureSweep";
/** How often a hub is tidied. Each sweep may start an instance, and is needed only after rare faults. */
export const SWEEP_MINUTES = 15;

/** `listed` is host.json's `functions`. */
export function isFunctionEnabled(
  name: string,
  listed: readonly string[] | undefined,
  env: Environment,
): boolean {
  const isListed = listed?.some((other) => other.toLowerCase() === name.toLowerCase()) ?? true;
  const disabled =
    appSetting(env, `AzureWebJobs.${name}.Disabled`) ?? appSetting(env, `AzureWebJobs_${name}_Disabled`);
  return isListed && !/^(1|true)$/i.test(disabled ?? "");
}

export function hasCustomHandler(root: Section): boolean {
  return Boolean(findSection(root, "customHandler.description")?.children.size);
}

export function hasHandlerOption(root: Section, key: string): boolean {
  return findSection(root, `customHandler.${key}`)?.value?.toLowerCase() === "true";
}

/** Why the host might never invoke the pump or the sweep, if there is such a cause. */
export function pumpObstacle(
  root: Section,
  listed: readonly string[] | undefined,
  env: Environment,
): string | undefined {
  const disabled = [PUMP_FUNCTION, SWEEP_FUNCTION].find((name) => !isFunctionEnabled(name, listed, env));
  if (disabled) return `${disabled} is disabled or missing from host.json's functions`;
  if (!findSection(root, "extensionBundle.id")?.value) return "host.json has no extensionBundle";
  // A custom handler's triggers are fixed by its build, which sees neither the site's name nor its app settings.
  const hubName = findSection(root, "extensions.durableTask.hubName");
  return hasCustomHandler(root) && (!hubName?.value || hubName.overridden)
    ? "hubName does not come from host.json"
    : undefined;
}
