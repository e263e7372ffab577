import { FORMAT_VERSION } from "../model/ledger";
import type { Peer } from "../model/obstacle";
import { creatingIfMissing, tolerating } from "../storage/errors";
import { rowsOf } from "../storage/paging";
import type { Row, Table } from "../storage/port";
import { readNumber, readText } from "../store/columns";
import type { HubAccess } from "../store/hub";
import { hubNames } from "../store/names";
import { durationOf, ExpiryWatch, renewalColumns } from "./expiry";
import type { Holder } from "./lease-store";

export const ROSTER_PARTITION = "workers";

export interface Presence {
  /** Grows whenever the worker changes a lease, so that others need only read the roster to notice. */
  readonly revision: number;
  /** The worker reads the roster often, so a partition handed to it will not lie idle. */
  readonly isWatching: boolean;
  readonly isLeaving: boolean;
  /** How many were running when it signed. No queue shows the local ones. */
  readonly activities: number;
}

export interface Member extends Holder, Peer, Presence {
  /** It has missed a renewal, though its leases have not lapsed yet. */
  readonly isLate: boolean;
  /** For people. A worker of format 1 gives none. */
  readonly name: string | undefined;
  /** Given only in local development, where others can tell whether it has ended. */
  readonly process: string | undefined;
}

export function readMember({ rowKey: id, columns }: Row, isLate: boolean): Member {
  return {
    id,
    version: readText(columns.WorkerVersion) || undefined,
    deployment: readText(columns.Deployment),
    format: readNumber(columns.Format) ?? 1,
    revision: Number(columns.Revision),
    isWatching: columns.IsWatching === true,
    isLeaving: columns.IsLeaving === true,
    activities: readNumber(columns.Activities) ?? 0,
    isLate,
    name: readText(columns.Name),
    process: readText(columns.Process),
  };
}

export function isStaying({ isLeaving, isLate }: Member): boolean {
  return !isLeaving && !isLate;
}

/**
 * The live workers, including those that own nothing. It is kept apart from the Partitions table, where
 * Microsoft's tools would count each row as a partition.
 */
export class Roster {
  private readonly table: Table;
  private readonly expiry: ExpiryWatch;
  private lapsed: { rowKey: string; etag: string }[] = [];

  constructor(private readonly hub: HubAccess) {
    this.table = hub.storage.table(hubNames(hub.settings).notesTable);
    this.expiry = new ExpiryWatch(hub.system.clock);
  }

  /** In order of id. */
  async read(): Promise<Member[]> {
    const rows = (await tolerating(rowsOf(this.table, ROSTER_PARTITION), "notFound")) ?? [];
    this.lapsed = rows.filter((row) => this.expiry.remainingMs(row) <= 0);
    return rows
      .filter((row) => !this.lapsed.includes(row))
      .map((row) => readMember(row, this.expiry.remainingMs(row) < durationOf(row) / 2));
  }

  async sign(holder: Holder, presence: Presence): Promise<void> {
    const columns = {
      WorkerVersion: holder.version,
      Deployment: holder.deployment,
      Format: FORMAT_VERSION,
      Revision: presence.revision,
      IsWatching: presence.isWatching,
      IsLeaving: presence.isLeaving,
      Activities: presence.activities,
      Name: this.hub.system.processName,
      Process: this.hub.system.machine?.ownProcess,
      ...renewalColumns(this.hub.system.clock, this.hub.settings.leaseDurationMs),
    };
    // After a crash the row lapses, and another worker removes it.
    await creatingIfMissing(this.table, () =>
      this.table.write(ROSTER_PARTITION, { kind: "upsert", rowKey: holder.id, columns }),
    );
  }

  async remove(id: string, etag?: string): Promise<void> {
    await tolerating(this.table.delete(ROSTER_PARTITION, id, etag), "notFound", "conflict");
  }

  /** Removes the rows that the last read found lapsed. A worker that was merely slow signs again. */
  async removeLapsed(): Promise<void> {
    await Promise.all(this.lapsed.map(({ rowKey, etag }) => this.remove(rowKey, etag)));
  }
}
