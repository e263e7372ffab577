import { parseIfJson } from "../bindings/bindings";
import { functionTable } from "../core/function-table";
import type { RouteParams } from "./route-template";

/** A member whose number has more digits than JavaScript keeps. */
const LONG_INTEGER = /"([^"\\]*)"\s*:\s*(-?\d{16,})\s*[,}]/g;

export interface RequestParts {
  readonly method: string;
  /** As the caller wrote it, not as a proxy passed it on. */
  readonly url: string;
  readonly headers: Record<string, string>;
  /** Those that the route's template gave a value. */
  readonly params: RouteParams;
  /** Every parameter of the template. */
  readonly paramNames: readonly string[];
  readonly body: Uint8Array | undefined;
}

/**
 * What `request.params` holds under the host: the route's parameters. With HTTP streams on, the library takes
 * them from the host's binding data instead, which has the query over the members of a JSON body, and the route's
 * over both.
 */
export function paramsOf({ url, headers, params, paramNames, body }: RequestParts): RouteParams {
  if (!usesHttpStreams()) return params;
  const members = body && Number(headers["content-length"]) > 0 ? membersOf(body) : [];
  const query = [...new URL(url).searchParams].filter(([name]) => name.toLowerCase() !== "code");

  // The host ignores case, and keeps the first spelling.
  const data = new Map<string, [name: string, value: string]>();
  for (const [name, value] of [...members, ...query]) {
    data.set(name.toLowerCase(), [data.get(name.toLowerCase())?.[0] ?? name, value]);
  }
  // A caller cannot fill an optional parameter of the route by other means.
  for (const name of paramNames) data.delete(name.toLowerCase());
  const given = [...data.values()].filter(([name]) => name !== "Query" && name !== "Headers");
  return { ...Object.fromEntries(given), ...params };
}

/** The text, numbers and booleans at the top of a JSON object, written as .NET writes them. */
function membersOf(body: Uint8Array): [name: string, value: string][] {
  const isObject = /^\s*\{/.test(new TextDecoder().decode(body.subarray(0, 1024)));
  const text = isObject ? new TextDecoder().decode(body) : "";
  const json = parseIfJson(text);
  if (typeof json !== "object" || json === null) return [];
  const digits = new Map(
    Array.from(text.matchAll(LONG_INTEGER), ([, name, number]) => [`${name}:${Number(number)}`, number]),
  );
  return Object.entries(json).flatMap(([name, value]): [string, string][] => {
    if (typeof value === "boolean") return [[name, value ? "True" : "False"]];
    if (typeof value === "number") return [[name, digits.get(`${name}:${value}`) ?? String(value)]];
    return typeof value === "string" ? [[name, value]] : [];
  });
}

let streamsAreOn = false;

/** The library does not tell of `enableHttpStream`, but with it on, it ignores the request that it is given. */
function usesHttpStreams(): boolean {
  if (streamsAreOn || !functionTable.model) return streamsAreOn;
  let wasRead = false;
  const input = {
    name: "request",
    get data(): undefined {
      wasRead = true;
      return undefined;
    },
  };
  void functionTable.model
    .getInvocationModel({
      invocationId: "probe",
      metadata: { name: "probe", bindings: { request: { type: "httpTrigger", direction: "in" } } },
      request: { inputData: [input] },
      log() {},
    })
    .getArguments();
  streamsAreOn = !wasRead;
  return streamsAreOn;
}
