import { checkInstanceId } from "../api/ids";
import { type InstanceRecord, isFinal } from "../model/instance-record";
import type { CommitNotice } from "../store/events";
import type { Hub } from "../store/hub";
import { sleep } from "../system/clock";
import type { OnRun } from "./hub-requests";
import { existing, ofRun } from "./refusals";
import { StreamFeed } from "./stream-feed";
import { type Lull, StreamReader } from "./stream-reader";

/** Opens the progress streams of a hub's runs. */
export class Streams {
  /** By instance id, the feed of each of its runs that has a reader. */
  private readonly feeds = new Map<string, Set<StreamFeed>>();

  constructor(
    private readonly hub: Hub,
    private readonly read: (instanceId: string) => Promise<InstanceRecord | undefined>,
  ) {}

  /** The test kit, whose time moves only while something waits for it, puts its own in place of this. */
  waitOut = ({ pauseMs, timeoutMs, over }: Lull): Promise<void> =>
    sleep(this.hub.system.clock, Math.min(pauseMs, timeoutMs), over);

  /** Refuses with `notFound`. */
  async open(instanceId: string, { runId, from }: OnRun & { from?: number } = {}): Promise<StreamReader> {
    checkInstanceId(instanceId);
    const record = existing(instanceId, ofRun(await this.read(instanceId), runId));
    const feed = this.feedOf(record);
    if (isFinal(record.status)) feed.doubt();
    return new StreamReader(this.hub, feed, from, {
      waitOut: (lull) => this.waitOut(lull),
      closed: () => this.dropIfUnwatched(feed),
    });
  }

  private feedOf(record: InstanceRecord): StreamFeed {
    const { instanceId } = record;
    if (this.feeds.size === 0)
      this.hub.events.on("committed", this.committed).on("published", this.published);
    const feeds = this.feeds.get(instanceId) ?? new Set();
    const feed =
      Array.from(feeds).find((each) => each.follows(record)) ??
      new StreamFeed(this.hub, record, () => this.read(instanceId));
    this.feeds.set(instanceId, feeds.add(feed));
    return feed;
  }

  private dropIfUnwatched(feed: StreamFeed): void {
    const feeds = this.feeds.get(feed.instanceId);
    if (feed.watchers.size === 0) feeds?.delete(feed);
    if (feeds?.size === 0) this.feeds.delete(feed.instanceId);
    if (this.feeds.size === 0)
      this.hub.events.off("committed", this.committed).off("published", this.published);
  }

  private readonly committed = ({ instanceId, run }: CommitNotice): void => {
    for (const feed of this.feeds.get(instanceId) ?? []) feed.hear(run);
  };

  private readonly published = ({ instanceId, status }: InstanceRecord): void => {
    if (isFinal(status)) for (const feed of this.feeds.get(instanceId) ?? []) feed.doubt();
  };
}
