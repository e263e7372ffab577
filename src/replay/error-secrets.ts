// An error's members are stored for as long as its instance, and shown to whoever reads the history. The errors of
// HTTP and database clients carry the credentials that they were sent with, so those are found by shape and by name.

export const REDACTED = "[redacted]";

/** Only names that mean nothing else: in a shop, `token` or `authorization` may be what the orchestrator needs. */
const SECRET_NAME = [
  "cookie|password|passwd|passphrase|pwd|secret|connection.?string",
  "(?:api|access|account|functions|master|private|sas|secret|shared|subscription).?key",
  "(?:access|api|auth|bearer|\\bid|refresh|sas|security|session).?token",
].join("|");
const SECRET_MEMBER = new RegExp(`(?:${SECRET_NAME})$`, "i");
const SECRET_HEADER =
  /(?<!www-)auth(?!or\b)|cookie|credential|(?<!idempotency-)key|password|secret|session|signature|token/i;
const WITH_SCHEME = /^(basic|bearer|digest|sharedkey(lite)?|token) \S/i;
/** Its members are messages about fields, such as `fieldErrors.password`. */
const ABOUT_FIELDS = /(errors|issues|messages|fields)$/i;

/** The first group of each is kept. */
const SECRETS_IN_TEXT = [
  new RegExp(`((?:[?&]sig|signature|${SECRET_NAME})=["']?)[^\\s&;"']+`, "gi"),
  /([?&](?:code|key|token)=)[^\s&;"']{20,}/gi,
  /(:\/\/[^\s/:@]*:)[^\s/@]+(?=@)/g,
  /(\bbearer )[\w.~+/-]{16,}=*/gi,
  /(\bauthorization"?: *"?(?:basic|digest|sharedkey(?:lite)?|token) )[^\r\n"]+/gi,
  new RegExp(`((?:${SECRET_NAME})": ?")[^"]+`, "gi"),
];

const ADDRESS_MEMBERS = ["url", "uri", "baseURL", "method", "host", "hostname"];

/** Any part of a request could be a credential: a header, the query or the body. */
export function isHttpRequest(name: string, value: object): boolean {
  // A list of headers is more likely a spreadsheet's.
  if (!("headers" in value) || Array.isArray(value.headers) || "status" in value || "statusCode" in value)
    return false;
  return /^(config|options|req|request)$/.test(name) || ADDRESS_MEMBERS.some((member) => member in value);
}

/** Headers whose names say nothing of what is safe: a request's, and those in a flat list. */
export function isUnsafeHeaders(name: string, owner: object): boolean {
  return /^(raw|request).?headers$/i.test(name) || (name === "headers" && isHttpRequest("", owner));
}

export function isSecret(name: string, value: unknown, ownerName: string): boolean {
  if (/^(response)?.?headers$/i.test(ownerName)) return SECRET_HEADER.test(name);
  if (/^credentials?$/i.test(name)) return true;
  if (typeof value !== "string") return false;
  if (/auth(orization)?$/i.test(name)) return WITH_SCHEME.test(value);
  return SECRET_MEMBER.test(name) && !ABOUT_FIELDS.test(ownerName);
}

/** Covers the keys in URLs, connection strings, and the text of headers and JSON. */
export function withoutSecrets(text: string): string {
  return SECRETS_IN_TEXT.reduce((rest, secret) => rest.replace(secret, `$1${REDACTED}`), text);
}
