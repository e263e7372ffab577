// A custom handler under the habits of the real host: its routing, its JSON reader, its reloads and its ends.
import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { TableClient } from "@azure/data-tables";
import { QueueClient } from "@azure/storage-queue";
import { createApp, eventually, REPOSITORY, runPerdure, uniqueHubName } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { toMessages } from "../support/host-envelope.mjs";
import { CUSTOM_HANDLER, HOST_KEYS, startFunctionsHost } from "../support/functions-host.mjs";

const azurite = await startAzurite();
const env = { AzureWebJobsStorage: azurite.connectionString };
after(() => azurite.stop());

const openTable = (name) =>
  TableClient.fromConnectionString(azurite.connectionString, name, { allowInsecureConnection: true });

async function builtApp(name, durableTask) {
  const root = createApp([`test/hosting/apps/${name}.cjs`], {
    hostJson: { customHandler: CUSTOM_HANDLER },
    durableTask,
  });
  const { code, output } = await runPerdure(root, ["build"]);
  assert.equal(code, 0, output);
  return root;
}

test("the handler runs the function whose key the host checked, and never one that asks for more", async (t) => {
  const root = await builtApp("overlapping");
  const [host, edited] = await Promise.all([
    startFunctionsHost(root, { env }),
    startFunctionsHost(root, { env: { ...env, EDITED: "since the build" } }),
  ]);
  t.after(() => Promise.all([host.kill(), edited.kill()]));
  const answer = async ({ origin }, path, method) =>
    (await fetch(`${origin}/api/${path}`, { method })).text();

  const withKey = ["keys", "orders/7", "reports/2020-01-31"].map((path) =>
    answer(host, `${path}?code=${HOST_KEYS.function}`),
  );
  assert.deepEqual(await Promise.all(withKey), ["keys", "order", "report"]);
  // To JavaScript the Kelvin sign is a K, and "x 1" is a date.
  for (const path of ["orders/new", "%E2%84%AAeys", "reports/x%201", "administrators"])
    assert.equal(await answer(host, path), "web", path);
  assert.equal(await answer(host, "keys", "DELETE"), "web");
  assert.deepEqual([await answer(edited, "added"), await answer(edited, "orders/0")], ["web", "web"]);
});

describe("text that looks like a date", () => {
  const AT = "2020-01-01T00:00:00+02:00";
  const ORDER = { lines: [{ due: "2020-01-01T00:00:00.000Z" }], at: AT };
  let host;
  before(async () => (host = await startFunctionsHost(await builtApp("dated"), { env, group: "http" })));
  after(() => host.kill());
  const send = (type, value, label = "any") => host.invoke(type, JSON.stringify({ value }), { label });
  const asText = (item) => (typeof item === "string" ? item : JSON.stringify(item));

  test("stays as it is in queue messages, alone, nested or listed", async () => {
    const values = [AT, "/Date(0)/", ORDER, JSON.stringify(ORDER), [ORDER, "plain"], ["plain", AT, ORDER]];
    for (const [index, value] of values.entries()) {
      await send("queue", value, `n${index}`);
      const queue = new QueueClient(azurite.connectionString, `dated-n${index}`);
      const { peekedMessageItems } = await queue.peekMessages({ numberOfMessages: 9 });
      const texts = peekedMessageItems.map(({ messageText }) =>
        Buffer.from(messageText, "base64").toString(),
      );
      assert.deepEqual(texts, [value].flat().map(asText));
    }
  });

  test("stays in blobs, table rows and Service Bus messages", async () => {
    for (const value of [AT, ORDER, [AT]])
      assert.equal(String((await send("blob", value)).$return), asText(value));
    await send("table", { RowKey: AT, at: AT }, "orders");
    assert.equal((await openTable("Dated").getEntity("orders", AT)).at, AT);
    for (const value of [AT, ORDER, [ORDER, ORDER]])
      assert.deepEqual(
        toMessages((await send("serviceBus", value)).$return).map(String),
        [value].flat().map(asText),
      );
  });

  test("stays in an HTTP body and header, and in a message's metadata on the way in", async () => {
    const response = await fetch(`${host.origin}/api/stamp`, { method: "POST", body: AT });
    assert.deepEqual([response.status, response.headers.get("x-at"), await response.text()], [201, AT, AT]);
    const message = { at: AT, nested: { at: AT } };
    assert.equal((await host.invoke("metadata", JSON.stringify(message), message)).$return, `${AT} ${AT}`);
  });

  test("is reported where the envelope cannot carry it", async () => {
    assert.equal(await send("serviceBus", [AT, AT]), false);
    await host.handler.waitForOutput(/would rewrite a date in a list of serviceBus messages/);
    assert.equal(+(await send("cosmosDB", ORDER)).$return.at, Date.parse(AT));
    await host.handler.waitForOutput(/respells dates in a custom handler's cosmosDB output/);
  });
});

test("with this repository's watchDirectories edited code is reloaded, and without them doctor says so", async (t) => {
  const { watchDirectories } = JSON.parse(readFileSync(join(REPOSITORY, "host.json"), "utf8"));
  const library = JSON.stringify(createRequire(import.meta.url).resolve("@azure/functions"));
  const write = (root, body) =>
    writeFileSync(
      join(root, "dist/hello.js"),
      `require(${library}).app.http("hello", { handler: () => ({ body: "${body}" }) });`,
    );
  const [watched, unwatched] = [watchDirectories, undefined].map((folders) => {
    const root = createApp([], { hostJson: { customHandler: CUSTOM_HANDLER, watchDirectories: folders } });
    writeFileSync(join(root, "package.json"), '{ "main": "./dist/*.js" }');
    mkdirSync(join(root, "dist"));
    write(root, "before");
    return root;
  });
  await runPerdure(watched, ["build"]);
  const [content, warning] = await Promise.all(
    [watched, unwatched].map((root) => runPerdure(root, ["doctor"], env)),
  );
  assert.doesNotMatch(content.output, /watchDirectories/);
  assert.match(warning.output, /will not reload[^]*"watchDirectories":\s+\["dist"\]/);

  const host = await startFunctionsHost(watched, {
    env: { ...env, AZURE_FUNCTIONS_ENVIRONMENT: "Development" },
  });
  t.after(() => host.kill());
  write(watched, "after");
  const hello = async () => (await fetch(`${host.origin}/api/hello`)).text();
  await eventually(async () => (await hello().catch(() => "")) === "after");
});

/** Starts a host whose handler holds every partition, and is in an activity that will take an hour. */
async function startBusyHost(t, options) {
  const hubName = uniqueHubName();
  const root = await builtApp("durable", { hubName, perdure: { shutdownTimeout: "01:00:00" } });
  const host = await startFunctionsHost(root, { env: { ...env, HOLD_STEPS: "yes" }, ...options });
  t.after(() => host.kill());
  const body = JSON.stringify({ activity: "step", input: { step: 1, holdMs: 3_600_000 } });
  fetch(`${host.origin}/api/callActivity`, { method: "POST", body }).catch(() => {});
  await host.handler.waitForOutput(/began step 1/);
  const leases = async () => {
    let held = 0;
    for await (const row of openTable(`${hubName}Partitions`).listEntities()) if (row.CurrentOwner) held++;
    return held;
  };
  assert.ok((await leases()) > 0);
  return { host, leases };
}

test("on Ctrl+C the handler promises nothing, and gives up its leases without waiting for activities", async (t) => {
  const { host, leases } = await startBusyHost(t);
  await host.pressCtrlC(20_000);
  const { code, output } = await host.handler.ended;
  assert.deepEqual([code, await leases()], [0, 0]);
  assert.match(output, /Stopping. Work that is cut short will run again./);
  assert.doesNotMatch(output, /has finished|Ctrl\+C again/);
});

test("a handler whose host has died gives up its leases and ends", async (t) => {
  const { host, leases } = await startBusyHost(t, { ownProcess: true });
  const pid = await host.dieAlone();
  t.after(() => hasEnded(pid) || process.kill(pid, "SIGKILL"));
  await eventually(() => hasEnded(pid));
  assert.equal(await leases(), 0);
});

/** An orphan that nothing reaps, as in a container, is still listed. */
function hasEnded(pid) {
  try {
    process.kill(pid, 0);
    return process.platform === "linux" && /\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return true;
  }
}
