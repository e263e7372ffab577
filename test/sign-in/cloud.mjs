// What an identity talks to, on loopback: storage over TLS, Microsoft Entra ID, a managed identity and a topic.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { json, text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { startAzurite } from "../support/azurite.mjs";

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));
// Self-signed, for 127.0.0.1 only.
const CERTIFICATE = pathOf("../fixtures/loopback/certificate.pem");
const KEY = pathOf("../fixtures/loopback/key.pem");

export const STORAGE = "https://storage.azure.com";
/** Begins every secret of these tests, so that one search finds any of them. */
export const SECRET = "hush";
export const LOOPBACK_ONLY = pathOf("../support/loopback-only.cjs");
/** For any process that uses a credential. */
export const CONFINED = {
  NODE_EXTRA_CA_CERTS: CERTIFICATE,
  NODE_OPTIONS: `--require ${JSON.stringify(LOOPBACK_ONLY)}`,
};

const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
export const claimsOf = (token) => JSON.parse(Buffer.from(token.split(".")[1], "base64url"));

/** Azurite checks a token's claims but not its signature. */
export function makeToken(aud, sub) {
  const now = Math.floor(Date.now() / 1000);
  const claims = {
    aud,
    sub,
    iss: "https://sts.windows.net/test/",
    iat: now - 60,
    nbf: now - 60,
    exp: now + 3600,
  };
  return `${encode({ alg: "HS256", typ: "JWT" })}.${encode(claims)}.${SECRET}`;
}

export function assertNoSecret(output) {
  assert.doesNotMatch(output, new RegExp(`${SECRET}|sig=`));
}

export function startSecureAzurite() {
  return startAzurite({ args: ["--oauth", "basic", "--cert", CERTIFICATE, "--key", KEY] });
}

/** The app settings of the connection `name` that point at `azurite`, with `more` of its keys. */
export function identitySettings(name, { endpoints }, more = {}) {
  const uris = Object.entries(endpoints).map(([service, uri]) => [`${service}ServiceUri`, uri]);
  return Object.fromEntries(
    [...uris, ...Object.entries(more)].map(([key, value]) => [`${name}__${key}`, value]),
  );
}

/**
 * Gives `env` for a process, and lists of what the process then asked: `grants` of the authority,
 * `identities` of the managed identity's endpoint, and `events`. `refuses(path)` picks requests to refuse.
 */
export async function startCloud(test, { refuses = () => false } = {}) {
  const [grants, identities, events] = [[], [], []];

  async function answer(request) {
    const { pathname, searchParams } = new URL(request.url, origin);
    const tenant = pathname.split("/")[1];
    if (pathname === "/identity") {
      const query = Object.fromEntries(searchParams);
      identities.push(query);
      const access_token = makeToken(query.resource, query.client_id ?? query.mi_res_id ?? "system");
      return { access_token, expires_on: String(claimsOf(access_token).exp) };
    }
    if (pathname === "/topic") {
      events.push({ headers: request.headers, ...(await json(request))[0] });
      return {};
    }
    if (pathname.endsWith("/openid-configuration")) {
      return {
        issuer: `${origin}/${tenant}/v2.0`,
        authorization_endpoint: `${origin}/${tenant}/oauth2/v2.0/authorize`,
        token_endpoint: `${origin}/${tenant}/oauth2/v2.0/token`,
        jwks_uri: `${origin}/${tenant}/discovery/v2.0/keys`,
      };
    }
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    grants.push({ tenant, ...form });
    const audience = form.scope.replace(/\/+\.default.*/, "");
    return { token_type: "Bearer", expires_in: 3600, access_token: makeToken(audience, form.client_id) };
  }

  const tls = { cert: readFileSync(CERTIFICATE), key: readFileSync(KEY) };
  const server = createServer(tls, async (request, response) => {
    const body = await answer(request);
    const isRefused = refuses(request.url);
    response.writeHead(isRefused ? 401 : 200, { "content-type": "application/json" });
    response.end(
      JSON.stringify(isRefused ? { error: "invalid_client", error_description: "Not known here" } : body),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  test.after(() => server.close().closeAllConnections());
  const origin = `https://127.0.0.1:${server.address().port}`;
  const env = {
    ...CONFINED,
    AZURE_AUTHORITY_HOST: origin,
    IDENTITY_ENDPOINT: `${origin}/identity`,
    IDENTITY_HEADER: `${SECRET}-${randomUUID()}`,
    // Leaves out the sign-ins of whoever runs the tests.
    AZURE_TOKEN_CREDENTIALS: "prod",
  };
  return { env, grants, identities, events, topicEndpoint: `${origin}/topic` };
}
