import type { HttpRequest } from "@azure/functions";
import { parseIfJson } from "../bindings/bindings";
import type { TypedData } from "../core/core-api";
import { type Binding, hasType, type HostFunction } from "../core/function-table";
import type { Invocation } from "../core/invoke";
import { toHttpRequest, traceContextOf } from "../http/messages";
import { forCustomHandler } from "./function-folders";

// The JSON in which the Functions host sends a custom handler an invocation.

export interface RequestEnvelope {
  readonly Data?: Readonly<Record<string, unknown>>;
  readonly Metadata?: Readonly<Record<string, unknown>>;
}

interface EnvelopedRequest {
  readonly Url: string;
  readonly Method: string;
  readonly Headers?: Readonly<Record<string, string[]>>;
  /** An optional parameter that was left out is null. */
  readonly Params?: Record<string, string | null>;
  readonly Body?: string;
}

/** The content types whose bodies the host sends as base64. */
const BINARY_CONTENT = /^(application\/octet-stream|multipart\/)/i;
/** .NET ignores white space in base64. */
export const LOOKS_LIKE_BASE64 = /^[A-Za-z\d+/=\s]*$/;
/** The host's JSON reader takes these for dates, and writes them back in another form and time zone. */
const DATE_TEXT =
  /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,7})?([Zz]|[+-]\d\d:?(\d\d)?)?|\/Date\(-?\d+([+-]\d+)?\)\/)$/;

export function openEnvelope(
  target: HostFunction,
  { Data = {}, Metadata = {} }: RequestEnvelope,
): Invocation {
  const { trigger, bindings } = target;
  const httpRequest = hasType(trigger, "httpTrigger") ? openRequest(Data[trigger.name]) : undefined;
  const retry = Metadata.RetryContext as { RetryCount: number; MaxRetryCount: number } | undefined;
  return {
    httpRequest,
    inputData: bindings
      .filter((binding) => binding.direction === "in" && !hasType(binding, "httpTrigger"))
      .map((binding) => ({
        name: binding.name,
        data: decode(Data[binding.name], forCustomHandler(binding)),
      })),
    triggerMetadata: {
      ...droppedMetadata(trigger, Data[trigger.name], Metadata.Uri),
      ...Object.fromEntries(Object.entries(Metadata).map(([name, value]) => [name, decode(value)])),
      ...(!httpRequest && datedMembers(decode(Data[trigger.name], trigger), Metadata)),
    },
    traceContext: httpRequest && traceContextOf(httpRequest.headers),
    retryContext: retry && { retryCount: retry.RetryCount, maxRetryCount: retry.MaxRetryCount },
  };
}

/** The host leaves out every key that ends in "trigger", though a Node worker would get it. */
function droppedMetadata(
  trigger: Binding,
  data: unknown,
  uri: unknown,
): Record<string, TypedData | undefined> {
  if (hasType(trigger, "queueTrigger")) return { QueueTrigger: decode(data, trigger) };
  const blobUri = hasType(trigger, "blobTrigger") && decode(uri)?.string;
  if (!blobUri) return {};
  const { BlobClient }: typeof import("@azure/storage-blob") = require("@azure/storage-blob");
  const { containerName, name } = new BlobClient(blobUri);
  return { BlobTrigger: { string: `${containerName}/${name}` } };
}

/** The host copies the members of a JSON message into the metadata, and rewrites their dates on the way. */
function datedMembers(message: TypedData | undefined, metadata: object): Record<string, TypedData> {
  const json = parseIfJson(message?.string ?? "");
  const members = typeof json === "object" && json !== null ? Object.entries(json) : [];
  return Object.fromEntries(
    members
      .filter(([name, value]) => Object.hasOwn(metadata, name) && holdsDateText(value))
      .map(([name, value]) => [name, { json: JSON.stringify(value) }]),
  );
}

/** The trigger's metadata, as a binding's `{expressions}` see it. */
export function bindingDataOf({ triggerMetadata = {} }: Invocation): object {
  return Object.fromEntries(
    Object.entries(triggerMetadata).map(([name, data]) => [
      name,
      data?.json ? JSON.parse(data.json) : data?.string,
    ]),
  );
}

/** Objects arrive as they are, bytes as base64, and all else but dates as JSON inside a string. */
function decode(value: unknown, binding?: Binding): TypedData | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value !== "string") return { json: JSON.stringify(value) };
  if (binding && isBatch(binding)) return decodeBatch(JSON.parse(value) as string[], binding);
  if (binding?.dataType === "binary" && LOOKS_LIKE_BASE64.test(value))
    return { bytes: Buffer.from(value, "base64") };
  const decoded = parseIfJson(value);
  return { string: typeof decoded === "string" ? decoded : value };
}

function isBatch({ cardinality }: Binding): boolean {
  return typeof cardinality === "string" && cardinality.toLowerCase() === "many";
}

function decodeBatch(items: readonly string[], { dataType }: Binding): TypedData {
  return dataType === "binary"
    ? { collectionBytes: { bytes: items.map((item) => Buffer.from(item, "base64")) } }
    : { collectionString: { string: items } };
}

function openRequest(data: unknown): HttpRequest {
  const { Url, Method, Headers = {}, Params = {}, Body } = data as EnvelopedRequest;
  const headers = Object.fromEntries(
    Object.entries(Headers).map(([name, values]) => [name.toLowerCase(), values.join(",")]),
  );
  const encoding = BINARY_CONTENT.test(headers["content-type"] ?? "") ? "base64" : "utf8";
  const body = typeof Body === "string" ? Buffer.from(Body, encoding) : undefined;
  const params = Object.fromEntries(
    Object.entries(Params).filter((entry): entry is [string, string] => entry[1] !== null),
  );
  return toHttpRequest({ method: Method, url: Url, headers, params, paramNames: Object.keys(Params), body });
}

export function looksLikeDate(value: unknown): value is string {
  return typeof value === "string" && DATE_TEXT.test(value);
}

export function holdsDateText(value: unknown): boolean {
  return typeof value === "object" && value !== null
    ? Object.values(value).some(holdsDateText)
    : looksLikeDate(value);
}
