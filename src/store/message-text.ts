import { z } from "zod";
import { FORMAT_VERSION } from "../model/ledger";
import { instanceId } from "../model/message-parts";
import { DamageError } from "./damage";
import type { LargeValues } from "./large-values";

/** Base64 leaves 48 KiB of a message's 64. */
export const MAX_INLINE_BYTES = 46_080;
/** No instance has this folder, so a purge never takes a message that is under way. */
const MESSAGE_FOLDER = "@messages/";
const NEWER_FORMAT_DELAY_SECONDS = 30;

const wrapper = z.object({
  perdure: z.int(),
  body: z.unknown().optional(),
  blob: z.string().startsWith(MESSAGE_FOLDER).optional(),
  to: instanceId.optional(),
});

export type Opened<Body> =
  /** Only a message of Microsoft's has a `place`, by which it is sorted among those received with it. */
  | { readonly kind: "read"; readonly body: Body; readonly blob?: string; readonly place?: number }
  /** Its blob is gone, as it is once a copy of the message has been handled. */
  | { readonly kind: "consumed"; readonly to: string; readonly blob?: string }
  /** This worker cannot handle it yet. */
  | { readonly kind: "later"; readonly delaySeconds: number }
  | { readonly kind: "unreadable"; readonly cause: string };

/**
 * The text of a queue message that carries `bodyJson`, by blob if it is large. It names the hub's `format`, so
 * that a worker which has slept through a rise leaves it to those that know the new one.
 */
export async function seal(
  largeValues: LargeValues,
  format: number,
  to: string,
  bodyJson: string,
): Promise<{ text: string; blob?: string }> {
  const inBase64 = (json: string): string => Buffer.from(json).toString("base64");
  if (Buffer.byteLength(bodyJson) <= MAX_INLINE_BYTES)
    return { text: inBase64(`{"perdure":${format},"body":${bodyJson}}`) };
  const blob = await largeValues.put(MESSAGE_FOLDER, "Message", bodyJson);
  return { text: inBase64(JSON.stringify({ perdure: format, to, blob })), blob };
}

/** Fails only when storage does. */
export async function open<Body>(
  largeValues: LargeValues,
  schema: z.ZodType<Body>,
  text: string,
): Promise<Opened<Body>> {
  const outer = parse(wrapper, Buffer.from(text, "base64").toString());
  if (outer.kind !== "read") return outer;
  const { perdure: format, body, blob, to } = outer.body;
  if (format > FORMAT_VERSION) return { kind: "later", delaySeconds: NEWER_FORMAT_DELAY_SECONDS };
  if (blob === undefined || to === undefined) return check(schema, body);
  try {
    const bodyJson = await largeValues.find(blob);
    if (bodyJson === undefined) return { kind: "consumed", to, blob };
    const inner = parse(schema, bodyJson);
    return inner.kind === "read" ? { ...inner, blob } : inner;
  } catch (error) {
    if (error instanceof DamageError) return { kind: "unreadable", cause: error.message };
    throw error;
  }
}

function parse<Body>(schema: z.ZodType<Body>, json: string): Opened<Body> {
  try {
    return check(schema, JSON.parse(json));
  } catch {
    return { kind: "unreadable", cause: "It is not base64 of JSON." };
  }
}

export function check<Body>(schema: z.ZodType<Body>, value: unknown): Opened<Body> {
  const { success, data, error } = schema.safeParse(value);
  return success ? { kind: "read", body: data } : { kind: "unreadable", cause: z.prettifyError(error) };
}
