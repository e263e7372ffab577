import { isEntityInstanceId } from "../../model/entity-protocol";
import { isRecording } from "../../model/ledger";
import type { Message } from "../../model/messages";
import { isFault, StorageError } from "../../storage/errors";
import { DamageError } from "../../store/damage";
import type { CancelTimer } from "../../system/clock";
import { DISPATCH_LOG, errorText } from "../../system/logger";
import type { WorkerContext } from "../context";
import { EntityHandler } from "../entity/entity-handler";
import { OrchestrationHandler } from "../orchestration/orchestration-handler";
import type { Delivery } from "../queues/delivery";
import { isSuspect } from "../suspects";
import { Chain } from "./chain";
import type { Change, Handler, Parcel } from "./change";
import { holdForRepair } from "./damaged";
import { nudge } from "./nudges";
import { StoredInstance } from "./stored-instance";

export interface Mail extends Parcel {
  readonly delivery: Delivery;
}

export interface SessionHost {
  /** Every chain whose anchor is still held, in a session or not. */
  readonly chains: Set<Chain>;
  /** This many deliveries have been dealt with. */
  handled(count: number): void;
  /** The session has nothing to do and owes nothing. */
  idle(session: Session): void;
}

interface Loaded {
  readonly instance: StoredInstance;
  readonly handler: Handler;
}

/** Does one instance's work on this worker, a step at a time: take messages, run the code, commit, dispatch. */
export class Session {
  private readonly inbox = new Map<string, Mail>();
  private loaded: Loaded | undefined;
  private chain: Chain | undefined;
  private working: Promise<void> | undefined;
  private cancelStatusTimer: CancelTimer | undefined;
  private isStatusDue = false;
  private isClosing = false;

  constructor(
    private readonly context: WorkerContext,
    readonly host: SessionHost,
    readonly instanceId: string,
  ) {}

  /** Undefined unless the session is worth keeping. */
  get cachedBytes(): number | undefined {
    const run = this.loaded?.instance.currentRun;
    return run && isRecording(run) ? this.loaded?.instance.bytes : undefined;
  }

  deliver(mail: Mail): void {
    // Were both deliveries of one message in a step, the duplicate could delete what the other made an anchor.
    const twin = this.inbox.get(mail.delivery.id);
    const [older, newer] = twin && twin.delivery.count > mail.delivery.count ? [mail, twin] : [twin, mail];
    this.inbox.set(newer.delivery.id, newer);
    if (older) {
      older.delivery.putBack(0);
      this.host.handled(1);
    }
    this.wake();
  }

  putMailBack(delaySeconds: number): void {
    for (const { delivery } of this.takeMail()) delivery.putBack(delaySeconds);
  }

  /** Resolves once the session will commit no more. Running activities finish by themselves. */
  async close(): Promise<void> {
    this.isClosing = true;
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
        await job();
      } catch (error) {
        this.abandon(error);
      }
    }
    this.working = undefined;
    if (!this.chain) this.host.idle(this);
  }

  private nextJob(): (() => Promise<void>) | undefined {
    if (this.chain && !this.chain.isLive) this.dropChain();
    const { chain, loaded } = this;
    if (this.isClosing) {
      this.putMailBack(0);
      return chain && loaded && (() => this.settle(chain, loaded));
    }
    if (chain && loaded && this.isStatusDue) return () => this.reportProgress(loaded.instance);
    if (this.inbox.size > 0 || (chain && (chain.outcomes.length > 0 || loaded?.handler.hasWork))) {
      return () => this.step();
    }
    return chain?.isEmpty && loaded ? () => this.settle(chain, loaded) : undefined;
  }

  private async step(): Promise<void> {
    const { entitySlots, orchestratorSlots } = this.context;
    const slots = isEntityInstanceId(this.instanceId) ? entitySlots : orchestratorSlots;
    const instance = await slots(async () => {
      if (this.isClosing) return undefined;
      const mail = this.takeMail();
      if (mail.length === 0 && !this.chain) return undefined;
      try {
        return await this.commitMail(mail);
      } catch (error) {
        await this.giveBack(mail, error);
        throw error;
      }
    });
    if (instance) await this.sendOwed(instance);
  }

  /** A commit that failed may have landed, and made any of these an anchor. */
  private async giveBack(mail: readonly Mail[], cause: unknown): Promise<void> {
    const unanchored = mail.filter(({ delivery }) => delivery !== this.chain?.anchor);
    try {
      if (cause instanceof DamageError) await holdForRepair(this.context, this.instanceId, unanchored, cause);
    } finally {
      for (const { delivery } of unanchored) delivery.retryLater(cause);
    }
  }

  /** Gives the instance if there was something to commit. */
  private async commitMail(mail: readonly Mail[]): Promise<StoredInstance | undefined> {
    const { clock } = this.context.hub.system;
    const startedAt = clock.elapsed();
    const { instance, handler } = await this.load(mail);
    const fresh = await this.withoutAnchors(instance, mail);
    if (this.chain && fresh.some((parcel) => recovers(parcel, this.chain))) this.chain.break();
    if (this.chain && !this.chain.isLive) this.dropChain();

    const outcomes = this.chain?.outcomes.slice() ?? [];
    const parcels = this.chain ? [{ messages: outcomes }, ...fresh] : fresh;
    const isSuspected =
      this.context.suspects.isUnstorable(this.instanceId) ||
      fresh.some(({ delivery }) => isSuspect(delivery.count));
    const change = await handler.handle(parcels, isSuspected);
    if (change) {
      await this.commit(instance, change, fresh, outcomes.length);
      const { run } = instance.ledger;
      const notice = run && { instanceId: this.instanceId, run, events: change.events };
      if (notice)
        this.context.hub.events.emit("committed", { ...notice, durationMs: clock.elapsed() - startedAt });
    } else {
      this.chain?.confirm(outcomes.length);
    }

    for (const { delivery, verdict, pauseSeconds = 0 } of fresh) {
      if (verdict === "forAnotherWorker") delivery.putBack(pauseSeconds);
      else if (verdict === "tooEarly") delivery.retryLater();
      else if (delivery !== this.chain?.anchor) delivery.finish();
    }
    return change && instance;
  }

  private async load(mail: readonly Mail[]): Promise<Loaded> {
    const { loaded: known, context, instanceId } = this;
    const isExpected = ({ messages }: Mail): boolean =>
      messages.length > 0 && messages.every((message) => known?.handler.isExpected(message));
    if (known && mail.every(isExpected)) return known;

    const claim = known ? undefined : firstClaim(mail);
    const instance = claim
      ? StoredInstance.claimed(context.hub, claim)
      : await StoredInstance.read(context.hub, instanceId, known?.instance);
    await instance.reconcileWithRow();
    if (instance === known?.instance) return known;
    // The sentinel has an ETag that this chain did not produce, so another worker may have deleted its anchor.
    this.chain?.break();
    const Kind = isEntityInstanceId(instanceId) ? EntityHandler : OrchestrationHandler;
    this.loaded = { instance, handler: new Kind(context, instance) };
    return this.loaded;
  }

  /**
   * An anchor that has come back cannot anchor anything new, as its last holder may yet delete it. It is
   * exchanged for a nudge, whose commit both ends the old chain and takes over what that chain owed.
   */
  private async withoutAnchors(instance: StoredInstance, mail: readonly Mail[]): Promise<Mail[]> {
    const { queues, system } = this.context.hub;
    const returned = mail.filter(({ delivery }) => Object.hasOwn(instance.ledger.anchors, delivery.id));
    for (const { delivery } of returned) {
      // A crash here brings the anchor back once more, and the second nudge finds nothing to take over.
      await queues.send([nudge(this.instanceId, system, { recovers: delivery.id })]);
      delivery.finish();
    }
    return mail.filter((parcel) => !returned.includes(parcel));
  }

  private async commit(
    instance: StoredInstance,
    change: Change,
    fresh: readonly Mail[],
    outcomeCount: number,
  ): Promise<void> {
    const chain = (this.chain ??= this.startChain(fresh));
    // A chain that has just broken has let go of its tasks, and must not tell the ledger that there are none.
    if (!chain.isLive) throw new StorageError("conflict", "The chain of commits has ended.");
    instance.ledger.anchors[chain.anchor.id] = chain.idsAfter(change, outcomeCount);
    const isFirst = !instance.hasHistory;
    await this.context.suspects.watchCommit(this.instanceId, instance.commit(change));
    // Nothing fences a first commit, so only the claim can show that this start has not already run and been purged.
    if (isFirst && !isEntityInstanceId(this.instanceId)) await instance.confirmClaim();
    // A chain that broke meanwhile hands its anchor back, and the anchor now covers these tasks too.
    if (!chain.isLive) return;
    chain.confirm(outcomeCount);
    chain.dispatch(change);
  }

  private startChain(fresh: readonly Mail[]): Chain {
    // Any other message may already have been deleted, as a duplicate, by a worker that received it after us.
    const anchor = fresh.find(({ verdict }) => verdict === "recorded")?.delivery;
    if (!anchor) throw new Error("A chain of commits must begin with a newly recorded message.");
    const chain = new Chain(this.context, this.instanceId, anchor, {
      changed: () => this.chain === chain && this.wake(),
      ended: () => this.host.chains.delete(chain),
    });
    this.host.chains.add(chain);
    return chain;
  }

  private async sendOwed(instance: StoredInstance): Promise<void> {
    // A caller that has its response must be able to read the effect.
    if (isEntityInstanceId(this.instanceId) && instance.ledger.outbox.length > 0) await instance.publish();
    await instance.sendOutbox();
    // A final row permits purge and the reuse of the id, so it comes after everything owed has been sent.
    if (instance.ledger.run?.end) await instance.publish();
    this.cancelStatusTimer ??= this.context.hub.system.clock.after(this.context.statusLagMs, () => {
      this.isStatusDue = true;
      this.wake();
    });
  }

  private async reportProgress(instance: StoredInstance): Promise<void> {
    this.stopStatusTimer();
    await instance.clearStoredOutbox();
    if (instance.hasNewsToPublish) await instance.publish();
  }

  private async settle(chain: Chain, { instance, handler }: Loaded): Promise<void> {
    if (handler.hasWork) return chain.break();
    await instance.publish();
    // Only now does the anchor cover nothing. A crash from here on brings back a mere duplicate, or a spare nudge.
    if (chain.isLive && chain.isEmpty) delete instance.ledger.anchors[chain.anchor.id];
    await instance.clearStoredOutbox();
    chain.leave();
  }

  /** After a storage fault nothing in memory can be trusted. The messages come back, and the instance is read again. */
  private abandon(error: unknown): void {
    const { logger } = this.context.hub.system;
    const fields = { instanceId: this.instanceId, error: errorText(error) };
    if (isFault(error, "conflict", "notFound"))
      logger.debug("Another writer has changed the instance", fields, DISPATCH_LOG);
    else if (!(error instanceof DamageError))
      logger.warn("A step failed and will be tried again", fields, DISPATCH_LOG);
    this.context.repairs.lookInto(error);
    this.loaded = undefined;
    this.chain?.break(error);
  }

  private dropChain(): void {
    this.chain = undefined;
    this.stopStatusTimer();
  }

  private stopStatusTimer(): void {
    this.cancelStatusTimer?.();
    this.cancelStatusTimer = undefined;
    this.isStatusDue = false;
  }

  private takeMail(): Mail[] {
    const mail = Array.from(this.inbox.values());
    this.inbox.clear();
    this.host.handled(mail.length);
    return mail;
  }
}

/** The claim to a new id, if these are the start message's first delivery and nothing else. */
function firstClaim(mail: readonly Mail[]): Extract<Message, { kind: "start" }>["claim"] {
  const [message] = mail.length === 1 && mail[0]?.delivery.count === 1 ? mail[0].messages : [];
  return message?.kind === "start" ? message.claim : undefined;
}

function recovers({ messages }: Mail, chain: Chain | undefined): boolean {
  return messages.some((message) => message.kind === "nudge" && message.recovers === chain?.anchor.id);
}
