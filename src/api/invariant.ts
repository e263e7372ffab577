export const BROKEN_INVARIANT = "Perdure has broken a rule of its own";

/** For what only a fault in Perdure can break. It stops the work at the cause, before more is stored. */
export function invariant(condition: unknown, rule: string): asserts condition {
  if (!condition) throw new Error(`${BROKEN_INVARIANT}: ${rule}.`);
}
