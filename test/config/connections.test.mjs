import assert from "node:assert/strict";
import { test } from "node:test";
import { resolveConnection, triggerAccountWarning, triggerConnectionName } from "#src/config/connections";
import { reachHub } from "#src/hosting/reach-hub";
import { silentLogger } from "#src/system/logger";
import { refusalOf } from "../support/resolve-config.mjs";

const account = (name) => `DefaultEndpointsProtocol=https;AccountName=${name};AccountKey=c2VjcmV0`;
const prefixed = (settings) =>
  Object.fromEntries(Object.entries(settings).map(([key, value]) => [`Hub__${key}`, value]));

const FEDERATED = {
  credential: "managedidentityasfederatedidentity",
  tenantId: "t",
  clientId: "c",
  azureCloud: "public",
  managedIdentityResourceId: "r",
};

function credentialFor(settings) {
  const { credential } = resolveConnection("Hub", prefixed({ accountName: "shop", ...settings }));
  return Object.fromEntries(Object.entries(credential).filter(([, value]) => value !== undefined));
}

test("a connection string beats identity settings with its prefix, unless it is empty", () => {
  assert.deepEqual(resolveConnection("Hub", { Hub__accountName: "other", Hub: ` ${account("shop")}\n` }), {
    settingName: "Hub",
    connectionString: account("shop"),
  });
  assert.equal(resolveConnection("Hub", { Hub: "", Hub__accountName: "shop" }).credential.kind, "default");
});

test("names are tried in the Functions host's order", () => {
  const order = [
    ["ConnectionStrings:AzureWebJobsHub", "AzureWebJobsHub"],
    ["AzureWebJobsHub", "AzureWebJobsHub"],
    ["ConnectionStrings__Hub", "Hub"],
    ["CUSTOMCONNSTR_Hub", "Hub"],
    ["HUB", "HUB"],
  ];
  order.forEach(([settingName, triggerName], index) => {
    const present = order.slice(index).toReversed();
    const env = Object.fromEntries(present.map(([name]) => [name, "UseDevelopmentStorage=true"]));
    assert.equal(resolveConnection("Hub", env).settingName, settingName);
    assert.equal(triggerConnectionName("Hub", env), triggerName);
  });
});

test("the trigger's connection is the matching prefix, or the name itself when nothing is set", () => {
  assert.equal(
    triggerConnectionName("Storage", { AzureWebJobsStorage__accountName: "shop" }),
    "AzureWebJobsStorage",
  );
  assert.equal(triggerConnectionName("Hub", { Hubris__accountName: "shop" }), "Hub");
});

test("an account name gives the three endpoints, and a service URI replaces one", () => {
  const env = { "hub:ACCOUNTNAME": "Shop", Hub__tableServiceUri: "https://tables.example/" };
  assert.deepEqual(resolveConnection("Hub", env).serviceUris, {
    blob: "https://shop.blob.core.windows.net",
    queue: "https://shop.queue.core.windows.net",
    table: "https://tables.example/",
  });
});

test("serviceUri stands for the service that it names, if that has no other address", () => {
  const urisFor = (settings) => resolveConnection("Hub", prefixed(settings)).serviceUris;
  const serviceUri = "https://shop.queue.core.chinacloudapi.cn";
  assert.deepEqual(urisFor({ serviceUri }), { blob: undefined, queue: serviceUri, table: undefined });
  assert.equal(urisFor({ serviceUri: "https://files.example" }).blob, "https://files.example");
  assert.equal(urisFor({ serviceUri, queueServiceUri: "https://own.example" }).queue, "https://own.example");
  assert.equal(urisFor({ serviceUri, accountName: "till" }).queue, "https://till.queue.core.windows.net");
});

test("a task hub takes serviceUri for one of its services, and no more", () => {
  const hubConnection = (env) =>
    reachHub({ settings: { hubName: "Shop", connectionName: "Hub" }, env, logger: silentLogger }).connection;
  const settings = { serviceUri: "https://blobs.example", queueServiceUri: "https://queues.example" };
  assert.match(
    refusalOf(() => hubConnection(prefixed(settings))),
    /^Hub__serviceUri is the address of one service.* Hub__blobServiceUri, Hub__tableServiceUri\.$/,
  );
  const whole = prefixed({ ...settings, tableServiceUri: "https://tables.example" });
  assert.equal(hubConnection(whole).serviceUris.blob, "https://blobs.example");
});

test("a federated identity uses its cloud's authority and audience", () => {
  for (const [azureCloud, host, audience] of [
    ["public", "login.microsoftonline.com", "AzureADTokenExchange"],
    ["USGov", "login.microsoftonline.us", "AzureADTokenExchangeUSGov"],
    ["china", "login.chinacloudapi.cn", "AzureADTokenExchangeChina"],
  ]) {
    assert.deepEqual(credentialFor({ ...FEDERATED, azureCloud }), {
      kind: "federatedIdentity",
      tenantId: "t",
      clientId: "c",
      managedIdentity: { kind: "managedIdentity", clientId: undefined, resourceId: "r", objectId: undefined },
      authorityHost: `https://${host}`,
      exchangeScope: `api://${audience}/.default`,
    });
  }
});

test("a hub in another tenant gets a warning on the plans that would not scale for it", () => {
  const env = prefixed({ accountName: "shop", ...FEDERATED });
  assert.match(
    triggerAccountWarning("Hub", { ...env, WEBSITE_SKU: "FlexConsumption" }),
    /starts no instance/,
  );
  assert.equal(triggerAccountWarning("Hub", { ...env, WEBSITE_SKU: "ElasticPremium" }), undefined);
});

test("a queue address that the host's trigger would pass over for the account name gets a warning", () => {
  const warningFor = (settings) => triggerAccountWarning("Hub", prefixed(settings));
  const queueServiceUri = "https://shop.queue.core.usgovcloudapi.net";
  assert.match(warningFor({ accountName: "shop", queueServiceUri }), /Remove Hub__accountName/);
  assert.equal(warningFor({ queueServiceUri }), undefined);
  assert.equal(
    warningFor({ accountName: "Shop", queueServiceUri: "https://shop.queue.core.windows.net/" }),
    undefined,
  );
});

test("the settings choose the credential", () => {
  const managed = { credential: "ManagedIdentity" };
  const secret = { tenantId: "t", clientId: "c", clientSecret: "s" };
  const workload = { tenantId: "t", clientId: "c", tokenFilePath: "token" };
  for (const [settings, expected] of [
    [{}, { kind: "default" }],
    [
      { clientId: "c", additionallyAllowedTenants: "a; b" },
      { kind: "default", clientId: "c", additionallyAllowedTenants: ["a", "b"] },
    ],
    [
      { clientId: "c", managedIdentityClientId: "m" },
      { kind: "default", clientId: "m" },
    ],
    [managed, { kind: "managedIdentity" }],
    [
      { ...managed, clientId: "c" },
      { kind: "managedIdentity", clientId: "c" },
    ],
    [
      { ...managed, managedIdentityResourceId: "r" },
      { kind: "managedIdentity", resourceId: "r" },
    ],
    [
      { ...managed, managedIdentityObjectId: "o" },
      { kind: "managedIdentity", objectId: "o" },
    ],
    [
      { credential: "workloadidentity", ...workload },
      { kind: "workloadIdentity", ...workload },
    ],
    [secret, { kind: "clientSecret", ...secret }],
  ]) {
    assert.deepEqual(credentialFor(settings), expected);
  }
});

test("a faulty connection is refused by name, without showing any value", () => {
  const identity = (settings) => prefixed({ accountName: "shop", ...settings });
  for (const [env, cause] of [
    [{}, /no storage connection named "Hub"/],
    [{ Hub: "c2VjcmV0" }, /^Hub is not a storage connection string/],
    [
      { Hub: "Endpoint=sb://bus.example/;SharedAccessKey=c2VjcmV0" },
      /^Hub is not a storage connection string/,
    ],
    [{ Hub: "@Microsoft.KeyVault(SecretUri=c2VjcmV0)" }, /^Hub is a reference that Azure has not resolved/],
    [prefixed({ accountName: account("shop") }), /^Hub__accountName must be/],
    [
      prefixed({ queueServiceUri: "http://queues.example/?sig=c2VjcmV0" }),
      /^Hub__queueServiceUri must be an https/,
    ],
    [prefixed({ credential: "managedidentity" }), /name no storage account/],
    [
      identity({ credential: "c2VjcmV0" }),
      /^Hub__credential must be managedidentity, \w+ or workloadidentity/,
    ],
    [
      identity({ credential: "AzurePipelines", clientSecret: "c2VjcmV0" }),
      /^Hub__credential=azurepipelines is not supported/,
    ],
    [prefixed({ connectionString: account("shop") }), /^Hub__connectionString is not supported/],
    [prefixed({ serviceUri: "http://blobs.example/?sig=c2VjcmV0" }), /^Hub__serviceUri must be an https/],
    [
      identity({ clientSecret: "@Microsoft.KeyVault(SecretUri=c2VjcmV0)" }),
      /^Hub__clientSecret is a reference/,
    ],
    [
      identity({ credential: FEDERATED.credential }),
      /needs Hub__tenantId, Hub__clientId, Hub__azureCloud .*, Hub__managedIdentityClientId/,
    ],
    [identity({ ...FEDERATED, azureCloud: "c2VjcmV0" }), /^Hub__azureCloud must be public, usgov or china/],
    [identity({ ...FEDERATED, managedIdentityClientId: "m" }), /only one of Hub__managedIdentityClientId/],
    [identity({ clientSecret: "c2VjcmV0" }), /also needs Hub__tenantId and Hub__clientId/],
    [identity({ managedIdentityObjectId: "c2VjcmV0" }), /also needs Hub__credential=managedidentity/],
    [identity({ clientCertificate: "c2VjcmV0" }), /AZURE_CLIENT_CERTIFICATE_PATH/],
    [identity({ credential: "managedidentity", clientId: "c", managedIdentityObjectId: "o" }), /only one of/],
  ]) {
    const message = refusalOf(() => resolveConnection("Hub", env));
    assert.match(message, cause);
    assert.doesNotMatch(message, /c2VjcmV0/);
  }
  assert.doesNotMatch(
    refusalOf(() => resolveConnection(account("shop"), {})),
    /c2VjcmV0/,
  );
});
