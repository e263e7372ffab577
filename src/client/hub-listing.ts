import type { IndexEntry } from "../model/index-entry";
import type { InstanceFilter } from "../model/instance-filter";
import { isOverForGood, RUNTIME_STATUSES } from "../model/instance-record";
import type { Page } from "../storage/port";
import type { Hub } from "../store/hub";
import { pLimit } from "../system/concurrency";
import { confirm, findCandidates, type Order } from "./find-runs";
import type { Paging, PayloadOptions } from "./hub-requests";
import { checkedPage, type InstanceStatus, toStatus } from "./statuses";

const PARALLEL_READS = 16;
/** A count needs only the index, unless it is by the text of errors. */
const COUNTED_AT_ONCE = { entries: 5000, rows: 500 } as const;
const MAY_RUN_AGAIN = RUNTIME_STATUSES.filter((status) => !isOverForGood(status));

/** Entities are left out. */
export type InstanceQuery = InstanceFilter &
  Paging &
  PayloadOptions & {
    readonly order?: Order;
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
  query(query: InstanceQuery): Promise<Page<InstanceStatus>> {
    const { hub } = this;
    const { order = needsIndex(query) ? "newest" : "id" } = query;
    return checkedPage(query, async (pageSize, continuation) => {
      const page = await findCandidates(hub, { filter: query, order, pageSize, continuation });
      const statuses = await pLimit(PARALLEL_READS).map(page.items, async (candidate) => {
        const record = await confirm(hub, query, candidate);
        const isShown = record && (!record.purging || query.withHalfPurged);
        return isShown ? toStatus(hub, record, query, { isListed: true }) : [];
      });
      return { items: statuses.flat(), continuation: page.continuation };
    });
  }

  /** Counts a few thousand at a time. The caller adds them up until there is no continuation. */
  async count(
    filter: InstanceFilter & Pick<InstanceQuery, "order">,
    from?: string,
  ): Promise<{ count: number; continuation?: string }> {
    const { items, continuation } = await this.entries(filter, from, filter.order);
    return { count: items.length, continuation };
  }

  /** The runs that still need their code, since a failed one can be rewound. Added up like `count`. */
  async countVersions(from?: string): Promise<Page<VersionCount>> {
    const { items, continuation } = await this.entries({ runtimeStatus: MAY_RUN_AGAIN }, from);
    const counts = new Map<string, VersionCount>();
    for (const { name, version = null, status } of items) {
      const key = JSON.stringify([name.toLowerCase(), version]);
      const count = counts.get(key) ?? { name, version, unfinished: 0, failed: 0 };
      count[status === "Failed" ? "failed" : "unfinished"]++;
      counts.set(key, count);
    }
    return { items: [...counts.values()], continuation };
  }

  private entries(
    filter: InstanceFilter,
    from: string | undefined,
    order: Order = "any",
  ): Promise<Page<IndexEntry>> {
    const { hub } = this;
    const needsRows = filter.errorContains !== undefined;
    const pageSize = COUNTED_AT_ONCE[needsRows ? "rows" : "entries"];
    return checkedPage({ continuation: from }, async () => {
      const page = await findCandidates(hub, { filter, order, pageSize, continuation: from });
      const entries = await pLimit(PARALLEL_READS).map(page.items, async (candidate) =>
        !needsRows || (await confirm(hub, filter, candidate)) ? candidate.entry : [],
      );
      return { items: entries.flat(), continuation: page.continuation };
    });
  }
}

/** In the order of ids, these would have the whole table read. */
export function needsIndex(filter: InstanceFilter): boolean {
  const { completedFrom, completedTo, tags = {}, noVersion, onHold, errorContains } = filter;
  const hasBound = [completedFrom, completedTo, errorContains].some((value) => value !== undefined);
  return hasBound || Object.keys(tags).length > 0 || noVersion === true || onHold === true;
}
