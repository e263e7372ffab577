import { createHash } from "node:crypto";
import { RequestError } from "../api/request-error";
import { DAY } from "../config/time-span";
import { currentFormat } from "../store/format";
import type { Hub } from "../store/hub";
import { NOTE_LIFE_MS, type NoteKinds, type StoredNote } from "../store/notes";

/** The notes and marks that a repeat relies on last a day longer, in case it waits in a queue. */
export const KEY_LIFE_MS = NOTE_LIFE_MS - DAY;
/** What a header carries unchanged. */
const KEY = /^[!-~]{1,256}$/;

type Note = NoteKinds["receipt"];
type Settled = Pick<Note, "instanceId" | "runId" | "rewinds" | "dueAt">;

export interface Receipt extends Note {
  readonly etag: string;
  /** This very try wrote it. */
  readonly isFirstTry: boolean;
}

/**
 * A request with an idempotency key. Its first try writes a receipt before anything else, which fixes the ids that
 * every try then uses. So each try can do the whole job, and all of them together do it once.
 */
export class KeyedRequest {
  private readonly subject: string;
  private readonly digest: string;

  /** Undefined without a key. The key is known only within `target`, and stands for `content` there. */
  static of(
    hub: Hub,
    key: string | undefined,
    target: readonly string[],
    content: readonly unknown[],
  ): KeyedRequest | undefined {
    if (key === undefined) return undefined;
    if (typeof key === "string" && KEY.test(key)) return new KeyedRequest(hub, [...target, key], content);
    throw new RequestError(
      "invalid",
      "An idempotency key must be 1 to 256 visible ASCII characters, with no space.",
    );
  }

  private constructor(
    private readonly hub: Hub,
    subject: readonly string[],
    content: readonly unknown[],
  ) {
    this.subject = JSON.stringify(subject);
    this.digest = createHash("sha256").update(JSON.stringify(content)).digest("base64url");
  }

  /** An earlier try's receipt. Refuses if the key was used for another request. */
  async find(): Promise<Receipt | undefined> {
    const stored = await this.hub.notes.read("receipt", this.subject);
    return stored && this.isCurrent(stored) ? this.checked(stored, false) : undefined;
  }

  /** Writes the receipt, or gives that of an earlier try. A crash after this leaves the job to a repeat. */
  async open(settled: Settled): Promise<Receipt> {
    const { notes, system } = this.hub;
    const format = await currentFormat(this.hub);
    const note = {
      id: system.random.id(),
      at: Math.floor(system.clock.now()),
      format,
      digest: this.digest,
      ...settled,
    };
    for (let expired: StoredNote<"receipt"> | undefined; ;) {
      const etag = await (expired
        ? notes.replace("receipt", this.subject, note, expired)
        : notes.insert("receipt", this.subject, note));
      if (etag) return { ...note, etag, isFirstTry: true };
      const stored = await notes.read("receipt", this.subject);
      // A lost reply makes the retry collide with our own write.
      if (stored && this.isCurrent(stored)) return this.checked(stored, stored.note.id === note.id);
      expired = stored;
    }
  }

  /** Tells later tries that there is nothing left to do. A conflict means that another try has. */
  async close(receipt: Receipt): Promise<void> {
    const note = { ...receipt, isDone: true, etag: undefined, isFirstTry: undefined };
    await this.hub.notes.replace("receipt", this.subject, note, receipt);
  }

  private isCurrent({ note }: StoredNote<"receipt">): boolean {
    return this.hub.system.clock.now() - note.at < KEY_LIFE_MS;
  }

  private checked({ note, etag }: StoredNote<"receipt">, isFirstTry: boolean): Receipt {
    if (note.digest !== this.digest) throw usedForAnother("request");
    return { ...note, etag, isFirstTry };
  }
}

/** A caller that names its run must not be told of another's. */
export function checkSameRun(receipt: Receipt | undefined, runId: string | undefined): void {
  if (receipt && runId !== undefined && receipt.runId !== runId) throw usedForAnother("run");
}

function usedForAnother(what: string): RequestError {
  return new RequestError(
    "invalid",
    `That idempotency key has been used for another ${what}. Repeat the first one exactly, or use a new key.`,
  );
}
