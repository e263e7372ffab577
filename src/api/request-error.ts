import type { InputIssue } from "./schema";

/** Why a request was refused. The management API answers 400, 404, 409, 410 and 413. */
export type Refusal = "invalid" | "notFound" | "conflict" | "finished" | "tooLarge";

/** A client's request was refused, and changed nothing. */
export class RequestError extends Error {
  override readonly name = "RequestError";
  /** Present if a schema refused the input: the first 20 things that it found. */
  declare readonly issues?: readonly InputIssue[];
  /** Present on the rare refusal that leaves something under way, which its message names. */
  declare readonly mayHaveHappened?: true;

  constructor(
    readonly refusal: Refusal,
    message: string,
    issues?: readonly InputIssue[],
  ) {
    super(message);
    if (issues) this.issues = issues;
  }
}

/** A request failed in such a way that it may have taken effect, or may yet. Repeat it with its `idempotencyKey`. */
export class UnconfirmedError extends Error {
  override readonly name = "UnconfirmedError";
  readonly mayHaveHappened = true;
  declare readonly cause: Error;

  constructor(cause: Error) {
    super(`The request was not confirmed, and may still take effect: ${cause.message}`, { cause });
  }
}

/** The JSON of a refusal over HTTP. */
export function refusalBody({ message, issues, mayHaveHappened }: RequestError): object {
  return { Message: message, issues, mayHaveHappened };
}
