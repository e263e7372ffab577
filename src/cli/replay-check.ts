import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { RequestError } from "../api/request-error";
import { type AppConfig, isEnabled, readAppConfig } from "../hosting/app-config";
import { createAzureBindings } from "../hosting/bindings/azure-bindings";
import { functionTable } from "../hosting/core/function-table";
import { loadFunctions } from "../hosting/core/load-functions";
import { createProgram } from "../hosting/program/create-program";
import { checkStrandsNoHub, reachHub } from "../hosting/reach-hub";
import { findHub } from "../store/open-hub";
import { silentLogger } from "../system/logger";
import { checkHub, type HubReport, type ReplayReport } from "../takeover/check/check-hub";
import { checkSavedHistory } from "../takeover/check/saved-history";
import type { Program } from "../worker/program";
import { type EnvironmentOptions, useAppSettings } from "./environment-option";
import { EXIT, exit } from "./process-life";
import { print, printJson, withProgress } from "./terminal";

// What `perdure replay` and `perdure takeover --check` share.

const LARGEST_FILE_BYTES = 256 * 1024 * 1024;

export async function checkOwnHub(options: EnvironmentOptions, instanceId?: string): Promise<HubReport> {
  const app = await loadApp(options);
  const hub = await findHub(reachHub(app));
  await checkStrandsNoHub(app, hub);
  return withProgress((report) =>
    checkHub(hub, app.program, {
      instanceId,
      onProgress: (checked) => report(`${checked} checked so far`),
    }),
  );
}

export async function checkFile(options: EnvironmentOptions, path: string): Promise<ReplayReport> {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new RequestError("invalid", `There is no file ${path}.`);
  if (stats.size > LARGEST_FILE_BYTES)
    throw new RequestError("invalid", `${path} is larger than the limit of 256 MiB.`);
  const bytes = readFileSync(path);
  if (!isUtf8(bytes)) throw new RequestError("invalid", `${path} is not UTF-8 text. Save it as UTF-8.`);
  return checkSavedHistory(await loadApp(options), new TextDecoder().decode(bytes));
}

export async function finishWith(
  report: ReplayReport,
  { json, notes = [] }: { json?: boolean; notes?: readonly string[] },
): Promise<void> {
  const { checked, problems } = report;
  const lines = [
    ...problems.flatMap(({ instanceId, name, errorType, errorMessage }) => [
      `${instanceId} (${name})`,
      `  ${errorType}: ${errorMessage}`,
    ]),
    `${checked} checked: ${problems.length === 0 ? "all would" : `${problems.length} would not`} continue.`,
    ...notes,
  ];
  await (json ? printJson(report) : print(lines));
  exit(problems.length === 0 ? EXIT.done : EXIT.instanceFailed);
}

async function loadApp(options: EnvironmentOptions): Promise<AppConfig & { readonly program: Program }> {
  const root = process.cwd();
  // What the app's own code prints must not end up in the report.
  globalThis.console = new console.Console(process.stderr);
  await useAppSettings(root, options);
  const config = readAppConfig(root);
  // A .env file that the app loads must not lead the check away from the environment that was named.
  const env = options.environment === undefined ? config.env : { ...config.env };
  await loadFunctions(root, config.logger);
  const services = {
    logger: silentLogger,
    storageBindings: createAzureBindings(config),
    client: () => Promise.reject(new Error("A replay runs no activities.")),
  };
  const functions = functionTable.durable.filter(({ name }) => isEnabled(name, config));
  return { ...config, env, program: createProgram(functions, services) };
}
