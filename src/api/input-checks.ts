import { NonRetriableError } from "./errors";
import { recordValue } from "./recorded-values";
import type { InputIssue, SchemaIssue, StandardSchema } from "./schema";
import { checkSize, fromJson } from "./values";

const MOST_ISSUES = 20;
const LONGEST_MESSAGE = 500;
const LONGEST_PATH = 16;
const LONGEST_KEY = 100;

/** Judges a value in the JSON form in which it travels. Rejects with an `InvalidInputError` if the value is bad. */
export type InputCheck<Result = unknown> = (json: string | undefined) => Promise<Result>;

/** Gives the schema's output as a history keeps it, or undefined if that is the input unchanged. */
export type RecordingCheck = InputCheck<string | undefined>;

/** An app's checks. Each is undefined where there is nothing to check. */
export interface InputChecks {
  orchestration(name: string): RecordingCheck | undefined;
  event(name: string): RecordingCheck | undefined;
  update(name: string): RecordingCheck | undefined;
  operation(entityName: string, operationName: string): InputCheck | undefined;
}

/** Its message is logged, so only `issues` has the schema's words and paths, which may quote the input. */
export class InvalidInputError extends NonRetriableError {
  static override readonly name: string = "InvalidInputError";
  readonly issues: readonly InputIssue[];

  constructor(what: string, issues: readonly SchemaIssue[]) {
    const count = issues.length === 1 ? "1 issue" : `${issues.length} issues`;
    super(`${what} does not match its schema: ${count}.`);
    // Not `map`, which would keep a library's own subclass of Array.
    this.issues = Array.from({ length: Math.min(issues.length, MOST_ISSUES) }, (_, index) =>
      bounded(issues[index] as SchemaIssue),
    );
  }
}

export function checkIsSchema(schema: unknown, what: string): asserts schema is StandardSchema {
  const standard = (schema as Partial<StandardSchema> | null | undefined)?.["~standard"];
  if (standard?.version === 1 && typeof standard.validate === "function") return;
  throw new TypeError(
    `${what} must be a Standard Schema of version 1, such as one of Zod, Valibot or ArkType.`,
  );
}

/** Gives the schema's output. `what` names the value, as in `The input of "charge"`. */
export async function parse(schema: StandardSchema, value: unknown, what: string): Promise<unknown> {
  const result = await schema["~standard"].validate(value);
  if (result.issues) throw new InvalidInputError(what, result.issues);
  return result.value;
}

/** For a value that orchestrator code is to see. Replay reads the record, so no later schema can change it. */
export function recordingCheck(schema: StandardSchema, what: string): RecordingCheck {
  return async (json) => {
    const record = recordValue(await parse(schema, fromJson(json), what), what);
    if (record === json || record === recordValue(fromJson(json), what)) return undefined;
    checkSize(record, what);
    return record;
  };
}

export function eventDataCheck(schema: StandardSchema, eventName: string): RecordingCheck {
  return dataCheck(schema, `The data of the event "${eventName}"`);
}

export function updateInputCheck(schema: StandardSchema, updateName: string): RecordingCheck {
  return dataCheck(schema, `The input of the update "${updateName}"`);
}

/** The HTTP API takes null for no data, so a null that is refused gets a second try as that. */
function dataCheck(schema: StandardSchema, what: string): RecordingCheck {
  return async (json) => {
    try {
      return await recordingCheck(schema, what)(json);
    } catch (error) {
      if (!(error instanceof InvalidInputError) || json?.trim() !== "null") throw error;
      return recordValue(await parse(schema, undefined, what).catch(() => Promise.reject(error)), what);
    }
  };
}

export function inputOf(functionName: string): string {
  return `The input of "${functionName}"`;
}

function bounded({ message, path = [] }: SchemaIssue): InputIssue {
  const keys = Array.from(path, (segment) =>
    typeof segment === "object" && segment ? segment.key : segment,
  );
  return {
    message: cut(message, LONGEST_MESSAGE),
    path: keys.slice(0, LONGEST_PATH).map((key) => (typeof key === "number" ? key : cut(key, LONGEST_KEY))),
  };
}

function cut(value: string | symbol, longest: number): string {
  const text = String(value);
  return text.length > longest ? `${text.slice(0, longest)}…` : text;
}
