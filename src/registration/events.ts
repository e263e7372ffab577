import { isDeepStrictEqual } from "node:util";
import { checkName } from "../api/arguments";
import type { DefinedEvent } from "../api/event";
import { checkIsSchema, eventDataCheck, type RecordingCheck, updateInputCheck } from "../api/input-checks";
import type { SchemaInput, SchemaOutput, StandardSchema } from "../api/schema";
import type { DefinedUpdate } from "../api/update";

type Kind = "event" | "update";
type ToJsonSchema = (options: { target: string }) => unknown;

/**
 * By the name in lower case, and then by the place of the definition. One name can have several without a
 * clash, since each bundle of an app has its own copy of a shared file.
 */
const schemasByName: Record<Kind, Map<string, Map<string, StandardSchema>>> = {
  event: new Map(),
  update: new Map(),
};

/**
 * One typed handle for waiting for an event and for raising it. A schema checks every event of this name in the app,
 * however it is raised. Call this at the top level of a file that the app loads.
 */
export function defineEvent<Schema extends StandardSchema>(
  eventName: string,
  input: Schema,
): DefinedEvent<SchemaInput<Schema>, SchemaOutput<Schema>>;
export function defineEvent<Data = void>(eventName: string): DefinedEvent<Data>;
export function defineEvent(eventName: string, input?: StandardSchema): DefinedEvent {
  checkName(eventName, "An event's name");
  if (input !== undefined) addSchema("event", eventName, input, defineEvent);
  return Object.freeze({ eventName, input });
}

/**
 * One typed handle for `df.onUpdate` and `client.update`. A schema checks every update of this name in the app. With
 * one, name the result's type as in `defineUpdate<typeof Budget, number>("setBudget", Budget)`.
 */
export function defineUpdate<Schema extends StandardSchema, Result = unknown>(
  updateName: string,
  input: Schema,
): DefinedUpdate<SchemaInput<Schema>, Result, SchemaOutput<Schema>>;
export function defineUpdate<Input = void, Result = unknown>(
  updateName: string,
): DefinedUpdate<Input, Result>;
export function defineUpdate(updateName: string, input?: StandardSchema): DefinedUpdate {
  checkName(updateName, "An update's name");
  if (input !== undefined) addSchema("update", updateName, input, defineUpdate);
  return Object.freeze({ updateName, input });
}

export function eventCheck(eventName: string): RecordingCheck | undefined {
  return checkOf("event", eventName, eventDataCheck);
}

export function updateCheck(updateName: string): RecordingCheck | undefined {
  return checkOf("update", updateName, updateInputCheck);
}

/** Undefined if no definition of the name has a schema. The data must pass them all. */
function checkOf(kind: Kind, name: string, checkWith: typeof eventDataCheck): RecordingCheck | undefined {
  const schemas = schemasByName[kind].get(name.toLowerCase());
  if (!schemas) return undefined;
  return async (json) => {
    const records = new Set<string | undefined>();
    for (const schema of new Set(schemas.values())) records.add(await checkWith(schema, name)(json));
    if (records.size > 1) throw clash(kind, name, [...schemas.keys()]);
    return [...records][0];
  };
}

/** The place of the definition is the caller of `define`. */
function addSchema(
  kind: Kind,
  name: string,
  schema: StandardSchema,
  define: (name: string) => unknown,
): void {
  checkIsSchema(schema, `The schema of the ${kind} "${name}"`);
  const site: { stack?: string } = {};
  Error.captureStackTrace(site, define);
  const place = site.stack?.split("\n")[1]?.trim() ?? "at an unknown place";
  const schemas = schemasByName[kind].get(name.toLowerCase()) ?? new Map<string, StandardSchema>();
  for (const [earlierPlace, earlier] of schemas)
    if (differVisibly(earlier, schema)) throw clash(kind, name, [earlierPlace, place]);
  schemasByName[kind].set(name.toLowerCase(), schemas.set(place, schema));
}

/** Only a library that can describe its schemas shows a difference before there is data to try them on. */
function differVisibly(first: StandardSchema, second: StandardSchema): boolean {
  if (first === second) return false;
  const [a, b] = [describe(first), describe(second)];
  return a !== undefined && b !== undefined && !isDeepStrictEqual(a, b);
}

function describe(schema: StandardSchema): unknown {
  const { jsonSchema } = schema["~standard"] as { jsonSchema?: { input: ToJsonSchema } };
  try {
    return jsonSchema?.input({ target: "draft-2020-12" });
  } catch {
    // JSON Schema cannot express every schema.
    return undefined;
  }
}

function clash(kind: Kind, name: string, places: readonly string[]): Error {
  const advice = "Names ignore case and hold for the whole app, so share one definition or rename one.";
  return new Error(
    [`The ${kind} "${name}" is defined with different schemas. ${advice}`, ...places].join("\n  "),
  );
}
