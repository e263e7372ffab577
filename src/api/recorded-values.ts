import { fromJson } from "./values";

// A schema's output as text in a history. It is JSON in which a value that JSON lacks is `{ "$": type, "value": … }`.

type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

const TAG = "$";

/** What an orchestrator is given for an input or an event. */
export function receivedValue({ input, parsed }: { input: string | undefined; parsed?: string }): unknown {
  return parsed === undefined ? fromJson(input || undefined) : decode(JSON.parse(parsed) as Json);
}

/** Throws for a value that could not be given back as it is. `what` names it in the error. */
export function recordValue(whole: unknown, what: string): string {
  function encode(value: unknown): Json {
    if (value === null || typeof value === "string" || typeof value === "boolean") return value;
    if (value === undefined) return tagged("undefined", null);
    if (typeof value === "bigint") return tagged("bigint", String(value));
    if (typeof value === "number") {
      if (Object.is(value, -0)) return tagged("number", "-0");
      return Number.isFinite(value) ? value : tagged("number", String(value));
    }
    if (typeof value !== "object") return refuse(typeof value);
    if (Array.isArray(value)) return Array.from(value, encode);
    if (!isPlain(value)) return encodeInstance(value);
    const entries = Object.entries(value).map(([key, item]): [string, Json] => [key, encode(item)]);
    return Object.hasOwn(value, TAG) ? tagged("Object", entries) : Object.fromEntries(entries);
  }

  /** By name, since a subclass would lose its methods, and Jest gives a test its own built-in classes. */
  function encodeInstance(value: object): Json {
    const type = value.constructor.name;
    if (type === "Date") return tagged(type, encode((value as Date).getTime()));
    if (type === "URL") return tagged(type, (value as URL).href);
    if (type === "Map" || type === "Set") return tagged(type, Array.from(value as Iterable<unknown>, encode));
    if (type === "Buffer" || type === "Uint8Array")
      return tagged(type, Buffer.from(value as Uint8Array).toString("base64"));
    return refuse(type);
  }

  function refuse(type: string): never {
    throw new TypeError(
      `${what} cannot be kept in a history, since its schema gives a value of type ${type}. A schema may give JSON, ` +
        `undefined, bigint, Date, URL, Map, Set, Buffer and Uint8Array. Make anything else in the orchestrator.`,
    );
  }

  return JSON.stringify(encode(whole));
}

function decode(json: Json): unknown {
  if (typeof json !== "object" || json === null) return json;
  if (Array.isArray(json)) return json.map(decode);
  if (!Object.hasOwn(json, TAG))
    return Object.fromEntries(Object.entries(json).map(([key, item]) => [key, decode(item)]));
  const value = decode(json.value ?? null);
  switch (json[TAG]) {
    case "undefined":
      return undefined;
    case "bigint":
      return BigInt(value as string);
    case "number":
      return Number(value);
    case "Object":
      return Object.fromEntries(value as [string, unknown][]);
    case "Date":
      return new Date(value as number);
    case "URL":
      return new URL(value as string);
    case "Map":
      return new Map(value as [unknown, unknown][]);
    case "Set":
      return new Set(value as unknown[]);
    case "Buffer":
      return Buffer.from(value as string, "base64");
    case "Uint8Array":
      return new Uint8Array(Buffer.from(value as string, "base64"));
    default:
      throw new TypeError(`The history has a value of the unknown type ${JSON.stringify(json[TAG])}.`);
  }
}

function tagged(type: string, value: Json): Json {
  return { [TAG]: type, value };
}

function isPlain(value: object): boolean {
  const prototype: object | null = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
