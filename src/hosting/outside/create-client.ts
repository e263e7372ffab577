import type { CreateClientOptions, DurableClient } from "../../api/client";
import { checkOptions } from "../../client/client-arguments";

// This file loads with the package, so it imports the engine only when called.

const STRING_OPTIONS = ["connectionString", "hubName", "managementUrl"];
const FOLDER_OPTIONS = ["appFolder", "hubName", "managementUrl"];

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
