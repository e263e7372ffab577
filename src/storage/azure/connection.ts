/** How to reach a storage account. Plain data, so that it can be passed to a worker thread. */
export type Connection = ConnectionByString | ConnectionByIdentity;

export interface ConnectionByString {
  /** The app setting it came from, for messages. */
  readonly settingName: string;
  readonly connectionString: string;
}

export interface ConnectionByIdentity {
  /** The prefix of the app settings it came from, for messages. */
  readonly settingName: string;
  readonly serviceUris: ServiceUris;
  readonly credential: CredentialDescription;
}

export type StorageService = "blob" | "queue" | "table";

/** Using a service that has no address fails with a message naming the setting to add. */
export type ServiceUris = { readonly [Service in StorageService]?: string };

export type CredentialDescription =
  DefaultCredential | ManagedIdentity | FederatedIdentity | WorkloadIdentity | ClientSecret;

/** Azure's default chain: the environment, then a managed identity, then the developer's sign-in. */
export interface DefaultCredential {
  readonly kind: "default";
  readonly tenantId?: string;
  readonly clientId?: string;
  readonly resourceId?: string;
  readonly additionallyAllowedTenants?: readonly string[];
}

/** One id names a user-assigned identity. With none, it is the system-assigned one. */
export interface ManagedIdentity {
  readonly kind: "managedIdentity";
  readonly clientId?: string;
  readonly resourceId?: string;
  readonly objectId?: string;
}

/** An app registration, usually of another tenant, that trusts a user-assigned identity. */
export interface FederatedIdentity {
  readonly kind: "federatedIdentity";
  readonly tenantId: string;
  readonly clientId: string;
  readonly managedIdentity: ManagedIdentity;
  /** What the managed identity's token is asked for. This and the authority differ by cloud. */
  readonly exchangeScope: string;
  readonly authorityHost: string;
}

/** What is left out comes from the variables that Kubernetes sets. */
export interface WorkloadIdentity {
  readonly kind: "workloadIdentity";
  readonly tenantId?: string;
  readonly clientId?: string;
  readonly tokenFilePath?: string;
}

export interface ClientSecret {
  readonly kind: "clientSecret";
  readonly tenantId: string;
  readonly clientId: string;
  readonly clientSecret: string;
}
