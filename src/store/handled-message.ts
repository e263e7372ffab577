import type { MessageReceipt, Queue } from "../storage/port";
import type { Hub } from "./hub";

/** Deletes a message and its blob. If that fails or the process dies first, it returns and is seen to be handled. */
export async function deleteHandled(
  { notes, largeValues }: Hub,
  queue: Queue,
  { id, popReceipt }: Pick<MessageReceipt, "id" | "popReceipt">,
  blob: string | undefined,
): Promise<void> {
  await queue.delete(id, popReceipt);
  if (blob === undefined) return;
  // A copy of the message may yet come, and must not take the blob for lost. A crash here leaves the blob.
  await notes.set("handled", blob, {});
  await largeValues.discard([blob]);
}
