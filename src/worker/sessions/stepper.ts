import { invariant } from "../../api/invariant";
import { type InstanceRecord, isClaim } from "../../model/instance-record";
import { endsChain, isReturnedAnchor } from "../../step/anchors";
import { decide } from "../../step/decide";
import type { Disposition, Inbound, Loaded, StepResult } from "../../step/step";
import { StorageError } from "../../storage/errors";
import { ClaimedInstance } from "../../store/claimed-instance";
import { DamageError, unlessDamaged } from "../../store/damage";
import type { CommitNotice } from "../../store/events";
import type { StoredInstance } from "../../store/stored-instance";
import type { WorkerContext } from "../context";
import type { Kind } from "../kinds/kind";
import { waitsForNursery } from "../nursery/recovery";
import type { Delivered, Held } from "../queues/delivery";
import { isSuspect } from "../suspects";
import { Chain } from "./chain";
import { holdForRepair, leaveOnHold } from "./on-hold";
import { mayRunAhead } from "./pipelining";
import { withoutTooOld } from "./too-old";

const NURSERY_WAIT_SECONDS = 1;

interface LoadedHere extends Loaded {
  readonly instance: StoredInstance;
  readonly inbound: readonly Delivered[];
  readonly returnedAnchors: readonly Delivered[];
}

export interface StepperHost {
  /** Every chain that still has its anchor, in a session or not. */
  readonly chains: Set<Chain>;
  /** There may be something new to do. */
  wake(): void;
}

type State =
  /** Nothing is known of the instance, or nothing that can be trusted. */
  | { readonly name: "unread" }
  /** This worker owes the instance nothing. Another may since have changed it, which a commit will find. */
  | { readonly name: "atRest"; readonly instance: StoredInstance }
  /** As an earlier worker of this process left it. Others may well have had it since, so no code runs before a read. */
  | { readonly name: "inherited"; readonly instance: StoredInstance }
  /** This worker owes tasks, messages or a status, and keeps an anchor until it no longer does. */
  | { readonly name: "chained"; readonly instance: StoredInstance; readonly chain: Chain };

/** Takes one instance through its steps: load, decide, commit, act. */
export class Stepper {
  private state: State = { name: "unread" };
  private memory: unknown;
  /** Of the steps that have been acted on ahead of their commit. */
  private unsavedNotices: CommitNotice[] = [];

  constructor(
    private readonly context: WorkerContext,
    private readonly kind: Kind,
    private readonly instanceId: string,
    private readonly host: StepperHost,
  ) {}

  get instance(): StoredInstance | undefined {
    return this.state.name === "unread" ? undefined : this.state.instance;
  }

  inherit({ instance, memory }: Stepper): void {
    if (instance) this.state = { name: "inherited", instance };
    this.memory = memory;
  }

  /** Leaves behind a chain that has ended, which sees to its anchor by itself. */
  liveChain(): Chain | undefined {
    const { state } = this;
    if (state.name !== "chained") return undefined;
    if (state.chain.isLive) return state.chain;
    this.state = { name: "atRest", instance: state.instance };
    return undefined;
  }

  get hasWork(): boolean {
    return this.instance !== undefined && this.kind.hasWork(this.instance, this.memory);
  }

  /** The instance, if it has steps that the History table lacks: in a nursery, or pipelined. */
  get holding(): ClaimedInstance | undefined {
    const { instance } = this;
    return instance instanceof ClaimedInstance && instance.holdsCommits ? instance : undefined;
  }

  /** Gives whether it committed, in which case `sendOwed` comes next. */
  async step(delivered: readonly Delivered[]): Promise<boolean> {
    const startedAt = this.context.hub.system.clock.elapsed();
    try {
      const loaded = await this.load(delivered);
      if (!loaded) {
        for (const { delivery } of delivered) delivery.putBack(NURSERY_WAIT_SECONDS);
        return false;
      }
      const result = await this.decide(loaded);
      const isSaved = await this.commit(loaded, result);
      await this.act(loaded, result, isSaved, startedAt);
      return result.commit !== undefined;
    } catch (error) {
      await this.giveBack(delivered, error);
      throw error;
    }
  }

  /** Gives nothing if a nursery has the instance's run, or if a seat has come for an instance that is under way. */
  private async load(delivered: readonly Delivered[]): Promise<LoadedHere | undefined> {
    const young = delivered[0]?.young;
    if (young && this.liveChain()) return undefined;
    if (young) this.forget({ name: "atRest", instance: young });
    const instance = young ?? (await this.currentInstance(delivered));
    if (!young && (await waitsForNursery(this.context.hub, instance))) return undefined;
    const returnedAnchors = delivered.filter((each) => isReturnedAnchor(instance.ledger, each));
    const others = delivered.filter((each) => !returnedAnchors.includes(each));
    await instance.readFor(others);
    const inbound = await withoutTooOld(this.context.hub, instance, others);
    const own = this.liveChain();
    if (own && inbound.some((each) => endsChain(each, own.anchor.id))) own.break();

    const chain = this.liveChain()?.snapshot();
    // An activity's progress is stamped, since some of it may come again by the queue.
    if (chain?.outcomes.some(({ kind }) => kind === "progress"))
      await instance.readFor([{ delivery: { id: chain.anchorId, count: 1 }, messages: chain.outcomes }]);
    const facts = await this.kind.load(instance, inbound, chain !== undefined);
    const { settings, system } = this.context.hub;
    return { instance, memory: this.memory, inbound, returnedAnchors, chain, settings, system, ...facts };
  }

  /** Reads storage only if the messages give reason to doubt what is known. */
  private async currentInstance(delivered: readonly Delivered[]): Promise<StoredInstance> {
    if (this.holding && !this.liveChain()) this.forget({ name: "unread" });
    if (delivered.length > 0) await this.saveHeld();
    const { kind, instance: known } = this;
    if (!known) {
      // A start's copy of its claim saves reading. If the id has a history after all, the first commit is refused.
      const claim = firstClaim(delivered);
      const instance = kind.open(this.instanceId, claim);
      if (!instance.record) await instance.read();
      this.state = { name: "atRest", instance };
      return instance;
    }
    const isExpected = ({ messages }: Inbound): boolean =>
      messages.length > 0 && messages.every((message) => kind.expects(known, this.memory, message));
    const isInherited = this.state.name === "inherited";
    if (isInherited) this.state = { name: "atRest", instance: known };
    if ((!isInherited && delivered.every(isExpected)) || (await known.read()) === "unchanged") return known;
    // A2: the sentinel has an ETag that this chain did not produce, so another worker may have deleted its anchor.
    this.liveChain()?.break();
    this.memory = undefined;
    return known;
  }

  /** Runs the app's code, so it is watched in case it is what ends the process. */
  private decide(loaded: LoadedHere): Promise<StepResult> {
    const { suspects } = this.context;
    const isRepeated = loaded.inbound.some(({ delivery }) => isSuspect(delivery.count));
    const attempt = this.kind.attempt(loaded, isRepeated || suspects.isUnstorable(this.instanceId));
    if (attempt === undefined) return suspects.beside(() => this.decideWithHistory(loaded));
    return suspects.runStep(this.instanceId, attempt, (poison, isAccused) =>
      this.decideWithHistory(isAccused ? { ...loaded, accusation: { poison } } : loaded),
    );
  }

  private async decideWithHistory(loaded: LoadedHere): Promise<StepResult> {
    const result = await decide(this.kind, loaded);
    if (!("needsHistory" in result)) return result;
    const reading = loaded.instance.readEvents();
    const history = result.needsHistory === "whole" ? await reading : await unlessDamaged(reading);
    return this.decideWithHistory({ ...loaded, history: history ?? [] });
  }

  /** Gives false if the commit is only held. */
  private async commit(loaded: LoadedHere, result: StepResult): Promise<boolean> {
    const { hub, program } = this.context;
    const { instance, inbound } = loaded;
    const { sendFirst, commit, dispositions } = result;
    this.memory = result.memory;
    // A crash after this brings their causes back, and second copies do nothing.
    if (sendFirst.length > 0) await hub.queues.send(sendFirst);
    if (!commit) return true;
    const anchor = inbound.find(({ delivery }) => dispositions.get(delivery.id) === "anchor");
    if (anchor) this.beginChain(instance, anchor.delivery);
    const chain = this.chainToCommitUnder();
    if (instance instanceof ClaimedInstance && mayRunAhead(program, chain, instance, loaded, commit)) {
      instance.hold(commit);
      return false;
    }
    const { run } = commit.ledger;
    if (run?.end && !instance.run?.end) hub.events.emit("ending", this.instanceId, run);
    await this.store(instance, () => instance.commit(commit));
    return true;
  }

  /** Brings the History table up to date: promotes a young run, and stores pipelined steps. */
  async saveHeld(): Promise<void> {
    const { holding } = this;
    if (holding) await this.store(holding, () => holding.saveHeld());
  }

  private async store(instance: StoredInstance, write: () => Promise<void>): Promise<void> {
    const chain = this.chainToCommitUnder();
    const { hub, suspects } = this.context;
    const hadHistory = instance.hasHistory;
    await suspects.watchCommit(this.instanceId, write());
    if (!hadHistory && instance.hasHistory) await instance.confirmFirstCommit();
    chain.saved();
    for (const notice of this.unsavedNotices.splice(0)) hub.events.emit("committed", notice);
  }

  /** A chain that has just broken has handed its anchor back, and may commit no more under it. */
  private chainToCommitUnder(): Chain {
    const chain = this.liveChain();
    if (!chain) throw new StorageError("conflict", "The chain of commits has ended.");
    return chain;
  }

  private async act(
    loaded: LoadedHere,
    result: StepResult,
    isSaved: boolean,
    startedAt: number,
  ): Promise<void> {
    const { commit, obstacle, dispositions } = result;
    const { context, instanceId } = this;
    const { hub, waits } = context;
    // A chain that broke meanwhile hands its anchor back, and the anchor now covers these tasks too.
    this.liveChain()?.proceed(loaded.chain?.outcomes.length ?? 0, commit ?? {}, isSaved);
    if (commit?.ledger.run) {
      const durationMs = hub.system.clock.elapsed() - startedAt;
      const notice = { instanceId, run: commit.ledger.run, events: commit.events, durationMs };
      if (isSaved) hub.events.emit("committed", notice);
      else this.unsavedNotices.push(notice);
    }
    if (obstacle) {
      context.offerPartition(instanceId, obstacle);
      waits.report(instanceId, obstacle);
      if (!commit) await leaveOnHold(hub, loaded.instance, obstacle);
    }
    const dispose: Record<Disposition, (delivery: Held) => void> = {
      recorded: (delivery) => delivery.finish(),
      anchor: () => {},
      exchanged: (delivery) => delivery.finish(),
      unwanted: (delivery) => delivery.finish(),
      tooEarly: (delivery) => delivery.retryLater(),
      forAnotherWorker: (delivery) =>
        delivery.putBack(obstacle ? waits.pauseSeconds(obstacle, delivery.count) : 0),
    };
    for (const { delivery } of [...loaded.inbound, ...loaded.returnedAnchors]) {
      const disposition = dispositions.get(delivery.id);
      invariant(disposition, "every message has a disposition");
      dispose[disposition](delivery);
    }
  }

  /** The rest of acting on a commit, which takes no slot. */
  async sendOwed(): Promise<void> {
    const { instance } = this;
    invariant(instance, "only an instance that has been read owes anything");
    if (this.kind.publishesBeforeSending && instance.ledger.outbox.length > 0) await instance.publish();
    await instance.sendOutbox();
    // A6: a final row permits purge and the reuse of the id, so it comes after everything owed has been sent.
    if (instance.ledger.run?.end) await instance.publish();
    this.liveChain()?.rowLags();
  }

  /** A3. After a fault nothing in memory can be trusted. The messages come back, and the instance is read again. */
  abandon(cause: unknown): void {
    const { state } = this;
    this.forget({ name: "unread" });
    if (state.name === "chained") state.chain.break(cause);
  }

  private forget(next: State): void {
    this.state = next;
    this.memory = undefined;
    this.unsavedNotices = [];
  }

  /** A commit that failed may have landed, and made any of these an anchor. */
  private async giveBack(delivered: readonly Delivered[], cause: unknown): Promise<void> {
    const anchor = this.state.name === "chained" ? this.state.chain.anchor : undefined;
    const unanchored = delivered.filter(({ delivery }) => delivery !== anchor);
    try {
      if (cause instanceof DamageError) await holdForRepair(this.context, this.instanceId, unanchored, cause);
    } finally {
      for (const { delivery } of unanchored) delivery.retryLater(cause);
    }
  }

  private beginChain(instance: StoredInstance, anchor: Held): void {
    invariant(this.state.name === "atRest", "a session has one chain at a time");
    const chain: Chain = new Chain(this.context, this.instanceId, anchor, {
      changed: () => this.state.name === "chained" && this.state.chain === chain && this.host.wake(),
      ended: () => this.host.chains.delete(chain),
    });
    this.host.chains.add(chain);
    this.state = { name: "chained", instance, chain };
    // I1. The row's last writer may have died before the index had it. Looking now lets the chain end sooner.
    if (instance.record && !isClaim(instance.record)) instance.index("now").catch(() => {});
  }
}

/** The claim to a new id, if these are the start message's first delivery and nothing else. */
function firstClaim([only, ...others]: readonly Inbound[]): InstanceRecord | undefined {
  const [message] = others.length === 0 && only?.delivery.count === 1 ? only.messages : [];
  return message?.kind === "start" ? message.claim : undefined;
}
