import type { InstanceFilter } from "../model/instance-filter";
import type { Page } from "../storage/port";
import type { Hub } from "../store/hub";
import { instanceConditions } from "./filters";
import type { Paging, PayloadOptions } from "./hub-requests";
import { type InstanceStatus, readPage, toStatus } from "./statuses";

/** Entities are left out. */
export type InstanceQuery = InstanceFilter &
  Paging &
  PayloadOptions & {
    readonly order?: "newest" | "id" | "any";
    /** Also those whose purge was cut short, for another to finish. */
    readonly withHalfPurged?: boolean;
  };

export interface VersionCount {
  readonly name: string;
  readonly version: string | null;
  unfinished: number;
  failed: number;
}

/** Finds and counts orchestration instances. */
export class HubListing {
  constructor(private readonly hub: Hub) {}

  /** A page may be short or empty and still continue. */
  async query(query: InstanceQuery): Promise<Page<InstanceStatus>> {
    return readPage(this.hub, instanceConditions(query), query, async (record) =>
      record.purging && !query.withHalfPurged
        ? undefined
        : toStatus(this.hub, record, query, { isListed: true }),
    );
  }

  /** Counts a few thousand at a time. The caller adds them up until there is no continuation. */
  async count(filter: InstanceFilter, from?: string): Promise<{ count: number; continuation?: string }> {
    const page = await this.query({
      ...filter,
      input: false,
      output: false,
      pageSize: 1000,
      continuation: from,
    });
    return { count: page.items.length, continuation: page.continuation };
  }
}
