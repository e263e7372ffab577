import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { expandAppSettings } from "../../config/app-settings";
import { resolveConnection, triggerAccountWarning } from "../../config/connections";
import { PUMP_FUNCTION } from "../../config/own-functions";
import type { AppConfig } from "../../hosting/app-config";
import { type Binding, functionTable } from "../../hosting/core/function-table";
import { loadFunctions } from "../../hosting/core/load-functions";
import { definitionFiles, DURABLE_BINDING } from "../../hosting/core/v3-folders";
import { isCurrent, writtenBindings } from "../../hosting/handler/function-folders";
import { HostedApp } from "../../hosting/hosted-app";
import { hubNames } from "../../store/names";
import { counted } from "../terminal";
import { type Finding, findingsOf, ok, problem, warning } from "./finding";

const REBUILD = "Run perdure build. It rewrites and removes only the folders that it wrote.";

export async function checkFunctions(config: AppConfig): Promise<Finding[]> {
  const { root, host, logger } = config;
  await loadFunctions(root, logger);
  const app = new HostedApp(config, { withPump: true });
  const orchestrations = counted(app.durableNames("orchestration").length, "orchestration");
  return [
    ok("functions", `The app loads, with ${orchestrations}.`),
    ...(host.hasCustomHandler ? await findingsOf("function folders", () => checkFolders(root)) : []),
    ...(await findingsOf("wake trigger", () => checkWakeTrigger(config))),
  ];
}

export function checkDurableBindings({ root }: AppConfig): Finding[] {
  const check = "durable bindings";
  const leaks = definitionFiles(root).flatMap((file) => {
    const [, type] = DURABLE_BINDING.exec(readFileSync(join(root, file), "utf8")) ?? [];
    if (!type) return [];
    const message = `${file} has a binding of type ${type}, which makes the host load Microsoft's engine as well.`;
    return problem(check, message, "Register the function in code through Perdure, and delete the file.");
  });
  return leaks.length > 0
    ? leaks
    : [ok(check, "No function.json has one, so Microsoft's engine stays unloaded.")];
}

function checkFolders(root: string): Finding[] {
  const check = "function folders";
  const { hosted } = functionTable;
  const present = definitionFiles(root).map((file) => dirname(file));
  const stale = hosted.filter((target) => !isCurrent(root, target)).map(({ name }) => name);
  const faults = Object.entries({
    Missing: stale.filter((name) => !present.includes(name)),
    "Out of date": stale.filter((name) => present.includes(name)),
    "Without a function in the code": present.filter((folder) => !hosted.some(({ name }) => name === folder)),
  })
    .filter(([, names]) => names.length > 0)
    .map(([fault, names]) => problem(check, `${fault}: ${names.join(", ")}.`, REBUILD));
  return faults.length > 0 ? faults : [ok(check, `All ${hosted.length} are up to date.`)];
}

/** The host reads a queue that it cannot find as empty, so a mistake here is silent: the app never wakes. */
function* checkWakeTrigger(config: AppConfig): Generator<Finding> {
  const check = "wake trigger";
  const { settings, env } = config;
  const trigger = wakeTrigger(config);
  if (!trigger) return;
  const option = (name: string): string => expandAppSettings(env, PUMP_FUNCTION, String(trigger[name]));
  const { wakeQueue } = hubNames(settings);
  const own = resolveConnection(settings.connectionName, env);
  const watched = `${PUMP_FUNCTION} watches ${option("queueName")} on ${option("connection")}`;
  const { settingName: _, ...account } = resolveConnection(option("connection"), env);
  const isSameAccount = isDeepStrictEqual({ ...account, settingName: own.settingName }, own);
  const triggerWarning = triggerAccountWarning(settings.connectionName, env);

  if (option("queueName").toLowerCase() !== wakeQueue || !isSameAccount) {
    const fix = "Set hubName and connectionName in host.json, not in an override, and run perdure build.";
    yield problem(check, `${watched}, but the hub is woken through ${wakeQueue} on ${own.settingName}.`, fix);
  } else if (triggerWarning) {
    yield warning(check, triggerWarning);
  } else {
    yield ok(check, `${watched}.`);
  }
}

function wakeTrigger({ root, host }: AppConfig): Binding | undefined {
  return host.hasCustomHandler
    ? writtenBindings(root, PUMP_FUNCTION)?.[0]
    : functionTable.hosted.find(({ name }) => name === PUMP_FUNCTION)?.trigger;
}
