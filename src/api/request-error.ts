import type { InputIssue } from "./schema";

/** Why a request was refused. The management API answers 400, 404, 409, 410 and 413. */
export type Refusal = "invalid" | "notFound" | "conflict" | "finished" | "tooLarge";

/** A client's request was refused, and changed nothing. */
export class RequestError extends Error {
  override readonly name = "RequestError";
  /** Present if a schema refused the input: the first 20 things that it found. */
  declare readonly issues?: readonly InputIssue[];

  constructor(
    readonly refusal: Refusal,
    message: string,
    issues?: readonly InputIssue[],
  ) {
    super(message);
    if (issues) this.issues = issues;
  }
}

/** The JSON of a refusal over HTTP. */
export function refusalBody({ message, issues }: RequestError): object {
  return { Message: message, issues };
}
