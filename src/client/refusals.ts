import { A_TIMEOUT, isTimeout } from "../api/arguments";
import { type Refusal, RequestError, UnconfirmedError } from "../api/request-error";
import { type InstanceRecord, isFinal } from "../model/instance-record";
import { StorageError } from "../storage/errors";

const MAX_NAME_LENGTH = 1024;
const MAX_REASON_LENGTH = 16_384;
export const LATEST_TIME = Date.UTC(9999, 11, 31);

export const REFUSAL_STATUS = {
  invalid: 400,
  notFound: 404,
  conflict: 409,
  finished: 410,
  tooLarge: 413,
} as const satisfies Record<Refusal, number>;

export function isRefusal(error: unknown, refusal: Refusal): error is RequestError {
  return error instanceof RequestError && error.refusal === refusal;
}

export function notFound(instanceId: string): RequestError {
  return new RequestError("notFound", `No instance with ID '${instanceId}' found.`);
}

/** For a refusal that cannot say that nothing has changed. */
export function unsettled(message: string): RequestError {
  return Object.assign(new RequestError("conflict", message), { mayHaveHappened: true });
}

/** A write that fails may have landed, or may land later. */
export async function confirmed<Result>(change: Promise<Result>): Promise<Result> {
  try {
    return await change;
  } catch (error) {
    throw error instanceof StorageError ? new UnconfirmedError(error) : error;
  }
}

export function existing(instanceId: string, record: InstanceRecord | undefined): InstanceRecord {
  if (!record || record.purging) throw notFound(instanceId);
  return record;
}

/** The row, unless it is another run's than the one that is asked for. */
export function ofRun(
  record: InstanceRecord | undefined,
  runId: string | undefined,
): InstanceRecord | undefined {
  return runId === undefined || record?.runId === runId ? record : undefined;
}

export function unfinished(instanceId: string, found: InstanceRecord | undefined): InstanceRecord {
  const record = existing(instanceId, found);
  if (isFinal(record.status))
    throw new RequestError("finished", `The instance '${instanceId}' is ${record.status}.`);
  return record;
}

export function checkNameLength(name: string | undefined, what: string): void {
  checkLength(name, what, MAX_NAME_LENGTH);
}

export function checkReason(reason: string | undefined): void {
  checkLength(reason, "A reason", MAX_REASON_LENGTH);
}

export function checkTime(time: number | undefined, what: string): void {
  if (time !== undefined && !(time >= 0 && time <= LATEST_TIME)) {
    throw new RequestError("invalid", `${what} must be a valid time between the years 1970 and 9999.`);
  }
}

export function checkTimeout(timeoutMs: unknown): void {
  if (timeoutMs !== undefined && !isTimeout(timeoutMs))
    throw new RequestError("invalid", `timeoutMs must be ${A_TIMEOUT}.`);
}

function checkLength(text: string | undefined, what: string, maxLength: number): void {
  if (text !== undefined && text.length > maxLength) {
    throw new RequestError("tooLarge", `${what} must not be longer than ${maxLength} characters.`);
  }
}

// Apps match on the two wordings below, which `durable-functions` derives from HTTP responses.

export function withStatusCode(error: RequestError): RequestError {
  const { refusal, message, issues, mayHaveHappened } = error;
  // `durable-functions` has no such refusal, so no app matches on its wording.
  if (issues || mayHaveHappened) return error;
  const details = JSON.stringify({ Message: message });
  return new RequestError(
    refusal,
    `The operation failed with an unexpected status code: ${REFUSAL_STATUS[refusal]}. Details: ${details}`,
  );
}

export function noSuchStatus(instanceId: string): RequestError {
  return new RequestError(
    "notFound",
    `DurableClient error: HTTP 404 response. We could not find any data for this instanceId: ${instanceId}.`,
  );
}
