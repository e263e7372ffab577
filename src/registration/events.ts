import { isDeepStrictEqual } from "node:util";
import { checkName } from "../api/arguments";
import type { DefinedEvent } from "../api/event";
import { checkIsSchema, eventDataCheck, type RecordingCheck } from "../api/input-checks";
import type { SchemaInput, SchemaOutput, StandardSchema } from "../api/schema";

type ToJsonSchema = (options: { target: string }) => unknown;

/**
 * By the event's name in lower case, and then by the place of the definition. One name can have several without a
 * clash, since each bundle of an app has its own copy of a shared file.
 */
const schemasByName = new Map<string, Map<string, StandardSchema>>();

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
  if (input !== undefined) {
    checkIsSchema(input, `The schema of the event "${eventName}"`);
    const site: { stack?: string } = {};
    Error.captureStackTrace(site, defineEvent);
    addSchema(eventName, input, site.stack?.split("\n")[1]?.trim() ?? "at an unknown place");
  }
  return Object.freeze({ eventName, input });
}

/** Undefined if no definition of the name has a schema. The data must pass them all. */
export function eventCheck(eventName: string): RecordingCheck | undefined {
  const schemas = schemasByName.get(eventName.toLowerCase());
  if (!schemas) return undefined;
  return async (json) => {
    const records = new Set<string | undefined>();
    for (const schema of new Set(schemas.values()))
      records.add(await eventDataCheck(schema, eventName)(json));
    if (records.size > 1) throw clash(eventName, [...schemas.keys()]);
    return [...records][0];
  };
}

function addSchema(eventName: string, schema: StandardSchema, place: string): void {
  const schemas = schemasByName.get(eventName.toLowerCase()) ?? new Map<string, StandardSchema>();
  for (const [earlierPlace, earlier] of schemas)
    if (differVisibly(earlier, schema)) throw clash(eventName, [earlierPlace, place]);
  schemasByName.set(eventName.toLowerCase(), schemas.set(place, schema));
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

function clash(eventName: string, places: readonly string[]): Error {
  const advice = "Names ignore case and hold for the whole app, so share one definition or rename one.";
  return new Error(
    [`The event "${eventName}" is defined with different schemas. ${advice}`, ...places].join("\n  "),
  );
}
