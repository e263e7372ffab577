import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import JSON5 from "json5";
import { errorText } from "../system/logger";
import { appSetting } from "./app-settings";
import { ConfigurationError } from "./configuration-error";

const LARGEST_FILE_BYTES = 1024 * 1024;

type JsonObject = Readonly<Record<string, unknown>>;

/** The parsed host.json of the app in `folder`. Like the Functions host, it takes a missing file as empty. */
export function readHostJson(folder: string): JsonObject {
  return readJsonObject(join(folder, "host.json"));
}

interface Manifest {
  readonly name?: unknown;
  readonly main?: unknown;
  readonly perdure?: { readonly main?: unknown } | null;
}

export function readPackage(folder: string): Manifest {
  const path = join(folder, "package.json");
  try {
    return { ...JSON5.parse<object>(readFileSync(path, "utf8")) };
  } catch (error) {
    throw new Error(`Could not read ${path}: ${errorText(error)}`);
  }
}

/** The glob of the function files. `perdure.main` is for a package that is a library as well, whose `main` is taken. */
export function readMain(folder: string): string {
  const manifest = readPackage(folder);
  const main = manifest.perdure?.main ?? manifest.main;
  if (typeof main === "string" && main !== "") return main;
  const path = join(folder, "package.json");
  throw new Error(`${path} needs a "main" naming the function files, such as "dist/functions/*.js".`);
}

/** The app settings in local.settings.json, named as `func start` would put them in the environment. */
export function readLocalSettings(folder: string): Record<string, string> {
  const path = join(folder, "local.settings.json");
  const file = readJsonObject(path);
  if (String(member(file, "IsEncrypted")).toLowerCase() === "true") {
    throw new ConfigurationError(`${path} is encrypted. Run "func settings decrypt" first.`);
  }
  const values = entriesOf(file, "Values", path);
  const connectionStrings = entriesOf(file, "ConnectionStrings", path).map(
    ([name, value]) =>
      [`ConnectionStrings:${name}`, isObject(value) ? member(value, "ConnectionString") : value] as const,
  );
  return Object.fromEntries(
    [...values, ...connectionStrings]
      .filter(([, value]) => value !== null)
      .map(([name, value]) => [name, settingText(value, `${name} in ${path}`)]),
  );
}

export interface LocalCors {
  readonly origins: readonly string[];
  readonly credentials: boolean;
}

/** `Host.CORS` and `Host.CORSCredentials` of local.settings.json. */
export function readLocalCors(folder: string): LocalCors {
  const path = join(folder, "local.settings.json");
  const host = Object.fromEntries(entriesOf(readJsonObject(path), "Host", path));
  const origins = member(host, "CORS") ?? "";
  if (typeof origins !== "string") {
    throw new ConfigurationError(
      `Host.CORS in ${path} must be text: "*", or origins with commas between them.`,
    );
  }
  return {
    origins: origins.split(/[\s,]+/).filter(Boolean),
    credentials: String(member(host, "CORSCredentials")).toLowerCase() === "true",
  };
}

/** Adds to `env` each local setting that it does not already have, under any spelling. */
export function applyLocalSettings(
  env: Record<string, string | undefined>,
  localSettings: Readonly<Record<string, string>>,
): void {
  const inherited = { ...env };
  for (const [name, value] of Object.entries(localSettings)) {
    env[name] = appSetting(inherited, name) ?? value;
  }
}

/** The host's parser allows comments, trailing commas, single quotes, bare keys and a BOM, as JSON5 does. */
function readJsonObject(path: string): JsonObject {
  const text = readText(path);
  if (text === undefined) return {};
  if (text.trim() === "") throw new ConfigurationError(`${path} is empty. It must hold a JSON object.`);
  let json: unknown;
  try {
    json = JSON5.parse(text);
  } catch (error) {
    throw new ConfigurationError(`${path} is not valid JSON: ${errorText(error).replace("JSON5: ", "")}.`);
  }
  if (!isObject(json)) throw new ConfigurationError(`${path} must hold a JSON object.`);
  return json;
}

function readText(path: string): string | undefined {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return undefined;
  if (!stats.isFile() || stats.size > LARGEST_FILE_BYTES) {
    throw new ConfigurationError(`${path} must be a file of at most 1 MiB.`);
  }
  const bytes = readFileSync(path);
  if (!isUtf8(bytes) || bytes.includes(0))
    throw new ConfigurationError(`${path} is not UTF-8 text. Save it as UTF-8.`);
  return bytes.toString();
}

function entriesOf(file: JsonObject, name: string, path: string): [string, unknown][] {
  const section = member(file, name) ?? {};
  if (!isObject(section)) throw new ConfigurationError(`${name} in ${path} must be an object.`);
  return Object.entries(section);
}

function settingText(value: unknown, label: string): string {
  if (typeof value === "string") return value;
  if (typeof value === "boolean") return String(value);
  if (typeof value !== "number") {
    throw new ConfigurationError(`${label} must be text. Write a nested setting as "Outer__Inner": "value".`);
  }
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return String(value);
  throw new ConfigurationError(`${label} has too many digits for a number. Put it in quotes.`);
}

function member(object: JsonObject, name: string): unknown {
  return Object.entries(object).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
