// Each way of signing in, from app settings to a finished order.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { generateAccountSASQueryParameters, StorageSharedKeyCredential } from "@azure/storage-blob";
import {
  createApp,
  eventually,
  finalStatus,
  launch,
  runPerdure,
  startApp,
  temporaryFolder,
} from "../support/app-process.mjs";
import {
  assertNoSecret,
  claimsOf,
  CONFINED,
  identitySettings,
  LOOPBACK_ONLY,
  SECRET,
  startCloud,
  startSecureAzurite,
  STORAGE,
} from "./cloud.mjs";

const azurite = await startSecureAzurite();
after(() => azurite.stop());

const BINDINGS = { Blobs: "blob", Queues: "queue", Tables: "table" };
const SERVICE_PRINCIPAL = { tenantId: "shop", clientId: "orders", clientSecret: `${SECRET}~a+b&c=d` };
const FEDERATED = {
  credential: "ManagedIdentityAsFederatedIdentity",
  azureCloud: "usgov",
  tenantId: "partner",
  clientId: "orders",
  managedIdentityClientId: "assigned",
};

/** The hub has the three addresses, and each binding one `serviceUri`. */
function byIdentity(keys) {
  const single = Object.entries(BINDINGS).map(([name, service]) =>
    identitySettings(name, { endpoints: {} }, { ...keys, serviceUri: azurite.endpoints[service] }),
  );
  return Object.assign(identitySettings("AzureWebJobsStorage", azurite, keys), ...single);
}

function bySignature(expiresOn) {
  const key = /AccountKey=([^;]+)/.exec(azurite.connectionString)[1];
  const signature = generateAccountSASQueryParameters(
    { services: "bqt", resourceTypes: "sco", permissions: "rwdlacup", version: "2022-11-02", expiresOn },
    new StorageSharedKeyCredential("devstoreaccount1", key),
  ).toString();
  const { blob, queue, table } = azurite.endpoints;
  // As the portal writes it, with a slash after each address.
  const text = `BlobEndpoint=${blob}/;QueueEndpoint=${queue}/;TableEndpoint=${table}/;SharedAccessSignature=${signature}`;
  return Object.fromEntries(["AzureWebJobsStorage", ...Object.keys(BINDINGS)].map((name) => [name, text]));
}

function createShop(storageProvider = {}) {
  const timeouts = { controlQueueVisibilityTimeout: "00:00:03", maxQueuePollingInterval: "00:00:00.2" };
  return createApp(["test/sign-in/app.mjs"], {
    hostJson: { logging: { logLevel: { default: "Trace" } } },
    durableTask: { storageProvider: { partitionCount: 1, ...timeouts, ...storageProvider } },
  });
}

/** Gives what the app printed. */
async function placeOrder(root, env, { blockMs = 0, until = () => true } = {}) {
  const app = await startApp(root, { env: { AZURE_FUNCTIONS_ENVIRONMENT: "Development", ...env } });
  try {
    const response = await fetch(`${app.origin}/api/order-now`, {
      method: "POST",
      body: JSON.stringify({ blockMs }),
    });
    const { output } = await finalStatus((await response.json()).statusQueryGetUri, 60_000);
    assert.deepEqual(output, [100_000, "paid", 7]);
    await eventually(() => until(app.output()));
  } catch (error) {
    throw new Error(app.output(), { cause: error });
  } finally {
    await app.stop();
  }
  assertNoSecret(app.output());
  return app.output();
}

function assertEachGrant({ grants }, expected) {
  assert.notEqual(grants.length, 0);
  for (const grant of grants)
    assert.deepEqual(grant, { ...grant, scope: `${STORAGE}/.default`, ...expected });
}

describe("an order is placed", { concurrency: 2 }, () => {
  test("with a client secret, and a tracking store that has only a serviceUri", async (t) => {
    const cloud = await startCloud(t);
    const root = createShop({ trackingStoreConnectionName: "Tables" });
    await placeOrder(root, { ...cloud.env, ...byIdentity(SERVICE_PRINCIPAL) });
    assertEachGrant(cloud, {
      tenant: "shop",
      client_id: "orders",
      client_secret: SERVICE_PRINCIPAL.clientSecret,
    });
    assert.deepEqual(cloud.identities, []);
  });

  test("with a workload identity, and events go out by the same", async (t) => {
    const cloud = await startCloud(t);
    const tokenFile = join(temporaryFolder(), "token");
    writeFileSync(tokenFile, `${SECRET}-of-the-pod\n`);
    const env = {
      ...cloud.env,
      ...byIdentity({ credential: "workloadidentity", clientId: "orders" }),
      AZURE_TENANT_ID: "cluster",
      AZURE_CLIENT_ID: "pod",
      AZURE_FEDERATED_TOKEN_FILE: tokenFile,
      EventGrid__topicEndpoint: cloud.topicEndpoint,
    };
    await placeOrder(createShop(), env, { until: () => cloud.events.length === 2 });
    const asked = cloud.grants.map((grant) =>
      [grant.tenant, grant.client_id, grant.scope, grant.client_assertion].join(" "),
    );
    assert.deepEqual(
      new Set(asked),
      new Set([
        `cluster orders ${STORAGE}/.default ${SECRET}-of-the-pod`,
        `cluster pod https://eventgrid.azure.net/.default ${SECRET}-of-the-pod`,
      ]),
    );
  });

  test("with a managed identity as a federated one, also from the renewal thread", async (t) => {
    const cloud = await startCloud(t);
    const env = { ...cloud.env, ...byIdentity(FEDERATED) };
    const output = await placeOrder(createShop(), env, {
      blockMs: 2000,
      // The identity library keeps one token for each thread.
      until: () => cloud.identities.length >= 2,
    });
    assertEachGrant(cloud, { tenant: "partner", client_id: "orders" });
    for (const grant of cloud.grants) {
      const { aud, sub } = claimsOf(grant.client_assertion);
      assert.deepEqual([aud, sub], ["api://AzureADTokenExchangeUSGov", "assigned"]);
    }
    assert.doesNotMatch(output, /Cannot get a token/);
  });

  test("with a shared access signature, which doctor also accepts", async () => {
    const root = createShop();
    const env = { ...CONFINED, ...bySignature(new Date(Date.now() + 3_600_000)) };
    await placeOrder(root, env);
    const { output } = await runPerdure(root, ["doctor"], env);
    assert.equal(output.match(/^ok +\w+ service/gm)?.length, 3, output);
    assertNoSecret(output);
  });

  test("with one managed identity for storage and another for Event Grid, whose refusal names the role", async (t) => {
    const cloud = await startCloud(t, { refuses: (path) => path === "/topic" });
    const env = {
      ...cloud.env,
      ...byIdentity({ credential: "managedidentity", clientId: "storing" }),
      EventGrid__topicEndpoint: cloud.topicEndpoint,
      EventGrid__credential: "managedidentity",
      EventGrid__clientId: "publishing",
    };
    await placeOrder(createShop(), env, {
      until: (output) => output.match(/answered 401.*EventGrid Data Sender/g)?.length === 2,
    });
    assert.deepEqual(
      new Set(cloud.events.map(({ data }) => data.runtimeStatus)),
      new Set(["Completed", "Running"]),
    );
    for (const { headers } of cloud.events) {
      const { aud, sub } = claimsOf(headers.authorization.replace(/^Bearer /, ""));
      assert.deepEqual(
        [aud, sub, headers["aeg-sas-key"]],
        ["https://eventgrid.azure.net", "publishing", undefined],
      );
    }
    assert.deepEqual(
      new Set(cloud.identities.map(({ client_id }) => client_id)),
      new Set(["publishing", "storing"]),
    );
  });
});

describe("doctor names the connection, and shows no secret", { concurrency: 2 }, () => {
  const noToken = /Cannot get a token for AzureWebJobsStorage/;
  for (const [name, settings, cause] of [
    ["a refused client secret", byIdentity(SERVICE_PRINCIPAL), noToken],
    ["a refused federated identity", byIdentity(FEDERATED), noToken],
    ["an expired signature", bySignature(new Date(0)), /Check the key or signature in AzureWebJobsStorage/],
  ]) {
    test(`for ${name}`, async (t) => {
      const cloud = await startCloud(t, { refuses: (path) => path.includes("/token") });
      const { code, output } = await runPerdure(createShop(), ["doctor"], { ...cloud.env, ...settings });
      assert.equal(code, 1, output);
      assert.equal(
        output.split("\n").filter((line) => line.startsWith("problem") && cause.test(line)).length,
        3,
        output,
      );
      assertNoSecret(output);
    });
  }
});

test("a process of these tests ends before it connects to another host", async () => {
  // What lies under the guard is a stub, so nothing is dialled even if the guard fails.
  const script = `
    const { Socket } = require("node:net");
    Socket.prototype.connect = ({ host }) => require("node:fs").writeSync(1, "Let through " + host + "\\n");
    require(${JSON.stringify(LOOPBACK_ONLY)});
    for (const host of ["127.0.0.1", "elsewhere.invalid"]) new Socket().connect({ host, port: 1 });`;
  const { code, output } = await launch(process.execPath, ["-e", script], {}).ended;
  assert.notEqual(code, 0);
  assert.deepEqual(output.trim().split("\n").toSorted(), [
    "Let through 127.0.0.1",
    "Refused to connect to elsewhere.invalid",
  ]);
});
