import type { Failure, Payload } from "./history";

// What orchestrations and entities say to each other. Field names are those in Microsoft's histories.

export interface EntityAddress {
  /** Lower case. */
  readonly name: string;
  readonly key: string;
}

/** An operation or, with a `lockset`, a request for locks. Sent under the event name `op`. */
export interface EntityRequest {
  readonly op?: string | null;
  /** No response is wanted. */
  readonly signal?: boolean;
  readonly input?: Payload;
  /** Unique in the hub. The response is an event of this name. */
  readonly id: string;
  /** The sending instance, if it is not a client. */
  readonly parent?: string;
  readonly parentExecution?: string;
  /** ISO time before which a signal is not delivered. */
  readonly due?: string;
  /** Sorted. Each entity locks itself and passes the request on; the last one responds. */
  readonly lockset?: readonly EntityAddress[];
  readonly pos?: number;
}

/** Sent to each locked entity under the event name `release`. */
export interface LockRelease {
  readonly parent: string;
  /** The id of the lock request. */
  readonly id: string;
}

export interface EntityResponse {
  readonly result?: Payload;
  /** Present when the operation threw. */
  readonly exceptionType?: string;
  /** Missing only from failures that Microsoft's engine recorded. */
  readonly failure?: Failure;
}

export function entityInstanceId({ name, key }: EntityAddress): string {
  return `@${name.toLowerCase()}@${key}`;
}

export function entityAddress(instanceId: string): EntityAddress {
  const keyStart = instanceId.indexOf("@", 1);
  return { name: instanceId.slice(1, keyStart), key: instanceId.slice(keyStart + 1) };
}
