import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { ConfigurationError } from "../config/configuration-error";

const CALLER_OF_CREATE = /createTestHub\b.*\n\s*at (?:.*? \()?((?:file:|\/|[a-z]:[\\/]).*):\d+:\d+\)?$/im;

/** The folder whose host.json a test hub follows, if there is one. */
export function findAppFolder(appRoot: string | URL | false | undefined): string | undefined {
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
