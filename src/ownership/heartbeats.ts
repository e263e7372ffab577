import { tolerating } from "../storage/errors";
import { rowsOf } from "../storage/paging";
import type { Row } from "../storage/port";
import { timeOrZero } from "../store/columns";
import type { Hub } from "../store/hub";
import { hubNames } from "../store/names";
import { ServiceClock } from "../store/service-clock";
import { pLimit } from "../system/concurrency";
import { durationOf } from "./expiry";
import { renewalIntervalMs } from "./lease-store";
import { type Member, readMember, ROSTER_PARTITION } from "./roster";

/** The share of a lease's duration that a heartbeat may take to be stored. */
const GRACE = 1 / 10;
const LEAST_GRACE_MS = 1000;
const PARALLEL_READS = 16;

export interface Heartbeat extends Member {
  /** The time since the worker last signed the roster. */
  readonly silentMs: number;
}

/**
 * The workers whose leases have not lapsed, in order of id, for a process that has not been watching them. One that
 * looks late may only have another clock, so it is judged again by the storage service's.
 */
export async function readHeartbeats({ storage, settings, system, notes }: Hub): Promise<Heartbeat[]> {
  const table = storage.table(hubNames(settings).notesTable);
  const serviceClock = new ServiceClock(notes, system.clock);
  const rows = (await tolerating(rowsOf(table, ROSTER_PARTITION), "notFound")) ?? [];

  async function silenceOf(row: Row): Promise<number> {
    const statedMs = system.clock.now() - timeOrZero(row.columns.LastRenewal);
    if (!isLate(row, statedMs)) return statedMs;
    // Reading that clock takes a write, and writes that fail are one reason to be late.
    const hasServiceTime = await tolerating(
      serviceClock.refresh().then(() => true),
      "unavailable",
      "forbidden",
    );
    const now = hasServiceTime ? serviceClock.now() : system.clock.now();
    const latest = await table.get(ROSTER_PARTITION, row.rowKey);
    return latest ? now - latest.writtenAt : Infinity;
  }

  const heartbeats = await pLimit(PARALLEL_READS).map(rows, async (row) => {
    const silentMs = Math.max(Math.round(await silenceOf(row)), 0);
    return silentMs < durationOf(row) ? [{ ...readMember(row, isLate(row, silentMs)), silentMs }] : [];
  });
  return heartbeats.flat();
}

function isLate(row: Row, silentMs: number): boolean {
  const durationMs = durationOf(row);
  return silentMs > renewalIntervalMs(durationMs) + Math.max(durationMs * GRACE, LEAST_GRACE_MS);
}
