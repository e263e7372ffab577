import type { AccessToken, GetTokenOptions, TokenCredential } from "@azure/identity";
import { lazy } from "../../system/lazy";
import type { CredentialDescription } from "./connection";
import { SharedToken } from "./shared-token";

/**
 * Makes the SDKs ask for the token at every request. Given its real expiry they renew it in the background,
 * where a failure is an unhandled rejection, which ends the process.
 */
const ALREADY_EXPIRED = 0;

/** A credential that gives a token or fails. */
export interface Credential extends TokenCredential {
  getToken(scopes: string | string[], options?: GetTokenOptions): Promise<AccessToken>;
}

/**
 * Loads `@azure/identity` with the first token. Callers share each token and each request for one,
 * as a developer's sign-in starts a process every time it is asked.
 */
export function createCredential(description: CredentialDescription): Credential {
  const source = lazy(() => openCredential(description));
  const tokens = new Map<string, SharedToken>();
  return {
    // One caller's abort signal is left out: the others still want the token.
    async getToken(scopes, { tenantId, claims } = {}) {
      const key = JSON.stringify([[scopes].flat(), tenantId, claims]);
      const shared =
        tokens.get(key) ?? new SharedToken(() => source().getToken(scopes, { tenantId, claims }));
      tokens.set(key, shared);
      return { token: await shared.get(), expiresOnTimestamp: ALREADY_EXPIRED };
    },
  };
}

function openCredential(description: CredentialDescription): TokenCredential {
  const identity: typeof import("@azure/identity") = require("@azure/identity");
  const chosenAuthority = process.env.AZURE_AUTHORITY_HOST || undefined;
  // The library would ask Azure's public cloud to vouch for a chosen authority, which a closed network cannot do.
  const authority = { disableInstanceDiscovery: chosenAuthority !== undefined };
  switch (description.kind) {
    case "managedIdentity": {
      const { clientId, resourceId, objectId } = description;
      if (resourceId) return new identity.ManagedIdentityCredential({ resourceId });
      if (objectId) return new identity.ManagedIdentityCredential({ objectId });
      return new identity.ManagedIdentityCredential({ clientId });
    }
    case "federatedIdentity": {
      const { tenantId, clientId, managedIdentity, exchangeScope, authorityHost } = description;
      const trusted = createCredential(managedIdentity);
      const assertion = async (): Promise<string> => (await trusted.getToken(exchangeScope)).token;
      const options = { ...authority, authorityHost: chosenAuthority ?? authorityHost };
      return new identity.ClientAssertionCredential(tenantId, clientId, assertion, options);
    }
    case "workloadIdentity": {
      const { tenantId, clientId, tokenFilePath } = description;
      return new identity.WorkloadIdentityCredential({ ...authority, tenantId, clientId, tokenFilePath });
    }
    case "clientSecret": {
      const { tenantId, clientId, clientSecret } = description;
      return new identity.ClientSecretCredential(tenantId, clientId, clientSecret, authority);
    }
    case "default": {
      const { tenantId, clientId, resourceId, additionallyAllowedTenants } = description;
      const options = {
        ...authority,
        tenantId,
        additionallyAllowedTenants: additionallyAllowedTenants?.slice(),
      };
      return resourceId
        ? new identity.DefaultAzureCredential({ ...options, managedIdentityResourceId: resourceId })
        : new identity.DefaultAzureCredential({ ...options, managedIdentityClientId: clientId });
    }
  }
}
