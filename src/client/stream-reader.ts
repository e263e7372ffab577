import type { EmittingActivity } from "../api/progress";
import { RequestError } from "../api/request-error";
import type { RuntimeStatus } from "../model/instance-record";
import { endOf, type StreamState, type Stretch } from "../model/progress";
import type { Hub } from "../store/hub";
import { ProgressPages } from "../store/progress-pages";
import type { Clock } from "../system/clock";
import type { StreamFeed } from "./stream-feed";

export interface StreamEntry {
  readonly position: number;
  readonly json: string;
  readonly time: number;
  readonly activity: EmittingActivity | undefined;
}

/** Has either entries, or the run's end, or neither if the wait was over first. */
export interface StreamPart {
  readonly entries: readonly StreamEntry[];
  readonly end?: RuntimeStatus;
}

/** One wait for news of an instance. */
export interface Lull {
  readonly instanceId: string;
  /** When storage is next worth a look. */
  readonly pauseMs: number;
  readonly timeoutMs: number;
  readonly over: AbortSignal;
}

interface ReaderHost {
  waitOut(lull: Lull): Promise<void>;
  closed(): void;
}

/** One watcher's place in a run's stream. It must be closed. */
export class StreamReader {
  private readonly pages: ProgressPages;
  /** A page at or before the one that has `position`, once that is known. */
  private page: number | undefined;
  private lull = new AbortController();
  private readonly wake = (): void => this.lull.abort(null);

  constructor(
    private readonly hub: Hub,
    private readonly feed: StreamFeed,
    /** Of the next entry. Undefined for the oldest that is kept. */
    private position: number | undefined,
    private readonly host: ReaderHost,
  ) {
    this.pages = new ProgressPages(hub.history.sideRows, feed.instanceId, feed.runId);
    feed.watchers.add(this.wake);
  }

  get runId(): string {
    return this.feed.runId;
  }

  get clock(): Clock {
    return this.hub.system.clock;
  }

  /** Waits for more, until the timeout or the signal. */
  async next(timeoutMs: number, signal?: AbortSignal): Promise<StreamPart> {
    const { feed, host, clock } = this;
    const deadline = clock.elapsed() + timeoutMs;
    signal?.addEventListener("abort", this.wake);
    try {
      while (!signal?.aborted) {
        this.lull = new AbortController();
        const { stream, end } = await feed.current();
        const entries = await this.read(stream);
        if (entries.length > 0) return { entries };
        const leftMs = deadline - clock.elapsed();
        if (end || leftMs <= 0) return { entries, end };
        const { instanceId, pauseMs } = feed;
        await host.waitOut({ instanceId, pauseMs, timeoutMs: leftMs, over: this.lull.signal });
      }
      return { entries: [] };
    } finally {
      signal?.removeEventListener("abort", this.wake);
    }
  }

  close(): void {
    if (this.feed.watchers.delete(this.wake)) this.host.closed();
  }

  /** Gives nothing only if the stream has no more. */
  private async read(stream: StreamState): Promise<StreamEntry[]> {
    const { pages } = this;
    while ((this.position ?? 0) < stream.tail.start) {
      const from = Math.max(this.page ?? (await pages.find(stream, this.position ?? 0)), stream.firstPage);
      if (from >= stream.nextPage) break;
      const found = await pages.read(stream, from);
      const entries = await this.take(found.pages);
      this.page = found.nextPage;
      if (entries.length > 0) return entries;
    }
    this.page = stream.nextPage;
    return this.take([stream.tail]);
  }

  private async take(stretches: readonly Stretch[]): Promise<StreamEntry[]> {
    const entries: StreamEntry[] = [];
    let next = this.position;
    for (const stretch of stretches) {
      if (stretch.start > (next ??= stretch.start)) throw await this.whyMissing(next);
      for (const entry of entriesOf(stretch)) if (entry.position >= next) entries.push(entry);
      next = Math.max(next, endOf(stretch));
    }
    this.position = next;
    return entries;
  }

  private async whyMissing(position: number): Promise<RequestError> {
    const { instanceId, runId } = this.feed;
    const { run } = (await this.hub.history.readHeadToDelete(instanceId)).ledger;
    const what = `The progress of '${instanceId}' at position ${position}`;
    return run?.runId === runId
      ? new RequestError("finished", `${what} is no longer kept. Watch without a position to get what is.`)
      : new RequestError("notFound", `${what} has been deleted with its run.`);
  }
}

function* entriesOf({ start, batches }: Stretch): Generator<StreamEntry> {
  let position = start;
  for (const { time, activity, values } of batches)
    for (const json of values) yield { position: position++, json, time, activity };
}

/** As the management API and the command line show it. The value goes out unparsed. */
export function entryJson({ position, json, time, activity }: StreamEntry): string {
  const marks = JSON.stringify({ time: new Date(time), activity });
  return `{"position":${position},"value":${json},${marks.slice(1)}`;
}
