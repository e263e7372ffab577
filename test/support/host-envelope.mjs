// How the Functions host writes and reads a custom handler's envelopes, quirks included.
import { hasLength } from "./host-routing.mjs";

const ISO_DATE = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,7})?(Z|[+-]\d\d:?\d\d)?$/;
const BASE64 = /^(?:[A-Za-z\d+/]{4})*(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/;

/** Objects stay objects, bytes become base64, dates lose their fraction, and all else is encoded twice. */
export function toWire(value) {
  if (Buffer.isBuffer(value)) return value.toString("base64");
  if (value instanceof Date) return value.toISOString().replace(/\.\d+/, "");
  return typeof value === "object" && !Array.isArray(value) ? value : JSON.stringify(value);
}

/** The members of a JSON message have been through the host's JSON reader. */
function asBindingData(value) {
  if (value instanceof Date) return value;
  const read = parseLikeHost(JSON.stringify(value));
  return read instanceof Date ? String(read) : read;
}

export function toMetadata(functionName, values) {
  const sys = { MethodName: functionName, UtcNow: new Date().toISOString(), RandGuid: crypto.randomUUID() };
  const kept = Object.entries({ ...values, sys }).filter(
    ([key, value]) => value !== null && !/trigger$/i.test(key),
  );
  return Object.fromEntries(kept.map(([key, value]) => [key, toWire(asBindingData(value))]));
}

export function toWireRequest(request, url, params, body) {
  const isBinary = /^(application\/octet-stream|multipart\/)/.test(request.headers["content-type"] ?? "");
  const query = [...url.searchParams.keys()].map((key) => [key, url.searchParams.getAll(key).join(",")]);
  return {
    Url: url.href,
    Method: request.method,
    Query: Object.fromEntries(query),
    Headers: request.headersDistinct,
    Params: params,
    Identities: [],
    ...(hasLength(request) && {
      Body: body.toString(isBinary ? "base64" : "utf8"),
    }),
  };
}

/** What the host's JSON reader makes of text that looks like a date, on a machine that runs in UTC. */
class ParsedDate extends Date {
  toString() {
    const [, year, month, day, time] = /^(\d+)-(\d+)-(\d+)T([\d:]+)/.exec(this.toISOString());
    return `${month}/${day}/${year} ${time}`;
  }
  toJSON() {
    return this.toISOString().replace(/\.?0*Z$/, "+00:00");
  }
}

/** JSON.parse as the host does it, wherever it reads JSON from a handler. */
export function parseLikeHost(json) {
  return JSON.parse(json, (_, value) => {
    if (typeof value !== "string") return value;
    const [, milliseconds] = /^\/Date\((-?\d+)\)\/$/.exec(value) ?? [];
    if (milliseconds) return new ParsedDate(Number(milliseconds));
    return ISO_DATE.test(value) ? new ParsedDate(value) : value;
  });
}

/** The messages that a queue gets for an output. Text that holds JSON is read once more. */
export function toMessages(value) {
  const holdsJson = typeof value === "string" && /^\s*(\{[^]*\}|\[[^]*\])\s*$/.test(value);
  return [holdsJson ? parseLikeHost(value) : value]
    .flat()
    .map((item) => (Buffer.isBuffer(item) ? item : Buffer.from(toText(item))));
}

function toText(value) {
  return typeof value === "object" && !(value instanceof Date) ? JSON.stringify(value) : String(value);
}

/** The value for each output binding, by name. Text that happens to be base64 becomes bytes. */
export function readOutputs(bindings, { Outputs, ReturnValue }) {
  const outputs = {};
  for (const { name, dataType } of bindings.filter(({ direction }) => direction === "out")) {
    const value = name === "$return" ? ReturnValue : Outputs?.[name];
    if (value === undefined || value === null) continue;
    const decodes =
      typeof value === "string" && dataType !== "binary" && BASE64.test(value.replace(/\s/g, ""));
    outputs[name] = decodes ? Buffer.from(value, "base64") : value;
  }
  return outputs;
}

/** A returned object is a response only if it has a body, and a named output ignores `status`. */
export function readResponse(bindingName, value = {}) {
  if (bindingName === "$return" && !("body" in value))
    return { status: 200, headers: {}, body: JSON.stringify(value) };
  const status = value.statusCode ?? (bindingName === "$return" ? value.status : undefined) ?? 200;
  const headers = Object.entries(value.headers ?? {}).map(([name, text]) => [name, toText(text)]);
  return { status: Number(status), headers: Object.fromEntries(headers), body: toText(value.body ?? "") };
}
