import type { Message, Stamp } from "../model/messages";
import type { TakeoverContext } from "./context";
import type { MicrosoftCommits } from "./microsoft-commits";
import type { MicrosoftEvent } from "./microsoft-formats";

/** A message of Microsoft's, and the means to judge it. */
export interface Found extends TakeoverContext {
  readonly commitsOf: (instanceId: string) => Promise<MicrosoftCommits>;
  readonly event: MicrosoftEvent;
  readonly to: string;
  /** Undefined if it is for whichever execution has the id. */
  readonly executionId: string | undefined;
  readonly senderId: string;
  readonly timestamp: number;
  /** For use unless the message has a place in its sender's sequence. */
  readonly stamp: Stamp;
  readonly deliveries: number;
}

export type Translated = { readonly messages: Message[]; readonly dueAt?: number };
/** Undefined for a message that makes no sense, which is set aside. */
export type Translation = Translated | "later" | undefined;

/** Causes one commit for each `subject`, which stores the ledger and brings the Instances row up to date. */
export function nudgeOnce(subject: string): Message {
  return { kind: "nudge", stamp: { from: `takeover:${subject}`, seq: 1 } };
}
