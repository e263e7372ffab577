import { appSetting, type Environment } from "../../config/app-settings";
import { isSameSecret } from "../../system/secrets";
import type { AuthLevel } from "../http/router";

const FUNCTION_KEY = "PERDURE_FUNCTION_KEY";
const ADMIN_KEY = "PERDURE_ADMIN_KEY";

/** The app settings that stand in for the Functions host's keys, and open a function of this level. */
export function keySettingsFor(level: AuthLevel): string[] {
  return level === "function" ? [FUNCTION_KEY, ADMIN_KEY] : [ADMIN_KEY];
}

export function keysFor(level: AuthLevel, env: Environment): string[] {
  return keySettingsFor(level).flatMap((name) => appSetting(env, name) ?? []);
}

export function presentsKey(request: Request, keys: readonly string[]): boolean {
  const presented = request.headers.get("x-functions-key") ?? new URL(request.url).searchParams.get("code");
  return presented !== null && keys.some((key) => isSameSecret(presented, key));
}
