/** A fault in Perdure itself. It must never be stored as a failure of the app's code. */
export class InvariantError extends Error {}

/** Stops the work at the cause, before more is stored. */
export function invariant(condition: unknown, rule: string): asserts condition {
  if (!condition) throw new InvariantError(`Perdure has broken a rule of its own: ${rule}.`);
}
