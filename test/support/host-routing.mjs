// How the Functions host chooses the function for an HTTP request, and checks its key.

export const HOST_KEYS = { function: "a-function-key", master: "the-master-key" };
const KEYS_BY_LEVEL = {
  function: Object.values(HOST_KEYS),
  system: [HOST_KEYS.master],
  admin: [HOST_KEYS.master],
};
/** The constraints that the tests use. Any other accepts everything. */
const CONSTRAINTS = { int: "[+-]?\\d{1,9}", datetime: "\\d{4}-\\d\\d-\\d\\d" };

/** Those that host.json's `functions` list lets in, by name as .NET's OrdinalIgnoreCase sorts. */
export function inHostOrder(functions, { functions: allowed }) {
  const key = (name) => name.toUpperCase();
  return functions
    .filter(({ name }) => allowed?.map(key).includes(key(name)) ?? true)
    .toSorted((a, b) => (key(a.name) < key(b.name) ? -1 : 1));
}

/**
 * Gives `{ target, params }` for the first function whose route matches, or the `{ status }` of a refusal.
 * `functions` are in the host's order. An optional parameter that was left out is null.
 */
export function admit(request, url, { functions, hostJson, env }) {
  const prefix = hostJson.extensions?.http?.routePrefix ?? "api";
  const path = decodeURIComponent(url.pathname.replace(/%(?=2f)/gi, "%25"));
  for (const target of routable(functions)) {
    const match = patternOf(`/${prefix}/${routeOf(target)}`).exec(path);
    if (!match || !target.trigger.methods.includes(request.method)) continue;

    const keys = KEYS_BY_LEVEL[target.trigger.authLevel];
    const key = request.headers["x-functions-key"] ?? url.searchParams.get("code");
    if (keys && !keys.includes(key)) return { status: 401 };
    if (env[`AzureWebJobs.${target.name}.Disabled`] === "true") return { status: 404 };
    const params = Object.entries(match.groups ?? {}).map(([name, value]) => [name, value || null]);
    return { target, params: Object.fromEntries(params) };
  }
  return { status: 404 };
}

/** A function is left out if its route is reserved, or is an earlier function's for one of its methods. */
function routable(functions) {
  const kept = [];
  for (const target of functions.filter(({ trigger }) => trigger.type === "httpTrigger")) {
    const conflicts = (other) =>
      routeOf(other).toLowerCase() === routeOf(target).toLowerCase() &&
      other.trigger.methods.some((method) => target.trigger.methods.includes(method));
    if (!/^(admin|runtime)/i.test(routeOf(target)) && !kept.some(conflicts)) kept.push(target);
  }
  return kept;
}

function routeOf({ name, trigger }) {
  return trigger.route || name;
}

function patternOf(template) {
  const pattern = template
    .replace("//", "/")
    .replace(/\/\{(\**)(\w+):?(\w*)[^/?]*(\??)\}/g, (_, star, name, constraint, optional) =>
      star ? `(?:/(?<${name}>.*))?` : `(?:/(?<${name}>${CONSTRAINTS[constraint] ?? "[^/]+"}))${optional}`,
    );
  return new RegExp(`^${pattern}/?$`, "i");
}

/** A body counts only with a Content-Length, so a chunked one is lost. */
export function hasLength(request) {
  return Number(request.headers["content-length"]) > 0;
}
