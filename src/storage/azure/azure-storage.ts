import type { TokenCredential } from "@azure/identity";
import { systemClock } from "../../system/clock";
import { errorText, type Logger, silentLogger } from "../../system/logger";
import { systemRandom } from "../../system/random";
import { ByName } from "../by-name";
import { StorageError } from "../errors";
import { Gate } from "../gate";
import { paceStorage, type Pacing } from "../pace";
import type { Storage } from "../port";
import { AzureContainer } from "./azure-container";
import { AzureQueue } from "./azure-queue";
import { AzureTable } from "./azure-table";
import type { Connection, ConnectionByIdentity, StorageService } from "./connection";
import { type AccountAccess, parseConnectionString } from "./connection-string";
import { createCredential } from "./credential";
import { DEFAULT_TIMEOUTS, Endpoint, type Timeouts } from "./endpoint";

export interface AzureStorageOptions extends Pick<Pacing, "keepsLeases"> {
  readonly timeouts?: Timeouts;
  /** Hears of throttling. */
  readonly logger?: Logger;
}

/** By service and address, so that all hubs, clients and bindings of this thread count together. */
const gates = new Map<string, Gate>();

/** A storage account on Azure or Azurite. Nothing is loaded or contacted before the first request. */
export function createAzureStorage(connection: Connection, options: AzureStorageOptions = {}): Storage {
  const { timeouts, keepsLeases, logger = silentLogger } = options;
  const system = { clock: systemClock, random: systemRandom, logger };
  const endpoint = new ByName(endpointsOf(connection, timeouts)).get;
  const gateOf = (service: StorageService): Gate => {
    const key = `${service} ${endpoint(service).uri}`;
    const gate = gates.get(key) ?? new Gate(service, system);
    gates.set(key, gate);
    return gate;
  };
  const storage: Storage = {
    queue: new ByName((name) => new AzureQueue(name, endpoint("queue"))).get,
    table: new ByName((name) => new AzureTable(name, endpoint("table"))).get,
    container: new ByName((name) => new AzureContainer(name, endpoint("blob"))).get,
  };
  return paceStorage(storage, system, { keepsLeases, gateOf });
}

export function endpointsOf(
  connection: Connection,
  timeouts: Timeouts = DEFAULT_TIMEOUTS,
): (service: StorageService) => Endpoint {
  const { serviceUris, ...authorization }: AccountAccess =
    "connectionString" in connection
      ? parseConnectionString(connection)
      : { serviceUris: connection.serviceUris, credential: storageCredential(connection) };
  return (service) => {
    const uri = checkUri(connection, service, serviceUris[service]);
    return new Endpoint(service, uri, connection.settingName, authorization, timeouts);
  };
}

/** Tells a failure to get a token apart from a failure of the storage service. */
function storageCredential({ settingName, credential }: ConnectionByIdentity): TokenCredential {
  const source = createCredential(credential);
  return {
    getToken: (scopes, options) =>
      source.getToken(scopes, options).catch((error: unknown) => {
        throw new StorageError("forbidden", `Cannot get a token for ${settingName}: ${errorText(error)}`);
      }),
  };
}

function checkUri(connection: Connection, service: StorageService, uri: string | undefined): string {
  const byString = "connectionString" in connection;
  const setting = byString
    ? `${service.charAt(0).toUpperCase()}${service.slice(1)}Endpoint in ${connection.settingName}`
    : `${connection.settingName}__${service}ServiceUri`;
  if (uri === undefined) {
    throw new StorageError("invalid", `The ${service} service has no address. Set ${setting}.`);
  }
  const url = URL.canParse(uri) ? new URL(uri) : undefined;
  if (url?.protocol === "https:" || (url?.protocol === "http:" && byString)) {
    return url.origin + url.pathname.replace(/\/$/, "");
  }
  throw new StorageError("invalid", `${setting} must be an ${byString ? "http or https" : "https"} address.`);
}
