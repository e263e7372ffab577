import { appSetting, type Environment } from "./app-settings";
import type { Settings } from "./settings";
import { MINUTE, SECOND } from "./time-span";

/** `other` covers Dedicated, containers and laptops: wherever no trigger decides how many processes run. */
export type Plan = "flexConsumption" | "consumption" | "premium" | "other";

export function detectPlan(env: Environment): Plan {
  const sku = appSetting(env, "WEBSITE_SKU")?.toLowerCase();
  if (sku === "flexconsumption") return "flexConsumption";
  // "Premium", "PremiumV2" and "PremiumV3" are Dedicated plans.
  if (sku === "elasticpremium" || sku === "elasticisolated") return "premium";
  // CONTAINER_NAME alone is too common: mistaking a plain container for Consumption would leave it with no worker.
  const inPlatformContainer =
    appSetting(env, "CONTAINER_NAME") &&
    appSetting(env, "WEBSITE_SITE_NAME") &&
    !appSetting(env, "WEBSITE_INSTANCE_ID");
  return sku === "dynamic" || inPlatformContainer ? "consumption" : "other";
}

export interface PlanDefaults {
  readonly activities: number;
  readonly orchestrators: number;
  readonly entities: number;
  readonly entityBatchSize: number;
  readonly bufferThreshold: number;
  readonly pollingIntervalMs: number;
  readonly functionTimeoutMs: number;
  readonly workerMode: Settings["workerMode"];
  readonly keepWarmMs: number;
}

export function planDefaults(plan: Plan, cores: number): PlanDefaults {
  const small = plan === "consumption";
  return {
    activities: small ? 10 : 10 * cores,
    orchestrators: small ? 5 : 10 * cores,
    entities: small ? 10 : 10 * cores,
    entityBatchSize: small ? 50 : 5000,
    bufferThreshold: small ? 128 : 256,
    pollingIntervalMs: plan === "flexConsumption" ? SECOND : 30 * SECOND,
    functionTimeoutMs: small ? 5 * MINUTE : 30 * MINUTE,
    workerMode: plan === "other" ? "resident" : "onDemand",
    // Consumption keeps an idle instance for minutes, and free of charge.
    keepWarmMs: small ? 0 : 30 * SECOND,
  };
}
