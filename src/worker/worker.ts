import { once } from "node:events";
import type { ControlBody, WorkItem } from "../model/messages";
import type { Peer } from "../model/obstacle";
import type { Ownership } from "../ownership/ownership";
import type { Queue } from "../storage/port";
import type { Hub } from "../store/hub";
import { partitionOf } from "../store/keys";
import { PermitRows } from "../store/permit-rows";
import { isSharedByAccident } from "../store/sharing";
import type { Starter } from "../store/starter";
import { waitForAll } from "../system/clock";
import { ActivityPool } from "./activities/activity-pool";
import { Leftovers } from "./activities/leftovers";
import { RunWatch } from "./activities/run-watch";
import { SentItems } from "./activities/sent-items";
import { WorkItems } from "./activities/work-items";
import { BackgroundTasks } from "./background-tasks";
import type { WorkerContext } from "./context";
import { entityKind } from "./kinds/entity";
import { limitKind } from "./kinds/limit";
import { orchestrationKind } from "./kinds/orchestration";
import { scheduleKind, type TakeTick } from "./kinds/schedule";
import { InPlaceSessions } from "./nursery/in-place";
import { type Home, Nurseries } from "./nursery/nurseries";
import { Obstacles } from "./obstacles";
import { Peers } from "./peers";
import type { Program } from "./program";
import { type QueueConsumer, QueueReader } from "./queues/queue-reader";
import { createKeeper, type MessageKeeper } from "./renewal/keeper";
import { Repairs } from "./repairs";
import { ScheduleChecks } from "./schedules/check";
import type { Chain } from "./sessions/chain";
import { IdleSessions } from "./sessions/idle-sessions";
import { Partition } from "./sessions/partition";
import { Suspects } from "./suspects";
import { Waits } from "./waits";

/** How long a stop waits for storage after it has given up on running activities. */
const HAND_BACK_MS = 5000;
const STATUS_LAG_MS = 500;

export interface WorkerOptions {
  readonly ownership: Ownership;
  readonly keeper?: MessageKeeper;
  /** With 0 the status follows every commit, which leaves no time for a nursery. */
  readonly statusLagMs?: number;
  /** Slots shared with other workers of this process. */
  readonly activities?: ActivityPool;
  /** Sessions that outlive this worker. */
  readonly idleSessions?: IdleSessions;
  readonly peers?: Peers;
  /** Only the test kit delivers the ticks of schedules itself. */
  readonly takeTick?: TakeTick;
}

interface OpenPartition {
  readonly partition: Partition;
  readonly reader: QueueReader<ControlBody>;
}

/** Runs a hub's orchestrations, entities and activities in this process. It is started once and stopped once. */
export class Worker {
  private readonly context: WorkerContext;
  private readonly ownership: Ownership;
  private readonly peers: Peers;
  private readonly keeper: MessageKeeper;
  private readonly workItems: WorkItems;
  private readonly idleSessions: IdleSessions;
  private readonly nurseries: Nurseries;
  private readonly scheduleChecks: ScheduleChecks;
  private inPlace: { readonly home: InPlaceSessions; readonly nurseries: Nurseries } | undefined;
  private readonly owned = new Map<number, OpenPartition>();
  private readonly chains = new Set<Chain>();
  /** Aborted once the worker takes no more work. */
  private readonly stopped = new AbortController();
  /** Aborted once it has waited long enough for the work that it has. */
  private readonly endOfWaiting = new AbortController();
  private workItemReader: QueueReader<WorkItem> | undefined;
  private left: Promise<void> | undefined;

  constructor(
    private readonly hub: Hub,
    program: Program,
    options: WorkerOptions,
  ) {
    const { settings, system } = hub;
    const { ownership, keeper = createKeeper(system), statusLagMs = STATUS_LAG_MS } = options;
    const { activities = new ActivityPool(system.clock, settings.maxConcurrentActivityFunctions) } = options;
    const { peers = new Peers(hub) } = options;
    const background = new BackgroundTasks(system.logger);
    const obstacles = new Obstacles(hub, program, peers);
    const waits = new Waits(hub, peers, background);
    const runWatch = new RunWatch(hub);
    const permitRows = new PermitRows(hub.notes, system);
    this.ownership = ownership;
    this.peers = peers;
    this.keeper = keeper;
    this.context = {
      hub,
      program,
      activities,
      statusLagMs,
      runWatch,
      permitRows,
      sentItems: new SentItems(hub, background),
      leftovers: new Leftovers(activities, runWatch, background, this.stopped.signal),
      suspects: new Suspects(hub, activities),
      obstacles,
      waits,
      repairs: new Repairs(hub, background, this.stopped.signal),
      background,
      kinds: {
        schedule: scheduleKind(hub, program, peers, options.takeTick),
        orchestration: orchestrationKind(hub, program, obstacles, permitRows),
        limit: limitKind(hub, program, runWatch, permitRows),
        entity: entityKind(hub, program, obstacles, waits),
      },
      offerPartition: (instanceId, { suits }) =>
        ownership.offer(partitionOf(instanceId, settings.partitionCount), suits),
    };
    this.workItems = new WorkItems(this.context, () => ownership.isPrimaryApp, this.stopped.signal);
    this.idleSessions = options.idleSessions ?? new IdleSessions(hub);
    this.nurseries = new Nurseries(this.context, keeper, this.homeInPartitions());
    this.scheduleChecks = new ScheduleChecks(hub, program, peers, background, this.stopped.signal);
  }

  /** No message is being handled, no activity runs and nothing is owed. */
  get isIdle(): boolean {
    return (
      this.context.background.isIdle &&
      this.chains.size === 0 &&
      !this.readers().some(({ isOpening }) => isOpening)
    );
  }

  /** The longest that a message stays hidden after this worker dies. */
  get hideSeconds(): number {
    const { controlQueueVisibilityTimeoutMs, workItemQueueVisibilityTimeoutMs } = this.hub.settings;
    return Math.ceil(Math.max(controlQueueVisibilityTimeoutMs, workItemQueueVisibilityTimeoutMs) / 1000);
  }

  async start(): Promise<void> {
    this.hub.events.on("sent", this.onSent).on("published", this.context.runWatch.hear);
    if (this.context.statusLagMs > 0) this.hub.starters.add(this.nurseries);
    await this.ownership.start({
      acquired: (index) => this.acquire(index),
      drain: (index) => this.drain(index),
      changed: () => this.pollNow(),
      met: (peers) => this.meet(peers),
      runningActivities: () => this.context.activities.running,
      needsNoAppLease: () => isSharedByAccident(this.hub),
    });
    if (!this.stopped.signal.aborted) this.workItemReader = this.read(this.workItems);
  }

  /** In place of `start`, for a worker that reads no queue, and runs only what the result is given to start. */
  startInPlace(insure: Home["insure"]): Required<Omit<Starter, "partitionWanted">> {
    const home = new InPlaceSessions(this.context, this.chains, insure);
    const nurseries = new Nurseries(this.context, this.keeper, home);
    this.inPlace = { home, nurseries };
    return { start: (run) => nurseries.start(run), runsInPlace: (instanceId) => home.has(instanceId) };
  }

  pollNow(): void {
    for (const reader of this.readers()) reader.pollNow();
  }

  /** The polite stop of a process that is about to end, however long the platform lets it wait. */
  stop(): Promise<void> {
    this.context.background.add("record a polite stop", this.context.suspects.excuseAll());
    return this.leave(this.hub.settings.shutdownTimeoutMs);
  }

  /**
   * Gives up the partitions at once, waits up to `waitMs` for running activities, and hands back what is left.
   * A second call can shorten the wait.
   */
  leave(waitMs: number): Promise<void> {
    const cancel = this.hub.system.clock.after(waitMs, () => this.endOfWaiting.abort(null));
    this.left ??= this.finishWork();
    return this.left.finally(cancel);
  }

  private async finishWork(): Promise<void> {
    this.hub.events.off("sent", this.onSent).off("published", this.context.runWatch.hear);
    this.stopped.abort(null);
    this.hub.starters.delete(this.nurseries);
    this.nurseries.stop();
    this.inPlace?.nurseries.stop();
    const finished = Promise.all([
      this.ownership.stop(),
      this.workItemReader?.stop(),
      this.inPlace?.home.close(),
    ])
      .then(() => this.context.background.finished())
      .then(() => this.hub.index.flush());
    await Promise.race([finished, once(this.endOfWaiting.signal, "abort")]);
    const handingBack = this.context.background.finishedAfter(() => {
      this.workItems.handBack();
      for (const chain of this.chains) chain.handBack();
    });
    await waitForAll(this.hub.system.clock, HAND_BACK_MS, [handingBack]);
  }

  private homeInPartitions(): Home {
    const { settings, system } = this.hub;
    const partitionFor = (instanceId: string): Partition | undefined =>
      this.owned.get(partitionOf(instanceId, settings.partitionCount))?.partition;
    return {
      youthMs: this.context.statusLagMs,
      takesLoneStarts: false,
      takes: (instanceId) => partitionFor(instanceId) !== undefined,
      partitionWanted: () => [...this.owned.keys()][Math.floor(system.random.fraction() * this.owned.size)],
      deliver(instanceId, delivered) {
        const partition = partitionFor(instanceId);
        if (partition) partition.deliver(instanceId, delivered);
        else delivered.delivery.putBack(0);
      },
    };
  }

  private async meet(peers: readonly Peer[]): Promise<void> {
    const hasLostPeer = peers.length < this.peers.live.length;
    await this.peers.meet(peers);
    // A worker that has gone may have had the last word on a schedule.
    if (hasLostPeer && this.owned.size > 0) this.scheduleChecks.soon();
    else this.scheduleChecks.goOn();
  }

  private acquire(index: number): void {
    if (this.stopped.signal.aborted || this.owned.has(index)) return;
    const queue = this.hub.queues.controlQueues[index] as Queue;
    const partition = new Partition(this.context, queue, this.idleSessions, this.chains, this.nurseries);
    this.owned.set(index, { partition, reader: this.read(partition) });
    this.hub.ownedHere.add(index);
    this.scheduleChecks.soon();
  }

  private async drain(index: number): Promise<void> {
    const owned = this.owned.get(index);
    if (!owned) return;
    this.owned.delete(index);
    this.hub.ownedHere.delete(index);
    await Promise.all([owned.reader.stop(), owned.partition.close()]);
  }

  private read<Body>(consumer: QueueConsumer<Body>): QueueReader<Body> {
    return new QueueReader(this.context, this.keeper, consumer);
  }

  private readers(): QueueReader<unknown>[] {
    const readers: QueueReader<unknown>[] = Array.from(this.owned.values(), ({ reader }) => reader);
    return this.workItemReader ? [...readers, this.workItemReader] : readers;
  }

  private readonly onSent = (queueName: string, delaySeconds: number): void => {
    const { controlQueues, workItemQueue } = this.hub.names;
    const reader =
      queueName === workItemQueue
        ? this.workItemReader
        : this.owned.get(controlQueues.indexOf(queueName))?.reader;
    reader?.pollIn(delaySeconds);
  };
}
