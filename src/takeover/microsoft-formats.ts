import { z } from "zod";
import type { EntityRequest } from "../model/entity-protocol";
import type { Payload } from "../model/history";
import type { LargeValues } from "../store/large-values";

// Microsoft's queue messages and entity state, as far as a takeover reads them. That engine writes nulls out.

const text = z
  .string()
  .nullish()
  .transform((value) => value ?? undefined);
const time = z.iso.datetime({ offset: true, local: true });
const instance = z.object({ InstanceId: z.string(), ExecutionId: text });

export const EventType = {
  ExecutionStarted: 0,
  ExecutionTerminated: 3,
  TaskScheduled: 4,
  TaskCompleted: 5,
  TaskFailed: 6,
  SubOrchestrationInstanceCompleted: 8,
  SubOrchestrationInstanceFailed: 9,
  TimerFired: 11,
  EventRaised: 15,
  GenericEvent: 17,
  ExecutionSuspended: 19,
  ExecutionResumed: 20,
} as const;

const event = z.object({
  EventType: z.int(),
  EventId: z.int(),
  Timestamp: time,
  Name: text,
  Version: text,
  Input: text,
  Result: text,
  Reason: text,
  Details: text,
  FailureDetails: z.looseObject({ ErrorType: z.string(), ErrorMessage: z.string() }).nullish(),
  Tags: z.record(z.string(), z.string().nullable()).nullish(),
  TaskScheduledId: z.int().optional(),
  TimerId: z.int().optional(),
  FireAt: time.optional(),
  ParentInstance: z
    .object({
      Name: z.string(),
      Version: z.string().nullable().default(null),
      TaskScheduleId: z.int(),
      OrchestrationInstance: z.object({ InstanceId: z.string(), ExecutionId: z.string() }),
    })
    .nullish(),
});

const envelope = z.object({
  /** Made anew for each send, so it tells a redelivery from another message. */
  ActivityId: z.string(),
  TaskMessage: z.object({ Event: event, OrchestrationInstance: instance }),
  Sender: instance.nullish(),
});

const stub = z.object({ CompressedBlobName: z.string().includes("/message-") });

const sortedRequest = z.object({
  op: z.string().nullish(),
  signal: z.boolean().optional(),
  input: text,
  id: z.string(),
  parent: text,
  parentExecution: text,
  due: time.nullish(),
  lockset: z.array(z.object({ name: z.string(), key: z.string() })).nullish(),
  pos: z.int().optional(),
  Timestamp: time.optional(),
  Predecessor: time.optional(),
});

const schedulerState = z.object({
  exists: z.boolean().optional(),
  queue: z.array(sortedRequest).nullish(),
  lockedBy: text,
  sorter: z
    .object({
      LastSentToInstance: z.record(z.string(), time).nullish(),
      ReceivedFromInstance: z
        .record(
          z.string(),
          z.object({
            Last: time,
            ExecutionId: text,
            Buffered: z.record(z.string(), sortedRequest).nullish(),
          }),
        )
        .nullish(),
      ReceiveHorizon: time.optional(),
    })
    .nullish(),
});

const release = z.object({ parent: z.string(), id: z.string() });

export type MicrosoftEvent = z.infer<typeof event>;
export type MicrosoftEnvelope = z.infer<typeof envelope>;
/** A request to an entity, with the stamps of Microsoft's sorter. */
export type SortedRequest = z.infer<typeof sortedRequest>;
export type SchedulerState = z.infer<typeof schedulerState>;

/** All that is known of a large message without its blob. */
export interface LostMessage {
  readonly blobName: string;
  readonly to: string;
  readonly eventType: string;
}

/** Undefined if the message is not Microsoft's. */
export async function readEnvelope(
  largeValues: LargeValues,
  messageText: string,
): Promise<MicrosoftEnvelope | LostMessage | undefined> {
  const outer = parseJson(
    messageText.startsWith("{") ? messageText : Buffer.from(messageText, "base64").toString(),
  );
  const blobName = stub.safeParse(outer).data?.CompressedBlobName;
  if (blobName === undefined) return envelope.safeParse(outer).data;
  const whole = await largeValues.find(blobName);
  if (whole !== undefined) return envelope.safeParse(parseJson(whole)).data;
  const eventType = /-(\w+)\.json\.gz$/.exec(blobName)?.[1] ?? "";
  return { blobName, to: blobName.slice(0, blobName.lastIndexOf("/")), eventType };
}

export function readRequest(json: Payload): SortedRequest | undefined {
  return sortedRequest.safeParse(parseJson(json)).data;
}

export function readRelease(json: Payload): z.infer<typeof release> | undefined {
  return release.safeParse(parseJson(json)).data;
}

export function readSchedulerState(json: Payload): SchedulerState {
  return schedulerState.parse(parseJson(json) ?? {});
}

export function toEntityRequest(request: SortedRequest): EntityRequest {
  const { op, signal, input, id, parent, parentExecution, lockset, pos } = request;
  return { op, signal, input, id, parent, parentExecution, lockset: lockset ?? undefined, pos };
}

/** Takes an activity's input out of its array, in which `durable-functions` has quoted text a second time. */
export function activityInput(arrayJson: Payload): Payload {
  const json = arrayJson?.slice(1, -1) || "null";
  if (json === "null") return undefined;
  const unquoted = json.startsWith('"') ? (JSON.parse(json) as string) : undefined;
  // A date is quoted only once.
  return typeof parseJson(unquoted) === "string" ? unquoted : json;
}

/** Epoch milliseconds. All times are UTC, but those that the sorter has moved on by a tick do not say so. */
export function parseTime(iso: string): number {
  return Date.parse(/(Z|[+-]\d\d:\d\d)$/.test(iso) ? iso : `${iso}Z`);
}

/** Undefined if it is not JSON. Drops the class names that .NET puts in objects. */
function parseJson(json: Payload): unknown {
  try {
    return JSON.parse(json ?? "", (key, value: unknown) => (key === "$type" ? undefined : value));
  } catch {
    return undefined;
  }
}
