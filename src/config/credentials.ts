import type { CredentialDescription, FederatedIdentity, ManagedIdentity } from "../storage/azure/connection";
import { type Environment, resolvedAppSetting } from "./app-settings";
import { ConfigurationError } from "./configuration-error";

type ReadSetting = (key: string) => string | undefined;

const CLOUDS = new Map([
  ["public", { audience: "AzureADTokenExchange", authorityHost: "https://login.microsoftonline.com" }],
  ["usgov", { audience: "AzureADTokenExchangeUSGov", authorityHost: "https://login.microsoftonline.us" }],
  ["china", { audience: "AzureADTokenExchangeChina", authorityHost: "https://login.chinacloudapi.cn" }],
]);

/** Chooses the credential that the settings `<prefix>__...` describe, by the Functions host's rules. */
export function describeCredential(prefix: string, env: Environment): CredentialDescription {
  const read: ReadSetting = (key) => resolvedAppSetting(env, `${prefix}__${key}`);
  const kind = read("credential")?.toLowerCase();
  const [tenantId, clientId, clientSecret] = [read("tenantId"), read("clientId"), read("clientSecret")];

  if (kind === "managedidentity") return managedIdentity(prefix, read, clientId);
  if (kind === "managedidentityasfederatedidentity") return federatedIdentity(prefix, read);
  if (kind === "azurepipelines") {
    throw new ConfigurationError(
      `${prefix}__credential=azurepipelines is not supported. Leave it out and run in an AzureCLI task, ` +
        "whose sign-in is then used.",
    );
  }
  if (kind === "workloadidentity") {
    return { kind: "workloadIdentity", tenantId, clientId, tokenFilePath: read("tokenFilePath") };
  }
  if (clientSecret !== undefined) {
    if (tenantId && clientId) return { kind: "clientSecret", tenantId, clientId, clientSecret };
    throw new ConfigurationError(
      `${prefix}__clientSecret also needs ${prefix}__tenantId and ${prefix}__clientId.`,
    );
  }
  // Falling back to the default chain here would sign in as someone the settings did not ask for.
  if (kind !== undefined) {
    throw new ConfigurationError(
      `${prefix}__credential must be managedidentity, managedidentityasfederatedidentity or ` +
        "workloadidentity. Leave it out to use a client secret or your own sign-in.",
    );
  }
  if (read("clientCertificate") !== undefined) {
    throw new ConfigurationError(
      `${prefix}__clientCertificate is not supported, as Node cannot read a certificate store. ` +
        "Remove it and set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_CERTIFICATE_PATH.",
    );
  }
  if (read("managedIdentityObjectId") !== undefined) {
    throw new ConfigurationError(
      `${prefix}__managedIdentityObjectId also needs ${prefix}__credential=managedidentity.`,
    );
  }
  return {
    kind: "default",
    tenantId,
    clientId: read("managedIdentityClientId") ?? clientId,
    resourceId: read("managedIdentityResourceId"),
    additionallyAllowedTenants: read("additionallyAllowedTenants")?.match(/[^;\s]+/g) ?? undefined,
  };
}

function managedIdentity(prefix: string, read: ReadSetting, clientId?: string): ManagedIdentity {
  const ids = {
    clientId: read("managedIdentityClientId") ?? clientId,
    resourceId: read("managedIdentityResourceId"),
    objectId: read("managedIdentityObjectId"),
  };
  if (Object.values(ids).filter(Boolean).length <= 1) return { kind: "managedIdentity", ...ids };
  const clientIdKey = read("managedIdentityClientId") || !clientId ? "managedIdentityClientId" : "clientId";
  throw new ConfigurationError(
    `Set only one of ${prefix}__${clientIdKey}, ${prefix}__managedIdentityResourceId and ` +
      `${prefix}__managedIdentityObjectId.`,
  );
}

/** Here `clientId` is the app registration's, not the managed identity's. */
function federatedIdentity(prefix: string, read: ReadSetting): FederatedIdentity {
  const [tenantId, clientId] = [read("tenantId"), read("clientId")];
  const cloudName = read("azureCloud")?.toLowerCase();
  const cloud = CLOUDS.get(cloudName ?? "");
  if (cloudName && !cloud)
    throw new ConfigurationError(`${prefix}__azureCloud must be public, usgov or china.`);
  const trusted = managedIdentity(prefix, read);
  const isUserAssigned = trusted.clientId ?? trusted.resourceId ?? trusted.objectId;
  if (tenantId && clientId && cloud && isUserAssigned) {
    return {
      kind: "federatedIdentity",
      tenantId,
      clientId,
      managedIdentity: trusted,
      exchangeScope: `api://${cloud.audience}/.default`,
      authorityHost: cloud.authorityHost,
    };
  }
  const missing = [
    !tenantId && `${prefix}__tenantId`,
    !clientId && `${prefix}__clientId`,
    !cloud && `${prefix}__azureCloud (public, usgov or china)`,
    !isUserAssigned && `${prefix}__managedIdentityClientId (or the identity's resource or object id)`,
  ];
  throw new ConfigurationError(
    `${prefix}__credential=managedidentityasfederatedidentity also needs ${missing.filter(Boolean).join(", ")}.`,
  );
}
