// The commands after `azd up`, in a folder whose local.settings.json names another account.
import assert from "node:assert/strict";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { createApp, REPOSITORY, runPerdure, startApp, temporaryFolder } from "../support/app-process.mjs";
import { assertNoSecret, CONFINED, makeToken, startSecureAzurite, STORAGE } from "./cloud.mjs";

describe("--environment", { skip: process.platform === "win32", concurrency: 2 }, async () => {
  const azurite = await startSecureAzurite();
  after(() => azurite.stop());
  const outputs = {
    FUNCTION_APP_NAME: "func-shop",
    STORAGE_BLOB_URI: `${azurite.endpoints.blob}/`,
    STORAGE_QUEUE_URI: `${azurite.endpoints.queue}/`,
    STORAGE_TABLE_URI: `${azurite.endpoints.table}/`,
    STORAGE_TENANT_ID: "shop",
  };
  const token = { token: makeToken(STORAGE), expiresOn: new Date(Date.now() + 3_600_000) };
  const tools = temporaryFolder();
  const azd = `#!/bin/sh
    case "$*" in
      "env get-values --environment=prod "*) echo '${JSON.stringify(outputs)}' ;;
      "env get-values --environment=new "*) echo '{}' ;;
      "auth token "*" --tenant-id shop") echo '${JSON.stringify(token)}' ;;
      *) echo "ERROR: environment does not exist" >&2; exit 1 ;;
    esac`;
  writeFileSync(join(tools, "azd"), azd, { mode: 0o755 });

  // The hub has the site's name.
  const root = createApp(["test/sign-in/app.mjs"], { durableTask: { hubName: undefined } });
  const deployed = { ...CONFINED, WEBSITE_SITE_NAME: "func-shop" };
  await (await startApp(root, { connectionString: azurite.connectionString, env: deployed })).stop();
  const wrongKey = azurite.connectionString.replace(/AccountKey=[^;]+/, "AccountKey=bG9jYWw=");
  const Values = {
    AzureWebJobsStorage: wrongKey,
    AzureFunctionsJobHost__extensions__durableTask__hubName: "Local",
    PERDURE_MANAGEMENT_KEY: "local",
  };
  writeFileSync(join(root, "local.settings.json"), JSON.stringify({ Values }));
  const run = (args, env) => runPerdure(root, args, { ...CONFINED, PATH: tools, ...env });

  test("finds the deployed hub with azd's sign-in, whatever connection the shell has", async () => {
    const topicWithoutKey =
      "AzureFunctionsJobHost__extensions__durableTask__notifications__eventGrid__topicEndpoint";
    const env = {
      AzureWebJobsStorage: wrongKey,
      Dev: wrongKey,
      AzureFunctionsJobHost__extensions__durableTask__storageProvider__connectionName: "Dev",
      [topicWithoutKey]: azurite.endpoints.blob,
    };
    const { code, output } = await run(["key", "--environment", "prod"], env);
    assert.equal(code, 0, output);
    assert.match(output, /^[\w-]{40,}\n$/);
  });

  test("serves the commands that load the app", async () => {
    const doctor = await run(["doctor", "-e", "prod"]);
    assert.match(doctor.output, /^ok +task hub: funcshop exists/m);
    assertNoSecret(doctor.output);
    // As a .env file would.
    appendFileSync(join(root, "index.mjs"), `process.env.AzureWebJobsStorage = ${JSON.stringify(wrongKey)};`);
    assert.match((await run(["replay", "-e", "prod"])).output, /^0 checked: all would continue/m);
  });

  test("says what is missing", async () => {
    for (const [name, env, cause] of [
      ["new", {}, /has no STORAGE_BLOB_URI. Run "azd provision"/],
      ["typo", {}, /no values for the environment "typo".\nERROR: environment does not exist/],
      ["prod", { PATH: temporaryFolder() }, /needs the Azure Developer CLI/],
    ]) {
      const { code, output } = await run(["list", "-e", name], env);
      assert.equal(code, 1);
      assert.match(output, cause);
    }
  });

  test("reads only what the template gives, as does the hook that prints the address", () => {
    const read = (path) => readFileSync(join(REPOSITORY, path), "utf8");
    const declared = [...read("infra/main.bicep").matchAll(/^output (\w+)/gm)].map(([, name]) => name);
    const printed = [...read("azure.yaml").matchAll(/Dashboard: \$(?:env:)?(\w+)/g)].map(([, name]) => name);
    assert.equal(printed.length, 2);
    assert.deepEqual(
      [...Object.keys(outputs), ...printed].filter((name) => !declared.includes(name)),
      [],
    );
  });
});
