import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import { globSync } from "tinyglobby";
import { readHostJson, readMain } from "../../config/app-files";
import { appSetting } from "../../config/app-settings";
import { findSection, type Section } from "../../config/host-configuration";
import { SLOWEST_GOOD_WAKE_POLLING } from "../../config/host-queues";
import { hasHandlerOption, PUMP_FUNCTION, RESCUE_FUNCTION, SWEEP_FUNCTION } from "../../config/own-functions";
import { resolveSettings } from "../../config/resolve-settings";
import { formatTimeSpan } from "../../config/time-span";
import { type AppConfig, isEnabled } from "../../hosting/app-config";
import { type Finding, ok, problem, warning } from "./finding";

const HANDLER_FLAG = "EnableMcpCustomHandlerPreview";
const BUNDLE = '{ "id": "Microsoft.Azure.Functions.ExtensionBundle", "version": "[4.0.0, 5.0.0)" }';

export function checkHostJson(config: AppConfig): Finding[] {
  const faults = [...hostFaults(config), ...(config.host.hasCustomHandler ? handlerFaults(config) : [])];
  const way = config.host.hasCustomHandler ? "as a custom handler" : "in the Node worker";
  return faults.length > 0 ? faults : [ok("host.json", `The Functions host will run the app ${way}.`)];
}

/** Judges the settings as they will resolve on Flex Consumption, wherever this runs. */
export function* checkScaling(config: AppConfig): Generator<Finding> {
  const env = { ...config.env, WEBSITE_SKU: "FlexConsumption", AZURE_FUNCTIONS_ENVIRONMENT: "Production" };
  const { workerMode, hostQueues } = resolveSettings({ hostJson: readHostJson(config.root), env }).settings;
  if (workerMode === "resident") {
    yield warning(
      "scale to zero",
      "perdure.workerMode is resident, so on Flex Consumption nothing would wake the app for waiting work.",
      "Remove the setting, unless the app runs only where it is always on.",
    );
    return;
  }
  for (const name of [PUMP_FUNCTION, RESCUE_FUNCTION, SWEEP_FUNCTION].filter(
    (own) => !isEnabled(own, config),
  )) {
    yield warning(
      "scale to zero",
      `${name} is disabled, and the app needs it on Flex Consumption.`,
      `Add it to host.json's functions list, and remove the app setting AzureWebJobs.${name}.Disabled.`,
    );
  }
  const pace = `On Flex Consumption an idle app looks for work every ${formatTimeSpan(hostQueues.maxPollingIntervalMs)}.`;
  yield hostQueues.maxPollingIntervalMs > SLOWEST_GOOD_WAKE_POLLING
    ? warning("queue polling", pace, 'Set extensions.queues.maxPollingInterval to "00:00:02" in host.json.')
    : ok("queue polling", pace);
}

function* hostFaults({ root, host, hostConfiguration }: AppConfig): Generator<Finding> {
  if (readHostJson(root).version !== "2.0") {
    yield problem(
      "host.json",
      "The Functions host refuses a file without its version.",
      'Add "version": "2.0".',
    );
  }
  if (!findSection(hostConfiguration, "extensionBundle.id")?.value) {
    const message =
      "There is no extension bundle, so the Functions host lacks the queue trigger that wakes the app.";
    yield warning("host.json", message, `Add "extensionBundle": ${BUNDLE}.`);
  }
  if (!host.namesHub) {
    const message = "hubName is not set, so the hub has one name here and another in Azure.";
    const fix =
      "Set extensions.durableTask.hubName. For an app that is deployed, use the name its hub has now.";
    yield warning("host.json", message, fix);
  }
}

function* handlerFaults({ root, env, hostConfiguration }: AppConfig): Generator<Finding> {
  for (const argument of listedAt(hostConfiguration, "customHandler.description.arguments")) {
    if (!argument || !/^[^%]+\.[cm]?js$/.test(argument) || existsSync(resolve(root, argument))) continue;
    const fix = "Install and build the app, or correct customHandler.description.arguments.";
    yield problem("host.json", `The custom handler's file ${argument} does not exist.`, fix);
  }
  if (!hasHandlerOption(hostConfiguration, "enableProxyingHttpRequest")) {
    const message = "HTTP requests are not proxied, so chunked bodies are refused and nothing streams.";
    yield warning("host.json", message, "Set customHandler.enableProxyingHttpRequest to true.");
  }
  const isCustom = appSetting(env, "FUNCTIONS_WORKER_RUNTIME")?.toLowerCase() === "custom";
  const flags = appSetting(env, "AzureWebJobsFeatureFlags") ?? "";
  if (!isCustom && !flags.toLowerCase().includes(HANDLER_FLAG.toLowerCase())) {
    const message =
      "The host will load the app twice: as the handler, and in a Node worker to list its functions.";
    yield warning(
      "host.json",
      message,
      `Locally, set FUNCTIONS_WORKER_RUNTIME to custom. On Flex Consumption, add ${HANDLER_FLAG} to AzureWebJobsFeatureFlags.`,
    );
  }
}

/** The host restarts a custom handler only for what host.json tells it to watch. */
export function* checkReloading({ root, host, hostConfiguration }: AppConfig): Generator<Finding> {
  if (!host.hasCustomHandler) return;
  const files = globSync(readMain(root), { cwd: root, expandDirectories: false });
  // The host compares only the first part of a changed file's path, or else its name.
  const folders = ["node_modules", ...listedAt(hostConfiguration, "watchDirectories")];
  const watchFiles = listedAt(hostConfiguration, "watchFiles");
  const unwatched = files.filter(
    (file) => !folders.includes(file.split("/")[0]) && !watchFiles.includes(basename(file)),
  );
  const key = unwatched.some((file) => file.includes("/")) ? "watchDirectories" : "watchFiles";
  const names = [
    ...new Set([...listedAt(hostConfiguration, key), ...unwatched.map((file) => file.split("/")[0])]),
  ];
  if (unwatched.length > 0) {
    const message = "func start will not reload the app when its code changes.";
    yield warning("host.json", message, `Set "${key}": ${JSON.stringify(names)}.`);
  }
}

function listedAt(root: Section, path: string): (string | undefined)[] {
  return Array.from(findSection(root, path)?.children.values() ?? [], ({ value }) => value);
}
