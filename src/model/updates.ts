import { createHash } from "node:crypto";
import { z } from "zod";
import type { Failure, HistoryEvent, Payload, UpdateReceived } from "./history";
import { optionalText, stamp } from "./message-parts";

// An update's caller, and the holder of a callback's URL, learn what happened from a reply. A reply is committed in
// the ledger, and a later commit moves it to a side row. So no row can tell of a commit that never landed.

/** Of an update's input, of its result, and of a callback's body. In bytes of JSON. */
export const MAX_UPDATE_BYTES = 1024 * 1024;
const MOST_WAITING_UPDATES = 1000;
/** In characters. */
const MOST_WAITING_TEXT = 4 * 1024 * 1024;

/** A POST to a callback travels as an update, whose name is the digest of the URL's token. */
export const updateMessage = z.object({
  kind: z.enum(["update", "callback"]),
  stamp,
  runId: z.string(),
  /** A caller that saw the run fail has been told so, and a rewind must not apply its update after all. */
  rewinds: z.int(),
  updateId: z.string(),
  name: z.string(),
  input: optionalText,
});

export type UpdateResult =
  | { readonly outcome: "applied"; readonly result: Payload }
  /** The code had returned, though its work had yet to end. */
  | { readonly outcome: "late" }
  /** `failed`: its handler threw. `refused`: by its schema or `validate`. `unheard`: it could not wait for a handler. */
  | { readonly outcome: "failed" | "refused" | "unheard"; readonly failure: Failure };

export type UpdateReply = UpdateResult & Pick<UpdateReceived, "updateId" | "name">;

export interface CallbackChange {
  readonly name: string;
  readonly state: "open" | "used" | "expired" | "cancelled";
  readonly expiresAt?: number;
  /** The `updateId` of the POST that settled it. */
  readonly usedBy?: string;
}

export interface CallbackReply extends CallbackChange {
  readonly executionId: string;
}

export function updateKey(runId: string, updateId: string): string {
  return `update-${runId}-${digestOf(updateId)}`;
}

export function callbackKey(name: string): string {
  return `callback-${name}`;
}

/** What messages, side rows and a history's arrivals call a callback. It does not reveal the token. */
export function callbackName(token: string): string {
  return digestOf(token);
}

export function isUpdate(arrival: HistoryEvent | { readonly kind: string }): arrival is UpdateReceived {
  return "type" in arrival && (arrival.type === "UpdateReceived" || arrival.type === "CallbackReceived");
}

export function textLength({ name, input = "", parsed = "" }: UpdateReceived): number {
  return name.length + input.length + parsed.length;
}

/** Why no more updates may join those that wait, if none may. */
export function waitingRefusal(count: number, length: number): UpdateResult | undefined {
  if (count < MOST_WAITING_UPDATES && length < MOST_WAITING_TEXT) return undefined;
  return unheard(
    `The instance has ${count} updates waiting already, and the limit is ${MOST_WAITING_UPDATES} or 4 MiB. ` +
      "Send this one again later, under a new updateId.",
  );
}

export function unheard(errorMessage: string): UpdateResult {
  return { outcome: "unheard", failure: { errorType: "Error", errorMessage } };
}

export function replyTo({ updateId, name }: UpdateReceived, result: UpdateResult): UpdateReply {
  return { updateId, name, ...result };
}

function digestOf(text: string): string {
  return createHash("sha256").update(text, "utf16le").digest("hex").slice(0, 40);
}
