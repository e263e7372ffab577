import { isFault } from "../storage/errors";

/** Something that the hub stored has been deleted or spoilt from outside, so trying again will not help. */
export class DamageError extends Error {
  override readonly name = "DamageError";
}

/**
 * A blob or row that is missing has usually just been replaced, which `read` reports as a `conflict`. If what
 * named it is unchanged afterwards, nothing replaced it, and this fails with a `DamageError`.
 */
export async function checkingForDamage<Result>(
  read: () => Promise<Result>,
  isUnchanged: () => Promise<boolean>,
): Promise<Result> {
  try {
    return await read();
  } catch (cause) {
    if (cause instanceof SyntaxError)
      throw new DamageError("A row holds JSON that cannot be read.", { cause });
    if (isFault(cause, "conflict") && (await isUnchanged()))
      throw new DamageError((cause as Error).message, { cause });
    throw cause;
  }
}

/** Gives undefined when `read` meets damage. */
export async function unlessDamaged<Result>(read: Promise<Result>): Promise<Result | undefined> {
  try {
    return await read;
  } catch (error) {
    if (error instanceof DamageError) return undefined;
    throw error;
  }
}
