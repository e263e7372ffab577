import { durableFunctions, type DurableKind } from "../../registration/registry";
import { schedulesFor } from "../../registration/schedules";
import { isEnabled } from "../app-config";
import type { HostFunction } from "../core/function-table";
import type { HostedApp } from "../hosted-app";
import type { Route } from "../http/router";
import { isManagement } from "../management-function";
import { keySettingsFor, keysFor } from "./keys";
import type { Timer } from "./timers";

export interface Served {
  readonly origin: string;
  readonly routes: readonly Route[];
  readonly timers: readonly Timer[];
  /** With what each has that only the Functions host can serve. */
  readonly needingHost: ReadonlyMap<HostFunction, readonly string[]>;
}

const DURABLE_HEADINGS: [DurableKind, string][] = [
  ["orchestration", "Orchestrations"],
  ["activity", "Activities"],
  ["entity", "Entities"],
];

/** What `perdure start` prints once it is ready. */
export function summarise(app: HostedApp, { origin, routes, timers, needingHost }: Served): string {
  const management = origin + app.management.path;
  const ownRoutes = routes.filter(({ target }) => !isManagement(target));
  const [orchestration] = app.durableNames("orchestration");
  const enabled = durableFunctions.filter(({ name }) => isEnabled(name, app.config));
  const key = app.site.localDevelopment ? "" : ' -H "x-functions-key: $(npx perdure key)"';

  const sections = [
    section(
      "HTTP functions",
      ownRoutes.map((route) => [route.target.name, describeRoute(app, route, origin)]),
    ),
    section(
      "Timers",
      timers.map(({ target, schedule }) => [target.name, schedule]),
    ),
    section(
      "Schedules",
      Array.from(
        schedulesFor(enabled).values(),
        ({ definition: { name, cron, timeZone, orchestration } }) => [
          name,
          `${cron} (${timeZone}) starts ${orchestration}`,
        ],
      ),
    ),
    ...DURABLE_HEADINGS.map(([kind, heading]) => listing(heading, app.durableNames(kind))),
    section(
      "Not running, as they need the Functions host (func start)",
      [...needingHost].map(([{ name }, needs]) => [name, `has ${needs.join(" and ")}`]),
    ),
    app.site.localDevelopment
      ? "Local development: no keys are checked."
      : "Keys are checked. The management API needs the hub's key, which perdure key prints.\n" +
        "To develop without keys, listen on loopback and set AZURE_FUNCTIONS_ENVIRONMENT=Development.",
    `Dashboard: ${management}/dashboard`,
    orchestration && `Try: curl -X POST${key} "${management}/orchestrators/${orchestration}?timeout=10"`,
    `Perdure is ready at ${origin}, on the task hub ${app.config.settings.hubName}.`,
  ];
  return `\n${sections.filter(Boolean).join("\n\n")}\n`;
}

function describeRoute(
  { site, config }: HostedApp,
  { methods, path, authLevel }: Route,
  origin: string,
): string {
  const address = `${methods.join(",") || "ANY"} ${origin}${path}`;
  if (site.localDevelopment || authLevel === "anonymous") return address;
  const [setting] = keySettingsFor(authLevel);
  const hasKey = keysFor(authLevel, config.env).length > 0;
  return `${address} (${hasKey ? "needs a key" : `refuses everyone until ${setting} is set`})`;
}

function section(heading: string, rows: readonly [name: string, detail: string][]): string {
  const width = Math.max(...rows.map(([name]) => name.length));
  const lines = rows.map(([name, detail]) => `  ${name.padEnd(width)}  ${detail}`);
  return rows.length > 0 ? [`${heading}:`, ...lines].join("\n") : "";
}

function listing(heading: string, names: readonly string[]): string {
  return names.length > 0 ? `${heading}:\n  ${names.join(", ")}` : "";
}
