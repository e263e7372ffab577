import { appSetting, type Environment } from "./app-settings";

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
