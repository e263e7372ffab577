import type { DurableClient } from "../../api/client-types";
import { checkOptions } from "../../client/client-arguments";

// This file loads with the package, so it imports the engine only when called.

const STRING_OPTIONS = ["connectionString", "hubName", "managementUrl"];
const FOLDER_OPTIONS = ["appFolder", "hubName", "managementUrl"];

interface LinkOptions {
  /** Where the app serves its management API, for status links. The default is that of `perdure start`. */
  readonly managementUrl?: string;
}

/** Needs no files. */
export interface ConnectionStringOptions extends LinkOptions {
  readonly connectionString: string;
  readonly hubName: string;
}

/** Reads host.json, local.settings.json and the environment, as the app itself does. */
export interface AppFolderOptions extends LinkOptions {
  /** The default is the current folder. */
  readonly appFolder?: string;
  /** In place of the one in host.json. */
  readonly hubName?: string;
}

export type CreateClientOptions = ConnectionStringOptions | AppFolderOptions;

/**
 * A client for scripts and other servers. It runs no worker and needs no closing. Fails with `notFound`
 * unless the hub exists, so that a mistyped name does not swallow work.
 */
export async function createClient(options: CreateClientOptions = {}): Promise<DurableClient> {
  const { managementUrl = "http://127.0.0.1:7071/api/durabletask" } = options;
  const { joinHub, keyWarning }: typeof import("./join-hub") = require("./join-hub");
  checkOptions(options, "connectionString" in options ? STRING_OPTIONS : FOLDER_OPTIONS);
  const engine = await joinHub(options);
  const onLinks = await keyWarning(engine);
  return engine.durableClient({ baseUrl: managementUrl.replace(/\/$/, ""), onLinks });
}
