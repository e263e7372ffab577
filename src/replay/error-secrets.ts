// An error's members are stored for as long as its instance, and shown to whoever reads the history. The errors of
// HTTP and database clients carry the credentials that they were sent with, so those are found by shape and by name.

export const REDACTED = "[redacted]";

const SECRET_NAME = [
  "authorization|cookie|password|passwd|passphrase|secret|credentials?|connection.?string",
  "(?:api|access|account|functions|master|private|sas|secret|shared|subscription).?key",
  "(?:\\b|access|api|auth|bearer|\\bid|refresh|sas|security|session).?token",
].join("|");
const SECRET_MEMBER = new RegExp(`(?:${SECRET_NAME})$|^(?:auth|pass|pwd)$`, "i");
const SECRET_HEADER = /(?<!www-)auth|cookie|credential|key|password|secret|session|signature|token/i;

/** The first group of each is kept. */
const SECRETS_IN_TEXT = [
  new RegExp(`((?:[?&](?:code|key|sig)|signature|${SECRET_NAME})=)[^\\s&;"']+`, "gi"),
  /(:\/\/[^\s/:@]*:)[^\s/@]+(?=@)/g,
  /(\bbearer )[\w.~+/-]{16,}=*/gi,
  /(\bauthorization: *)[^\r\n]+/gi,
  new RegExp(`((?:${SECRET_NAME})": ?")[^"]+`, "gi"),
];

const ADDRESS_MEMBERS = ["url", "uri", "baseURL", "method", "host", "hostname", "path"];

/** Any part of a request could be a credential: a header, the query or the body. */
export function isHttpRequest(name: string, value: object): boolean {
  if (!("headers" in value) || "status" in value || "statusCode" in value) return false;
  return /^(config|options|req|request)$/.test(name) || ADDRESS_MEMBERS.some((member) => member in value);
}

/** Headers whose names say nothing of what is safe: a request's, and those in a flat list. */
export function isUnsafeHeaders(name: string, owner: object): boolean {
  return /^(raw|request).?headers$/i.test(name) || (name === "headers" && isHttpRequest("", owner));
}

export function isSecret(name: string, value: unknown, ownerName: string): boolean {
  if (/headers/i.test(ownerName)) return SECRET_HEADER.test(name);
  return typeof value === "string" && SECRET_MEMBER.test(name);
}

/** Covers the keys in URLs, connection strings, and the text of headers and JSON. */
export function withoutSecrets(text: string): string {
  return SECRETS_IN_TEXT.reduce((rest, secret) => rest.replace(secret, `$1${REDACTED}`), text);
}
