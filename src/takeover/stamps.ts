import { createHash } from "node:crypto";
import type { Stamp } from "../model/messages";
import { tolerating } from "../storage/errors";
import { readTime } from "../store/columns";
import { notesTable } from "../store/format";
import type { UnopenedHub } from "../store/hub";
import { parseTime, type SortedRequest } from "./microsoft-formats";

const PARTITION_KEY = "hub";
const ROW_KEY = "takeover";
const TICKS_PER_MS = 10_000;

/**
 * Gives Microsoft's messages stamps, the same ones in every process and on every delivery.
 *
 * Our places are microseconds, and Microsoft's sorter counts ticks of 100 ns, which a number cannot hold since
 * 1970. So ticks are counted back from the origin, the moment of the takeover. That keeps their order, and
 * puts them all before the places that Perdure gives out.
 */
export class Stamps {
  private originMs: number | undefined;

  constructor(private readonly hub: UnopenedHub) {}

  /** Of several first workers one wins, and all read what it wrote. No stamp is stored before this. */
  async fixOrigin(): Promise<void> {
    if (this.originMs !== undefined) return;
    const notes = notesTable(this.hub);
    const columns = { BegunAt: new Date(this.hub.system.clock.now()) };
    await tolerating(notes.write(PARTITION_KEY, { kind: "insert", rowKey: ROW_KEY, columns }), "conflict");
    const stored = readTime((await notes.get(PARTITION_KEY, ROW_KEY))?.columns.BegunAt);
    if (stored === undefined) throw new Error("The task hub's takeover record has gone.");
    this.originMs = stored;
  }

  /** Undefined for the year 1, which is .NET's "never". */
  place(iso: string | undefined): number | undefined {
    if (iso === undefined || iso.startsWith("0001-")) return undefined;
    // Only a client lacks the origin, and it commits nothing.
    const originMs = this.originMs ?? this.hub.system.clock.now();
    const ticksPastMs = Number((/\.\d{3}(\d{1,4})/.exec(iso)?.[1] ?? "").padEnd(4, "0"));
    return originMs * 1000 + (parseTime(iso) - originMs) * TICKS_PER_MS + ticksPastMs;
  }

  /** Undefined for the requests that Microsoft's sorter lets through: clients', scheduled ones and passed-on locks. */
  sorted({ parent, parentExecution, due, pos, Timestamp, Predecessor }: SortedRequest): Stamp | undefined {
    const seq = this.place(Timestamp);
    if (parent === undefined || seq === undefined || due || pos) return undefined;
    // After a quiet half hour a sender names no predecessor, yet its earlier requests may still be queued.
    return {
      from: sequenceOf(parent, parentExecution),
      seq,
      after: this.place(Predecessor),
      since: seq - 1,
    };
  }
}

/** The name of what one orchestration's execution, or one entity, sends. */
export function sequenceOf(instanceId: string, executionId: string | undefined): string {
  return digest(`${instanceId}/${executionId ?? ""}`);
}

/** For a message that names no predecessor. It is a sequence of its own, so only a repeat of it is a duplicate. */
export function loneStamp(identity: string, sentAt: number): Stamp {
  return { from: digest(identity), seq: sentAt * 1000 };
}

export function digest(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 20);
}
