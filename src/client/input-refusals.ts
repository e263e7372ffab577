import type { DefinedEvent } from "../api/event";
import {
  eventDataCheck,
  type InputCheck,
  inputOf,
  InvalidInputError,
  recordingCheck,
} from "../api/input-checks";
import { UnknownOperationError } from "../api/operation-table";
import { RequestError } from "../api/request-error";
import type { StandardSchema } from "../api/schema";
import type { Payload } from "../model/history";

export type Orchestration = string | { readonly functionName: string; readonly input?: StandardSchema };

/** What a schema itself throws is the app's fault and not the sender's, so it passes as it is. */
export async function refuseBadInput(check: InputCheck, json: Payload): Promise<void> {
  try {
    await check(json);
  } catch (error) {
    if (error instanceof InvalidInputError) throw new RequestError("invalid", error.message, error.issues);
    throw error instanceof UnknownOperationError ? new RequestError("invalid", error.message) : error;
  }
}

// A handle brings its check along, for a client that lacks the app's functions or addresses another hub.

export function checkOfOrchestration(orchestration: Orchestration): InputCheck | undefined {
  if (typeof orchestration === "string" || !orchestration.input) return undefined;
  return recordingCheck(orchestration.input, inputOf(orchestration.functionName));
}

export function checkOfEvent(event: string | DefinedEvent): InputCheck | undefined {
  return typeof event === "object" && event.input ? eventDataCheck(event.input, event.eventName) : undefined;
}
