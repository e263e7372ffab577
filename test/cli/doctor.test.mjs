import assert from "node:assert/strict";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { openHub } from "#src/store/open-hub";
import { createAzureStorage } from "#src/storage/azure/azure-storage";
import { systemClock } from "#src/system/clock";
import { silentLogger } from "#src/system/logger";
import { systemRandom } from "#src/system/random";
import { CLI, createApp, temporaryFolder } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { startStorageProxy } from "../support/storage-proxy.mjs";
import { settingsFrom } from "../support/virtual-process.mjs";
import { runCli } from "./run.mjs";

const FILES = ["test/observability/app.mjs", "test/observability/starter.mjs"];
const GOOD_HOST = {
  extensionBundle: { id: "Microsoft.Azure.Functions.ExtensionBundle", version: "[4.0.0, 5.0.0)" },
  extensions: { queues: { maxPollingInterval: "00:00:02" } },
};
const customHandler = {
  description: { defaultExecutablePath: "node", arguments: [CLI, "handler"] },
  enableProxyingHttpRequest: true,
};

let azurite;
before(async () => (azurite = await startAzurite()));
after(() => azurite.stop());

/** Gives the exit code, and each finding that is not ok as one line. */
async function doctor(cwd, more) {
  const env = { AzureWebJobsStorage: azurite.connectionString, FUNCTIONS_WORKER_RUNTIME: "custom", ...more };
  const { code, stdout } = await runCli(["doctor", "--json"], { cwd, env });
  const found = JSON.parse(stdout).filter(({ level }) => level !== "ok");
  return {
    code,
    lines: found.map(({ level, check, message, fix = "" }) => `${level} ${check}: ${message} ${fix}`),
  };
}

function assertFindings({ code, lines }, expectedCode, patterns) {
  assert.equal(lines.length, patterns.length, lines.join("\n"));
  patterns.forEach((pattern, at) => assert.match(lines[at], pattern));
  assert.equal(code, expectedCode);
}

describe("doctor", { concurrency: 2 }, () => {
  test("passes a built custom handler, creates no hub, and notices each way its folders go stale", async () => {
    const cwd = createApp(FILES, {
      hostJson: { ...GOOD_HOST, customHandler, watchFiles: ["index.mjs"] },
      durableTask: { hubName: "Fresh" },
    });
    await runCli(["build"], { cwd });
    assertFindings(await doctor(cwd), 0, []);
    const notes = createAzureStorage(azurite.connection).table("FreshPerdure");
    await assert.rejects(notes.query({ where: [] }), { fault: "notFound" });

    rmSync(join(cwd, "begin"), { recursive: true });
    const pump = join(cwd, "PerdurePump/function.json");
    writeFileSync(pump, readFileSync(pump, "utf8").replace("AzureWebJobsStorage", "Other"));
    mkdirSync(join(cwd, "Legacy"));
    writeFileSync(join(cwd, "Legacy/function.json"), '\uFEFF{ "bindings": [{ "type": "durableClient" },] }');
    assertFindings(
      await doctor(cwd, { Other: azurite.connectionString.replaceAll("devstoreaccount1", "other") }),
      1,
      [
        /^problem function folders: Missing: begin\. Run perdure build/,
        /Out of date: PerdurePump/,
        /Without a function in the code: Legacy/,
        /^problem wake trigger: PerdurePump watches fresh-wake on Other, but .* on AzureWebJobsStorage/,
        /^problem durable bindings: Legacy.function.json has a binding of type durableClient/,
      ],
    );
  });

  test("warns of a host.json that would be slow or never wake on Flex", async () => {
    const cwd = createApp(FILES, { durableTask: { hubName: undefined, partitionCuont: 2 } });
    const env = { AZURE_FUNCTIONS_ENVIRONMENT: "Development", "AzureWebJobs.PerdurePump.Disabled": "true" };
    assertFindings(await doctor(cwd, env), 0, [
      /^warning settings: .*partitionCuont/,
      /no extension bundle/,
      /hubName is not set/,
      /PerdurePump is disabled/,
      /every 00:01:00\. Set extensions.queues.maxPollingInterval/,
    ]);
  });

  test("names the service that refuses, and the one that is away", async (t) => {
    const faults = { queue: { status: 403, code: "AuthorizationPermissionMismatch" }, table: "dropRequest" };
    const proxy = await startStorageProxy(azurite, { fault: ({ service }) => faults[service] });
    t.after(() => proxy.stop());
    const result = await doctor(createApp(FILES, { hostJson: GOOD_HOST }), {
      AzureWebJobsStorage: proxy.connectionString,
    });
    assertFindings(result, 1, [
      /^problem queue service: .*403 AuthorizationPermissionMismatch.*Check the key/,
      /^problem table service: Cannot reach .*firewall/,
    ]);
    assert.doesNotMatch(result.lines.join(), /Eby8vdM/);
  });

  test("reports a hub with another partition count, and goes on after code that does not load", async () => {
    const system = { clock: systemClock, random: systemRandom, logger: silentLogger };
    const settings = settingsFrom({ hubName: "Narrow", storageProvider: { partitionCount: 1 } });
    await openHub({ settings, system, storage: createAzureStorage(azurite.connection) });
    const cwd = createApp(FILES, { hostJson: GOOD_HOST, durableTask: { hubName: "Narrow" } });
    rmSync(join(cwd, "index.mjs"));
    assertFindings(await doctor(cwd), 1, [
      /^problem task hub: .*Set it to 1/,
      /^problem functions: .*compiled/,
    ]);
  });

  test("says so when there is no app, or its settings cannot be read", async () => {
    assertFindings(await doctor(temporaryFolder()), 1, [/has no host.json.*perdure init/]);
    const cwd = createApp(FILES, { durableTask: { storageProvider: { partitionCount: 99 } } });
    assertFindings(await doctor(cwd), 1, [/^problem settings: .*partitionCount/]);
  });
});
