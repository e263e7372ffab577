import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, it } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { claimsOf, CONFINED, makeToken, startSecureAzurite, STORAGE } from "../sign-in/cloud.mjs";

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));

let azurite, tokenRequests, audience;
const tokenServer = createServer((request, response) => {
  tokenRequests.push(new URL(request.url, "http://127.0.0.1").searchParams);
  const token = makeToken(audience);
  response.writeHead(audience ? 200 : 400, { "content-type": "application/json" });
  response.end(
    JSON.stringify(
      audience
        ? { access_token: token, expires_on: String(claimsOf(token).exp) }
        : { message: "No such identity" },
    ),
  );
});

before(async () => {
  await once(tokenServer.listen(0, "127.0.0.1"), "listening");
  azurite = await startSecureAzurite();
});
after(async () => {
  tokenServer.close();
  await azurite.stop();
});

async function useEachService(credential, tokenAudience = STORAGE, moreEnv = {}) {
  [tokenRequests, audience] = [[], tokenAudience];
  const connection = { settingName: "Orders", serviceUris: azurite.endpoints, credential };
  const env = {
    ...CONFINED,
    IDENTITY_ENDPOINT: `http://127.0.0.1:${tokenServer.address().port}/token`,
    IDENTITY_HEADER: "test",
    AZURE_TOKEN_CREDENTIALS: "prod",
    ...moreEnv,
  };
  const args = [pathOf("use-each-service.mjs"), JSON.stringify(connection)];
  return JSON.parse((await promisify(execFile)(process.execPath, args, { env })).stdout);
}

for (const credential of [
  { kind: "managedIdentity" },
  { kind: "managedIdentity", clientId: "user-assigned" },
  { kind: "default", clientId: "hinted" },
]) {
  it(`reaches all three services with one token for ${JSON.stringify(credential)}`, async () => {
    assert.deepEqual(await useEachService(credential), ["done", "done", "done"]);
    assert.deepEqual(
      tokenRequests.map((query) => query.get("client_id")),
      [credential.clientId ?? null],
    );
  });
}

it("names the role for each service that refuses the token", async () => {
  const outcomes = await useEachService({ kind: "managedIdentity" }, "another audience");
  for (const [index, service] of ["Blob", "Queue", "Table"].entries()) {
    assert.match(outcomes[index], new RegExp(`^forbidden: .*Orders.*"Storage ${service} Data Contributor"`));
  }
});

it("says so when there is no token", async () => {
  for (const outcome of await useEachService({ kind: "managedIdentity" }, null)) {
    assert.match(outcome, /^forbidden: Cannot get a token for Orders/);
  }
});

it("uses the developer's sign-in", { skip: process.platform === "win32" }, async (test) => {
  const folder = await mkdtemp(join(tmpdir(), "perdure-az-"));
  test.after(() => rm(folder, { recursive: true }));
  const token = makeToken(STORAGE);
  const answer = JSON.stringify({ accessToken: token, expires_on: claimsOf(token).exp });
  await writeFile(join(folder, "az"), `#!/bin/sh\necho '${answer}'\n`, { mode: 0o755 });
  const env = { PATH: folder, HOME: folder, AZURE_TOKEN_CREDENTIALS: "dev" };
  assert.deepEqual(await useEachService({ kind: "default" }, null, env), ["done", "done", "done"]);
  assert.deepEqual(tokenRequests, []);
});
