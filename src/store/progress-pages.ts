import { endOf, pageKey, type StreamState, type Stretch } from "../model/progress";
import { tolerating } from "../storage/errors";
import type { SideRows } from "./side-rows";

/** Few enough to hold in memory for each watcher. */
const PAGES_AT_ONCE = 16;

/** Reads the pages of one run's stream. One that is missing has been forgotten or purged since its ledger was read. */
export class ProgressPages {
  constructor(
    private readonly sideRows: SideRows,
    private readonly instanceId: string,
    private readonly runId: string,
  ) {}

  /** The next few from the page `from`, of which some or all may be missing. */
  async read({ nextPage }: StreamState, from: number): Promise<{ pages: Stretch[]; nextPage: number }> {
    const { sideRows, instanceId, runId } = this;
    const to = Math.min(from + PAGES_AT_ONCE, nextPage);
    const reading = sideRows.range(instanceId, pageKey(runId, from), pageKey(runId, to), to - from);
    const rows = (await tolerating(reading, "conflict")) ?? [];
    return { pages: rows.map(({ text }) => JSON.parse(text) as Stretch), nextPage: to };
  }

  /** A page from which `read` soon comes to the position, found by halving. */
  async find({ firstPage, nextPage }: StreamState, position: number): Promise<number> {
    let [low, high] = [firstPage, nextPage];
    while (position > 0 && high - low > PAGES_AT_ONCE) {
      const middle = Math.floor((low + high) / 2);
      const reading = this.sideRows.get(this.instanceId, pageKey(this.runId, middle));
      const text = await tolerating(reading, "conflict");
      if (text === undefined || endOf(JSON.parse(text) as Stretch) <= position) low = middle + 1;
      else high = middle + 1;
    }
    return low;
  }
}
