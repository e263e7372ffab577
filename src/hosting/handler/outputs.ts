import { isUtf8 } from "node:buffer";
import { parseIfJson } from "../bindings/bindings";
import type { BindingScope } from "../bindings/expressions";
import type { TypedData } from "../core/core-api";
import { type Binding, hasType, type HostFunction, RETURN_BINDING } from "../core/function-table";
import type { Outcome } from "../core/invoke";
import type { FunctionServices } from "../core/services";
import { toWebResponse } from "../http/messages";
import { holdsDateText, LOOKS_LIKE_BASE64, looksLikeDate } from "./envelope";

// Puts a function's outputs into the forms in which the host passes them on unchanged.

/** Outputs that take bytes, and make a message of each item of a list. */
const MESSAGE_TYPES = ["queue", "serviceBus", "eventHub"];
const BYTE_ORDER_MARK = "\uFEFF";

interface Sealing {
  readonly services: FunctionServices;
  readonly scope: BindingScope;
}

/** Never empty: the host would wait out `functionTimeout` for an answer that it reads as null. */
export async function sealEnvelope(
  { bindings }: HostFunction,
  outcome: Outcome,
  sealing: Sealing,
): Promise<{ Outputs: object; ReturnValue: unknown }> {
  const values = new Map<string, unknown>();
  const httpOutput = bindings.find((binding) => hasType(binding, "http"));
  if (httpOutput) values.set(httpOutput.name, await sealResponse(toWebResponse(outcome.httpResponse)));
  for (const { name, data } of outcome.outputs) {
    const binding = bindings.find((candidate) => candidate.name === name);
    if (data && binding) values.set(name, await sealOutput(binding, data, sealing));
  }
  const { [RETURN_BINDING]: ReturnValue, ...Outputs } = Object.fromEntries(values);
  return { Outputs, ReturnValue };
}

async function sealOutput(binding: Binding, data: TypedData, { services, scope }: Sealing): Promise<unknown> {
  if (data.bytes !== undefined) return asBytes(data.bytes);
  const text = data.json ?? data.string ?? String(data.int ?? data.double);
  // The host decodes any string that happens to be base64, so such text is encoded once more.
  if (data.json === undefined && (LOOKS_LIKE_BASE64.test(text) || looksLikeDate(text))) return asBytes(text);
  const value = parseIfJson(text);
  const plain = data.json === undefined ? text : value;
  if (!holdsDateText(value)) return plain;

  const takesMessages = MESSAGE_TYPES.some((type) => hasType(binding, type));
  const list: unknown[] | undefined = Array.isArray(value) ? value : undefined;
  if (hasType(binding, "blob") || (takesMessages && !list)) return asBytes(text);
  if (takesMessages && list && !list.some(looksLikeDate))
    return list.map((item) => (holdsDateText(item) ? JSON.stringify(item) : item));

  // The envelope has no form for the rest. A crash after this write repeats it, as one after the host's would.
  if (hasType(binding, "queue") || hasType(binding, "table")) {
    await services.storageBindings.write(binding, value, scope);
    return undefined;
  }
  if (takesMessages) {
    throw new Error(
      `The host would rewrite a date in a list of ${binding.type} messages. Send it alone, or inside an object.`,
    );
  }
  warnOnce(binding, scope.functionName, services);
  return plain;
}

function asBytes(content: string | Uint8Array): string {
  return Buffer.from(content).toString("base64");
}

const warned = new WeakSet<Binding>();

function warnOnce(binding: Binding, functionName: string, { logger }: FunctionServices): void {
  if (warned.has(binding)) return;
  warned.add(binding);
  logger.warn(
    `The host respells dates in a custom handler's ${binding.type} output: each keeps its instant, but not its ` +
      `offset or trailing zeros. Under the Node worker they stay as they are.`,
    { function: functionName },
  );
}

/** The host reads `statusCode`, not `status`, and needs a `body` key to take this for a response. */
async function sealResponse(response: Response): Promise<object> {
  const bytes = Buffer.from(await response.arrayBuffer());
  if (!isUtf8(bytes) || response.headers.getSetCookie().length > 1) {
    throw new Error(
      "A custom handler can return a binary body or several cookies only from a function without other bindings, " +
        "with customHandler.enableProxyingHttpRequest in host.json, under a host that is new enough to know it.",
    );
  }
  // Each prefix hides a date from the host, and is dropped by whoever reads a header or decodes text.
  const hidingDate = (prefix: string, text: string): string => (looksLikeDate(text) ? prefix + text : text);
  return {
    statusCode: response.status,
    headers: Object.fromEntries([...response.headers].map(([name, text]) => [name, hidingDate(" ", text)])),
    body: bytes.length > 0 ? hidingDate(BYTE_ORDER_MARK, bytes.toString()) : null,
  };
}
