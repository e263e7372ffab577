import { isStorableId } from "../api/ids";
import { RequestError } from "../api/request-error";
import { IN_USE, type LimitRun } from "../model/limit-run";
import { LIMIT_PREFIX, type Waiter } from "../model/limits";
import type { Page } from "../storage/port";
import { unlessDamaged } from "../store/damage";
import type { Hub } from "../store/hub";
import { readWaiters } from "../store/line-rows";
import { compare, startingWith } from "./filters";
import type { Paging } from "./hub-requests";
import { consistently, readPage } from "./statuses";

/** Each costs a read of its ledger. */
const MOST_LIMITS_PER_PAGE = 100;
const USUAL_WAITERS_PER_PAGE = 100;

/** One key of one limit. */
export interface LimitStatus extends Pick<LimitRun, "rule" | "key" | "holders"> {
  readonly id: string;
  readonly waiting: number;
}

/** Reads who holds a limit's permits, and who waits for one. */
export class HubLimits {
  constructor(private readonly hub: Hub) {}

  /** Those that have holders or waiters. A page may be short or empty and still continue. */
  query({ pageSize = MOST_LIMITS_PER_PAGE, continuation }: Paging = {}): Promise<Page<LimitStatus>> {
    const where = [...startingWith(LIMIT_PREFIX), ...compare("CustomStatus", "eq", IN_USE)];
    const paging = { pageSize: Math.min(pageSize, MOST_LIMITS_PER_PAGE), continuation };
    return readPage(this.hub, where, paging, async ({ instanceId }) => {
      const run = await unlessDamaged(this.readRun(instanceId));
      if (run?.customStatus !== IN_USE) return undefined;
      const { rule, key, holders, line } = run;
      return { id: instanceId.slice(LIMIT_PREFIX.length), rule, key, holders, waiting: line.size ?? 0 };
    });
  }

  /** In the order in which they will be served. A page may be short or empty and still continue. */
  async waiters(id: string, paging: Paging = {}): Promise<Page<Waiter>> {
    const { pageSize = USUAL_WAITERS_PER_PAGE, continuation = "0" } = paging;
    if (!/^\d{1,15}$/.test(continuation))
      throw new RequestError("invalid", "The continuation token is not one that a query gave.");
    const instanceId = LIMIT_PREFIX + id;
    return consistently(async () => {
      const run = isStorableId(instanceId) ? await this.readRun(instanceId) : undefined;
      if (!run) throw new RequestError("notFound", "No limit has that id.");
      const { sideRows } = this.hub.history;
      const { waiters, next } = await readWaiters(
        sideRows,
        instanceId,
        run.line,
        Number(continuation),
        pageSize,
      );
      return { items: waiters, continuation: next?.toString() };
    });
  }

  private async readRun(instanceId: string): Promise<LimitRun | undefined> {
    const { run } = (await this.hub.history.readHead(instanceId)).ledger;
    return run?.kind === "limit" ? run : undefined;
  }
}
