import type { ServiceUris, StorageService } from "../storage/azure/connection";
import { appSetting, type Environment, resolvedAppSetting } from "./app-settings";
import { ConfigurationError } from "./configuration-error";

const SERVICES: readonly StorageService[] = ["blob", "queue", "table"];
/** As in `shop.queue.core.windows.net`, `shop.z18.blob.storage.azure.net` and `shop.privatelink.table.core…`. */
const SERVICE_IN_HOST = /\.(blob|queue|table)\.(?:core|storage)\./;

/** The addresses that the settings `<prefix>__...` give. `serviceUri` counts where a service has no other. */
export function readServiceUris(prefix: string, env: Environment): ServiceUris {
  const uriOf = (service: StorageService): string | undefined =>
    ownUri(prefix, env, service) ?? singleServiceUri(prefix, env, service);
  const uris = { blob: uriOf("blob"), queue: uriOf("queue"), table: uriOf("table") };
  if (uris.blob ?? uris.queue ?? uris.table) return uris;
  if (appSetting(env, `${prefix}__connectionString`) !== undefined) {
    throw new ConfigurationError(`${prefix}__connectionString is not supported. Rename it to ${prefix}.`);
  }
  throw new ConfigurationError(
    `The ${prefix} settings name no storage account. Set ${prefix}__accountName, or ` +
      `${prefix}__blobServiceUri, ${prefix}__queueServiceUri and ${prefix}__tableServiceUri.`,
  );
}

/** The host's queue trigger would take a blob service's `serviceUri` for a queue's, and never see a wake. */
export function checkServesHub(prefix: string, env: Environment): void {
  const lacking = SERVICES.filter((service) => ownUri(prefix, env, service) === undefined);
  if (lacking.length <= 1 || httpsSetting(env, `${prefix}__serviceUri`) === undefined) return;
  throw new ConfigurationError(
    `${prefix}__serviceUri is the address of one service, and a task hub uses three. Set ` +
      `${prefix}__accountName, or ${lacking.map((service) => `${prefix}__${service}ServiceUri`).join(", ")}.`,
  );
}

function ownUri(prefix: string, env: Environment, service: StorageService): string | undefined {
  const accountName = resolvedAppSetting(env, `${prefix}__accountName`)?.toLowerCase();
  if (accountName !== undefined && !/^[a-z\d]{3,24}$/.test(accountName)) {
    throw new ConfigurationError(`${prefix}__accountName must be 3 to 24 letters and digits.`);
  }
  const uri = httpsSetting(env, `${prefix}__${service}ServiceUri`);
  return uri ?? (accountName && `https://${accountName}.${service}.core.windows.net`);
}

/** A custom domain does not say which service it is, so it stands for whichever is asked. */
function singleServiceUri(prefix: string, env: Environment, service: StorageService): string | undefined {
  const uri = httpsSetting(env, `${prefix}__serviceUri`);
  const named = uri && SERVICE_IN_HOST.exec(new URL(uri).hostname)?.[1];
  return (named ?? service) === service ? uri : undefined;
}

function httpsSetting(env: Environment, name: string): string | undefined {
  const uri = resolvedAppSetting(env, name);
  if (uri === undefined || (/^https:\/\//i.test(uri) && URL.canParse(uri))) return uri;
  throw new ConfigurationError(`${name} must be an https URL, as tokens are sent only over TLS.`);
}
