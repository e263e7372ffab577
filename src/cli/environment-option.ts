import { Option } from "commander";
import { parseText } from "./hub/parsers";

export interface EnvironmentOptions {
  readonly environment?: string;
}

export function environmentOption(): Option {
  return new Option(
    "-e, --environment <name>",
    "act on the app that azd deployed to this environment, and skip local.settings.json",
  ).argParser(parseText);
}

/** Puts the chosen app's settings in `process.env`. */
export async function useAppSettings(root: string, { environment }: EnvironmentOptions): Promise<void> {
  if (environment === undefined) (await import("../hosting/app-config.js")).useLocalSettings(root);
  else (await import("./azd-environment.js")).useAzdEnvironment(environment);
}
