import type { InputIssue } from "../../api/schema";

// What the routes that change something have in common.
//
// The hub's key goes in the `x-functions-key` header, as it is or as `encodeURIComponent(key)`. A browser should
// send the second, since its headers hold only Latin-1 and are trimmed.
//
// A URL cannot hold every instance id or entity key in its path: `.` and `..` are folded away, and `$` is the empty
// key. So on any route `$` may stand in the path, with the text itself in the `id` parameter. That is right for every
// id and key, as in `POST /instances/$/terminate?id=..` and `GET /entities/counter/$?id=%24`.

/**
 * On `POST /orchestrators/{name}/{id?}`, on `restart`, `restartWithOptions`, `rewind` and `raiseEvent/{event}` of
 * `/instances/{id}`, and on `POST` and `DELETE /entities/{name}/{key}`. Other commands are safe to repeat with `runId`.
 */
export interface IdempotencyHeaders {
  /** 1 to 256 visible ASCII characters, such as a UUID. A repeat has no second effect, and gets the first answer. */
  readonly "Idempotency-Key"?: string;
}

/** `POST /orchestrators/{name}/{id?}` */
export interface StartParameters {
  /** Each as `key=value`, up to 10 times. A key has 1 to 64 characters, and a value up to 256. */
  readonly tag?: readonly string[];
  readonly version?: string;
  readonly startAt?: string;
  readonly timeoutMs?: string;
}

/**
 * On `cancel`, `terminate`, `suspend`, `resume`, `rewind`, `restart`, `restartWithOptions`, `raiseEvent/{event}` and
 * `update/{name}` of `/instances/{id}`, and on `DELETE /instances/{id}`.
 */
export interface RunParameters {
  /** From `details.runId`. The answer is 409 if another run has the instance id. */
  readonly runId?: string;
}

/** The 202 of a start or a restart. It has the instance's links too. */
export interface StartedJson {
  readonly id: string;
}

/** The body of an error. A 404 (no such instance) and a 410 (it has finished) have none. */
export interface ErrorJson {
  readonly Message: string;
  /** What a schema found. */
  readonly issues?: readonly InputIssue[];
  /** The cause of a 500. */
  readonly ExceptionMessage?: string;
  readonly ExceptionType?: string;
  /**
   * The request may have taken effect, or may yet. Repeat it with the same `Idempotency-Key`. Take the same to be
   * true of no answer at all, and of a 5xx without this body, which is a proxy's.
   */
  readonly mayHaveHappened?: true;
  /** On the 404 of `GET /instances/{id}?showDetails=true`, which has a body only while part of the run is stored. */
  readonly halfPurgedRunId?: string;
}
