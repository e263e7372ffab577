import type { TokenCredential } from "@azure/identity";
import { StorageError } from "../errors";
import type { ConnectionByString, ServiceUris, StorageService } from "./connection";

interface SharedKey {
  readonly accountName: string;
  readonly accountKey: string;
}

/** One of these signs requests. */
export interface Authorization {
  readonly sharedKey?: SharedKey;
  /** The query string of a shared access signature. */
  readonly signature?: string;
  readonly credential?: TokenCredential;
}

export type AccountAccess = Authorization & { readonly serviceUris: ServiceUris };

/** Published by Microsoft, and the same in every emulator. */
const EMULATOR_KEY: SharedKey = {
  accountName: "devstoreaccount1",
  accountKey: "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==",
};
const EMULATOR_PORTS = { blob: 10_000, queue: 10_001, table: 10_002 };

/** The three SDKs disagree on letter case and on defaults, so they are handed the parts instead. */
export function parseConnectionString(connection: ConnectionByString): AccountAccess {
  const parts = new Map<string, string>();
  for (const part of connection.connectionString.split(";")) {
    const [name = "", ...value] = part.split("=");
    parts.set(name.trim().toLowerCase(), value.join("=").trim());
  }
  const read = (name: string): string | undefined => parts.get(name.toLowerCase()) || undefined;

  if (read("UseDevelopmentStorage")?.toLowerCase() === "true") {
    const host = (read("DevelopmentStorageProxyUri") ?? "http://127.0.0.1").replace(/(?::\d+)?\/?$/, "");
    return {
      serviceUris: forEachService(
        (service) => `${host}:${EMULATOR_PORTS[service]}/${EMULATOR_KEY.accountName}`,
      ),
      sharedKey: EMULATOR_KEY,
    };
  }

  const accountName = read("AccountName");
  const accountKey = read("AccountKey");
  const signature = read("SharedAccessSignature")?.replace(/^\?/, "");
  const protocol = read("DefaultEndpointsProtocol") ?? "https";
  const suffix = read("EndpointSuffix") ?? "core.windows.net";
  const serviceUris = forEachService(
    (service) =>
      read(`${service}Endpoint`) ?? (accountName && `${protocol}://${accountName}.${service}.${suffix}`),
  );
  if (accountName && accountKey) return { serviceUris, sharedKey: { accountName, accountKey } };
  if (signature) return { serviceUris, signature };
  throw new StorageError(
    "invalid",
    `The setting ${connection.settingName} is not a storage connection string. It needs AccountName and ` +
      "AccountKey, or SharedAccessSignature, or UseDevelopmentStorage=true.",
  );
}

function forEachService(uriOf: (service: StorageService) => string | undefined): ServiceUris {
  return { blob: uriOf("blob"), queue: uriOf("queue"), table: uriOf("table") };
}
