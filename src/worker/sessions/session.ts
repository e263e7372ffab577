import { kindOf } from "../../model/run";
import { nudge } from "../../step/outbound";
import { isFault } from "../../storage/errors";
import { DamageError } from "../../store/damage";
import type { StoredInstance } from "../../store/stored-instance";
import { DISPATCH_LOG, errorText, STORAGE_LOG } from "../../system/logger";
import type { WorkerContext } from "../context";
import type { Kind } from "../kinds/kind";
import type { Delivered } from "../queues/delivery";
import type { Chain } from "./chain";
import { Stepper } from "./stepper";

const INDEX_RETRY_MS = 30_000;

export interface SessionHost {
  /** Every chain that still has its anchor, in a session or not. */
  readonly chains: Set<Chain>;
  /** If so, a session closes when its run is promoted. */
  readonly keepsOnlyYoungRuns?: boolean;
  /** This many deliveries have been dealt with. */
  handled(count: number): void;
  /** The session has nothing to do and owes nothing. */
  idle(session: Session): void;
}

/** One instance's work on this worker: it gathers the messages, and does one thing at a time. */
export class Session {
  private readonly inbox = new Map<string, Delivered>();
  private readonly kind: Kind;
  private readonly stepper: Stepper;
  private working: Promise<void> | undefined;
  private indexing: "idle" | "underWay" | "failed" = "idle";
  /** Once closed, it takes no more steps and only settles what it owes. */
  private state: "open" | "closed" = "open";

  constructor(
    private readonly context: WorkerContext,
    readonly host: SessionHost,
    readonly instanceId: string,
    /** The instance's idle session under an earlier host. */
    earlier?: Session,
  ) {
    this.kind = context.kinds[kindOf(instanceId)];
    this.stepper = new Stepper(context, this.kind, instanceId, {
      chains: host.chains,
      wake: () => this.wake(),
    });
    if (earlier) this.stepper.inherit(earlier.stepper);
  }

  get instance(): StoredInstance | undefined {
    return this.stepper.instance;
  }

  deliver(delivered: Delivered): void {
    // Were both deliveries of one message in a step, the duplicate could delete what the other made an anchor.
    const twin = this.inbox.get(delivered.delivery.id);
    const [older, newer] =
      twin && twin.delivery.count > delivered.delivery.count ? [delivered, twin] : [twin, delivered];
    this.inbox.set(newer.delivery.id, newer);
    if (older) {
      older.delivery.putBack(0);
      this.host.handled(1);
    }
    this.wake();
  }

  putInboxBack(delaySeconds: number): void {
    for (const { delivery } of this.takeInbox()) delivery.putBack(delaySeconds);
  }

  /** Resolves once the session will commit no more. Running activities finish by themselves. */
  async close(): Promise<void> {
    this.state = "closed";
    this.wake();
    await this.working;
  }

  private wake(): void {
    if (this.working) return;
    // Starting a moment later lets the rest of a poll's messages join the step.
    this.working = Promise.resolve().then(() => this.work());
    this.context.background.add("work on an instance", this.working);
  }

  private async work(): Promise<void> {
    for (let job = this.nextJob(); job; job = this.nextJob()) {
      try {
        await job;
      } catch (error) {
        this.report(error);
        this.stepper.abandon(error);
      }
    }
    this.working = undefined;
    if (!this.stepper.liveChain()) this.host.idle(this);
  }

  /** Begins the most pressing thing, if there is any. */
  private nextJob(): Promise<void> | undefined {
    const { stepper } = this;
    const { instance } = stepper;
    const chain = stepper.liveChain();
    if (this.host.keepsOnlyYoungRuns && instance?.hasHistory) this.state = "closed";
    if (this.state === "closed") this.putInboxBack(0);
    if (!chain || !instance) return this.inbox.size > 0 ? this.step() : undefined;
    if (this.state === "closed") return this.settle(chain, instance);
    if (chain.row === "due") return this.reportProgress(chain, instance);
    if (this.inbox.size > 0 || chain.hasOutcomes || stepper.hasWork) return this.step();
    return chain.isEmpty && this.indexing !== "underWay" ? this.settle(chain, instance) : undefined;
  }

  private async step(): Promise<void> {
    const { stepper } = this;
    const hasCommitted = await this.kind.slots(async () => {
      if (this.state === "closed") return false;
      // A start that has a seat in a nursery brings its instance along, and takes a step of its own.
      const young = Array.from(this.inbox.values()).find((each) => each.young);
      const delivered = this.takeInbox(young && [young]);
      return (delivered.length > 0 || stepper.liveChain() !== undefined) && stepper.step(delivered);
    });
    if (hasCommitted) await stepper.sendOwed();
  }

  private async reportProgress(chain: Chain, instance: StoredInstance): Promise<void> {
    chain.row = "current";
    const youthLeftMs = this.stepper.holding?.mayHoldForMs ?? 0;
    if (youthLeftMs > 0) return chain.rowLags(youthLeftMs);
    await this.stepper.saveHeld();
    await instance.clearStoredOutbox();
    if (instance.hasNewsToPublish) await instance.publish();
    this.indexMeanwhile(chain, instance);
  }

  private async settle(chain: Chain, instance: StoredInstance): Promise<void> {
    await this.stepper.saveHeld();
    if (this.stepper.hasWork) return chain.break();
    await instance.publish();
    if (this.mayWaitForIndex(chain, instance)) {
      await instance.clearStoredOutbox();
      return this.indexMeanwhile(chain, instance);
    }
    await this.indexNow(instance);
    // Only now does the anchor cover nothing. A crash from here on brings back a mere duplicate, or a spare nudge.
    if (chain.isLive && chain.isEmpty) instance.forgetAnchor(chain.anchor.id);
    await instance.clearStoredOutbox();
    chain.leave();
  }

  /** An anchor that comes back has its tasks dispatched again, so one whose tasks are in queues must not linger. */
  private mayWaitForIndex(chain: Chain, { isIndexed, ledger }: StoredInstance): boolean {
    const hasTasks = Boolean(ledger.anchors[chain.anchor.id]?.length);
    return !isIndexed && !hasTasks && this.state === "open" && this.indexing === "idle";
  }

  /** I1. Steps go on while the entry waits for others to share its write, but the chain does not end. */
  private indexMeanwhile(chain: Chain, instance: StoredInstance): void {
    if (this.indexing === "underWay" || instance.isIndexed) return;
    this.indexing = "underWay";
    const ended = instance.index("soon").then(
      () => (this.indexing = "idle"),
      () => (this.indexing = "failed"),
    );
    const goingOn = ended.then((outcome) => {
      if (outcome === "failed" && chain.isLive && !chain.isEmpty) chain.rowLags();
      if (this.stepper.liveChain()) this.wake();
    });
    this.context.background.add("write the index", goingOn);
  }

  /** I1. No task is repeated for the sake of the index: if that cannot be written, a nudge takes the anchor's place. */
  private async indexNow(instance: StoredInstance): Promise<void> {
    const { queues, system } = this.context.hub;
    try {
      await instance.index("now");
    } catch (error) {
      const fields = { instanceId: this.instanceId, error: errorText(error) };
      system.logger.warn("Could not write the index", fields, STORAGE_LOG);
      await queues.send([nudge(this.instanceId, system, { dueAt: system.clock.now() + INDEX_RETRY_MS })]);
    }
    if (this.indexing === "failed") this.indexing = "idle";
  }

  private report(error: unknown): void {
    const { logger } = this.context.hub.system;
    const fields = { instanceId: this.instanceId, error: errorText(error) };
    if (isFault(error, "conflict", "notFound"))
      logger.debug("Another writer has changed the instance", fields, DISPATCH_LOG);
    else if (!(error instanceof DamageError))
      logger.warn("A step failed and will be tried again", fields, DISPATCH_LOG);
    this.context.repairs.lookInto(error);
  }

  private takeInbox(delivered = Array.from(this.inbox.values())): Delivered[] {
    for (const { delivery } of delivered) this.inbox.delete(delivery.id);
    this.host.handled(delivered.length);
    return delivered;
  }
}
