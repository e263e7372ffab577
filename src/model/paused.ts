// Deciding a step is synchronous unless it has to wait, which it tells its caller by giving a `Paused`.

export type Eventually<Result> = Result | Paused<Result>;

/** The pages that a `BacklogReader` has missed, or the end of an async orchestrator's turn. */
export type Wait = "pages" | Promise<void>;

export class Paused<Result> {
  constructor(
    readonly waitsFor: Wait,
    readonly goOn: () => Eventually<Result>,
  ) {}
}

/** Calls `next` now, or once `result` is there. */
export function whenDone<Result, Next>(
  result: Eventually<Result>,
  next: (result: Result) => Eventually<Next>,
): Eventually<Next> {
  if (!(result instanceof Paused)) return next(result);
  return new Paused(result.waitsFor, () => whenDone(result.goOn(), next));
}

/** Only work that was given a backlog needs `fetchPages`. */
export async function finished<Result>(
  begun: Eventually<Result>,
  fetchPages?: () => Promise<void>,
): Promise<Result> {
  let result = begun;
  while (result instanceof Paused) {
    await (result.waitsFor === "pages" ? fetchPages?.() : result.waitsFor);
    result = result.goOn();
  }
  return result;
}
