import { creatingIfMissing, isFault, tolerating } from "../storage/errors";
import type { HubAccess } from "../store/hub";
import { type Clock, sleep } from "../system/clock";
import { errorText } from "../system/logger";
import { AppLease } from "./app-lease";
import { type Holding, Holdings } from "./holdings";
import { type Holder, type LeaseStore, type PartitionLease, renewalIntervalMs } from "./lease-store";
import type { LeaseGuard, Ownership, OwnershipListener, Peer } from "./ownership";
import { planMoves } from "./plan";
import { type Member, Roster } from "./roster";

/** How often a watching worker reads the roster, which bounds the pause after a polite stop. */
const WATCH_INTERVAL_MS = 1000;
/** Two watch at all times, so that one is left whichever worker stops. */
const STANDING_WATCHERS = 2;
/** How long a worker keeps a partition that was handed to it, even if other code needs it. */
const TURN_MS = 5000;
/** After this many failed passes, a stopping worker leaves its leases to lapse. */
const ATTEMPTS_TO_LEAVE = 3;

/**
 * Takes every free partition, and hands partitions to workers that have fewer. Nothing is ever taken from
 * a live owner: the owner drains the partition, then releases it in the next owner's name.
 */
export class Balancer implements Ownership {
  private readonly clock: Clock;
  private readonly roster: Roster;
  private readonly appLease: AppLease | undefined;
  private readonly intervalMs: number;
  private holdings: Holdings | undefined;
  private listener: OwnershipListener | undefined;
  private running: Promise<void> | undefined;
  private pause = new AbortController();

  private peers: Member[] = [];
  /** What the roster said at the last complete pass. */
  private rosterSummary = "";
  private revision = 0;
  private isWatching = true;
  private isStopping = false;
  private needsNoAppLease = false;
  /** What the roster says of this worker. Undefined while it is not listed. */
  private signature: string | undefined;
  private renewedAt = -Infinity;
  private nextPassAt = -Infinity;
  private leftoversUntil = -Infinity;
  private failedPasses = 0;

  constructor(
    private readonly hub: HubAccess,
    private readonly holder: Holder,
    private readonly store: LeaseStore,
    private readonly guard?: LeaseGuard,
  ) {
    const { settings, system } = hub;
    this.clock = system.clock;
    this.roster = new Roster(hub);
    this.appLease = settings.appLease && new AppLease(hub, settings.appLease);
    this.intervalMs = renewalIntervalMs(settings.leaseDurationMs);
  }

  get isPrimaryApp(): boolean {
    return this.needsNoAppLease || (this.appLease?.isHeld ?? true);
  }

  /** The live workers, this one included. */
  get workerCount(): number {
    return this.stayingPeers.length + 1;
  }

  /** On all the live workers, as far as the roster knows. */
  get runningActivities(): number {
    return this.stayingPeers.reduce((sum, peer) => sum + peer.activities, this.ownActivities);
  }

  /** This worker's place among them, from 0, for jobs that few need do. */
  get rank(): number {
    return this.stayingPeers.filter((peer) => peer.id < this.holder.id).length;
  }

  async start(listener: OwnershipListener): Promise<void> {
    const holdings = new Holdings(this.hub.system, listener, () => this.passNow());
    this.holdings = holdings;
    this.listener = listener;
    const firstStep = this.step(holdings, listener);
    this.running = firstStep.then(() => this.run(holdings, listener));
    await firstStep;
  }

  async stop(): Promise<void> {
    if (!this.isStopping) this.failedPasses = 0;
    this.isStopping = true;
    this.holdings?.drainAll();
    this.passNow();
    await this.running;
  }

  offer(partition: number, suits: (peer: Peer) => boolean): void {
    const holding = this.holdings?.get(partition);
    if (holding?.state !== "reading") return;
    const isNew = holding.offer === undefined;
    holding.offer = { suits, madeAt: this.clock.elapsed() };
    if (isNew || this.heirByOffer(holding) !== undefined) this.passNow();
  }

  private get isLeaving(): boolean {
    return this.isStopping || !this.isPrimaryApp;
  }

  private get ownActivities(): number {
    return this.listener?.runningActivities?.() ?? 0;
  }

  private get expectsLeftovers(): boolean {
    return this.clock.elapsed() < this.leftoversUntil;
  }

  private get stayingPeers(): Member[] {
    return this.peers.filter((peer) => !peer.isLeaving && !peer.isLate);
  }

  private passNow(): void {
    this.nextPassAt = -Infinity;
    this.pause.abort();
  }

  private async run(holdings: Holdings, listener: OwnershipListener): Promise<void> {
    while (!this.hasLeft(holdings)) {
      this.pause = new AbortController();
      await sleep(this.clock, this.pauseMs(), this.pause.signal);
      await this.step(holdings, listener);
    }
    this.guard?.released(this.holder.id);
  }

  private hasLeft(holdings: Holdings): boolean {
    if (!this.isStopping) return false;
    if (this.failedPasses >= ATTEMPTS_TO_LEAVE) return holdings.all.every(({ state }) => state === "drained");
    return holdings.all.length === 0 && this.signature === undefined;
  }

  private pauseMs(): number {
    const untilPassMs = this.nextPassAt - this.clock.elapsed();
    if (this.failedPasses > 0) return untilPassMs;
    const mustWatch = (this.isWatching && this.peers.length > 0) || this.expectsLeftovers;
    const untilWatchMs = mustWatch ? WATCH_INTERVAL_MS : Infinity;
    return Math.min(
      untilPassMs,
      untilWatchMs,
      this.isStopping ? Infinity : (this.appLease?.dueInMs ?? Infinity),
    );
  }

  /** Never rejects. */
  private async step(holdings: Holdings, listener: OwnershipListener): Promise<void> {
    try {
      await this.maintainAppLease(listener);
      await this.watch(holdings, listener);
      this.failedPasses = 0;
    } catch (error) {
      // A conflict means only that the leases have changed since they were read.
      const level = isFault(error, "conflict") ? "debug" : "warn";
      this.hub.system.logger[level]("Could not maintain the partition leases", { error: errorText(error) });
      this.failedPasses++;
      this.nextPassAt = this.clock.elapsed() + Math.min(100 * 2 ** this.failedPasses, this.intervalMs / 2);
      this.rosterSummary = "";
      // The guard may have renewed meanwhile, so a first failure says nothing about the leases.
      const hasLapsed = this.clock.elapsed() - this.renewedAt > this.hub.settings.leaseDurationMs;
      if (hasLapsed && this.failedPasses > 1) holdings.drainAll();
    }
  }

  private async maintainAppLease(listener: OwnershipListener): Promise<void> {
    if (!this.appLease || this.isStopping) return;
    const wasPrimary = this.isPrimaryApp;
    const isFirstCheck = this.appLease.dueInMs === -Infinity;
    try {
      await this.appLease.maintain();
    } catch (error) {
      this.hub.system.logger.warn("Could not check the app lease", { error: errorText(error) });
      return;
    }
    this.needsNoAppLease = listener.needsNoAppLease?.() ?? false;
    if (!this.isPrimaryApp && (wasPrimary || isFirstCheck)) {
      this.hub.system.logger.info("Another app holds the task hub's app lease, so this one stands by");
    }
    if (this.isPrimaryApp === wasPrimary) return;
    this.nextPassAt = -Infinity;
    listener.changed();
  }

  /** Reads the roster, and goes on to the leases if something has changed there or a pass is due. */
  private async watch(holdings: Holdings, listener: OwnershipListener): Promise<void> {
    if (this.isLeaving) holdings.drainAll();
    if (this.isLeaving && holdings.all.length === 0 && this.signature === undefined) {
      this.peers = [];
      this.nextPassAt = Infinity;
      return;
    }
    const before = this.peers;
    this.peers = (await this.roster.read()).filter((member) => member.id !== this.holder.id);
    await listener.met(this.peers);
    if (before.some(({ id }) => !this.peers.some((peer) => peer.id === id))) this.expectLeftovers();
    if (this.expectsLeftovers) listener.changed();
    const summary = JSON.stringify(this.peers.map((peer) => ({ ...peer, activities: undefined })));
    if (summary === this.rosterSummary && this.clock.elapsed() < this.nextPassAt) return;
    this.nextPassAt = Infinity;
    await this.pass(holdings);
    this.rosterSummary = summary;
  }

  /** A worker's messages come back after it has gone, when its stop times out or their hiding ends. */
  private expectLeftovers(): void {
    const { shutdownTimeoutMs, controlQueueVisibilityTimeoutMs, workItemQueueVisibilityTimeoutMs } =
      this.hub.settings;
    const longestMs = Math.max(
      shutdownTimeoutMs,
      controlQueueVisibilityTimeoutMs,
      workItemQueueVisibilityTimeoutMs,
    );
    this.leftoversUntil = this.clock.elapsed() + longestMs + 2 * WATCH_INTERVAL_MS;
  }

  private async pass(holdings: Holdings): Promise<void> {
    const startedAt = this.clock.elapsed();
    const isRenewalDue = startedAt >= this.renewedAt + this.intervalMs;
    // From here on there may be something to release, even if no reply ever confirms it.
    this.signature ??= "";
    const leases = await creatingIfMissing(this.store, () => this.store.read());
    const mine = leases.filter((lease) => lease.owner === this.holder.id);

    for (const holding of holdings.all) {
      if (mine.some(({ partition }) => partition === holding.partition)) continue;
      holdings.drain(holding);
      if (holding.state === "drained") holdings.remove(holding.partition);
    }
    await this.renew(holdings, mine, isRenewalDue);
    if (isRenewalDue) this.renewedAt = startedAt;
    const settled = await allSettled(leases.map((lease) => this.settle(holdings, lease)));
    if (!this.isLeaving) this.handOver(holdings, settled);
    await this.sign(holdings, isRenewalDue);
    await this.roster.removeLapsed();

    const waitsMs = [
      ...leases.map((lease) => lease.lapsesInMs ?? Infinity),
      ...holdings.all.map(({ offer, turnEndsAt }) => (offer ? turnEndsAt - startedAt : Infinity)),
    ].filter((waitMs) => waitMs > 0);
    const nextEventAt = this.clock.elapsed() + Math.min(...waitsMs);
    this.nextPassAt = Math.min(this.nextPassAt, this.renewedAt + this.intervalMs, nextEventAt);
  }

  private async renew(holdings: Holdings, mine: readonly PartitionLease[], isDue: boolean): Promise<void> {
    const tenures = mine
      .map((lease) => ({ lease, holding: holdings.get(lease.partition) }))
      .filter(({ holding }) => holding?.state !== "drained")
      .filter(({ lease, holding }) => isDue || lease.nextOwner !== holding?.nextOwner)
      .map(({ lease, holding }) => ({ partition: lease.partition, nextOwner: holding?.nextOwner }));
    await this.store.renew(tenures);
  }

  /** Releases the lease if it is drained, or claims it if it is free. Gives the lease as it now stands. */
  private async settle(holdings: Holdings, lease: PartitionLease): Promise<PartitionLease> {
    const { partition } = lease;
    const { id } = this.holder;
    const holding = holdings.get(partition);
    const isMine = lease.owner === id;

    if (isMine && (holding ? holding.state === "drained" : this.isLeaving)) {
      const released = { partition, nextOwner: holding?.nextOwner };
      this.revision++;
      await this.store.release(released);
      holdings.remove(partition);
      if (!this.isLeaving && !this.isReserved(released)) this.passNow();
      return released;
    }
    if (holding) return isMine ? { partition, owner: id, nextOwner: holding.nextOwner } : lease;

    // A lease that names this worker without being held comes from a claim whose reply was lost.
    const isAvailable = isMine || (lease.owner === undefined && !this.isReserved(lease));
    if (this.isLeaving || !isAvailable) return lease;
    const claim = this.store.claim(partition).then(() => true);
    if (!(await tolerating(claim, "conflict"))) {
      this.nextPassAt = Math.min(this.nextPassAt, this.clock.elapsed() + WATCH_INTERVAL_MS / 5);
      return lease;
    }
    this.revision++;
    if (this.isStopping) this.passNow();
    holdings.add(partition, lease.nextOwner === id ? TURN_MS : 0);
    return { partition, owner: id };
  }

  private isReserved({ nextOwner }: PartitionLease): boolean {
    return this.stayingPeers.some((peer) => peer.id === nextOwner);
  }

  private handOver(holdings: Holdings, leases: readonly PartitionLease[]): void {
    const { id, version, deployment } = this.holder;
    // Between workers with different code a partition moves only when it is offered, or evening out would undo each offer.
    const equals = this.stayingPeers.filter(
      (peer) => peer.version === version && peer.deployment === deployment,
    );
    const moves = planMoves([id, ...equals.map((peer) => peer.id)], leases);

    for (const holding of holdings.all) {
      const move = moves.find(({ partition, from }) => partition === holding.partition && from === id);
      const heir =
        this.heirByOffer(holding) ?? equals.find((peer) => peer.isWatching && peer.id === move?.to);
      if (heir) holdings.drain(holding, heir.id);
      if (holding.offer && this.clock.elapsed() - holding.offer.madeAt > 2 * TURN_MS)
        holding.offer = undefined;
    }
    this.isWatching =
      this.rank < STANDING_WATCHERS ||
      equals.length < this.stayingPeers.length ||
      moves.some((move) => move.to === id) ||
      leases.some((lease) => lease.nextOwner === id);
  }

  private heirByOffer({ offer, turnEndsAt, partition }: Holding): Member | undefined {
    if (!offer || this.clock.elapsed() < turnEndsAt) return undefined;
    const willing = this.stayingPeers.filter(offer.suits);
    // Starting after this worker gives each kind of worker its turn, however many there are.
    const inTurn = [...willing.filter(({ id }) => id > this.holder.id), ...willing];
    return inTurn.find((peer) => peer.isWatching) ?? inTurn[partition % inTurn.length];
  }

  private async sign(holdings: Holdings, isRenewalDue: boolean): Promise<void> {
    if (this.isLeaving && holdings.all.length === 0) {
      this.guard?.released(this.holder.id);
      await this.roster.remove(this.holder.id);
      this.signature = undefined;
      return;
    }
    const presence = { revision: this.revision, isWatching: this.isWatching, isLeaving: this.isLeaving };
    const signature = JSON.stringify(presence);
    if (isRenewalDue) this.guard?.renewed(this.holder.id);
    if (!isRenewalDue && signature === this.signature && this.failedPasses === 0) return;
    await this.roster.sign(this.holder, { ...presence, activities: this.ownActivities });
    this.signature = signature;
  }
}

/** Like `Promise.all`, but leaves no request in flight when it fails. */
async function allSettled<Result>(requests: readonly Promise<Result>[]): Promise<Result[]> {
  await Promise.allSettled(requests);
  return Promise.all(requests);
}
