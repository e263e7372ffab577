import { RequestError } from "../api/request-error";
import { keyMarkFor, keyMarkOf, mayReplace, startClaim } from "../model/claims";
import { type InstanceDraft, type InstanceRecord, isClaim } from "../model/instance-record";
import { creatingIfMissing, tolerating } from "../storage/errors";
import { currentFormat } from "../store/format";
import type { Hub } from "../store/hub";
import { rememberedRun, rememberKeyedRun } from "../store/keyed-runs";
import { partitionOf } from "../store/keys";
import { createMissingResources } from "../store/resources";
import { LONGEST_COPIED_INPUT, type NewRun, sendStart, type Starter, type WonClaim } from "../store/starter";
import type { StartRequest } from "./hub-requests";
import type { KeyedRequest, Receipt } from "./receipts";
import { notFound } from "./refusals";
import type { Revival } from "./revival";
import { StartGroups } from "./start-groups";

export interface Started {
  readonly instanceId: string;
  readonly runId: string;
  /** An earlier try had its idempotency key. */
  readonly isRepeat?: boolean;
}

/** Ends a claim whose idempotency key has had its run. */
class AlreadyRan extends Error {
  constructor(readonly runId: string) {
    super("Another try of this start has had its run.");
  }
}

/** A start first wins the Instances row, and then tells the partition's owner. */
export class Starts {
  private readonly groups: StartGroups;

  constructor(
    private readonly hub: Hub,
    private readonly revival: Revival,
  ) {
    this.groups = new StartGroups(hub);
  }

  /** A random id, in a partition where it can share a nursery with other starts. */
  newInstanceId(): string {
    const { settings, system } = this.hub;
    const wanted = this.starters().reduce<number | undefined>(
      (found, each) => found ?? each.partitionWanted(),
      undefined,
    );
    for (;;) {
      const id = system.random.id();
      if (partitionOf(id, settings.partitionCount) === wanted) return id;
    }
  }

  /** A repeat of a `keyed` start keeps to the first try's instance id, in place of a new random one. */
  async start(instanceId: string, request: StartRequest, keyed?: KeyedRequest): Promise<Started> {
    // The format is part of the run's id. A client that kept to 1 would let the links of Perdure 0.1 open its runs.
    const format = await currentFormat(this.hub);
    if (format === 1) checkKnownToFormat1(request);
    if (!keyed) return { instanceId, runId: await this.begin(instanceId, request, format) };
    const receipt = await keyed.open({ instanceId });
    const runId =
      (receipt.isFirstTry ? undefined : await this.finishEarlierTry(receipt)) ??
      (await this.begin(receipt.instanceId, request, format, receipt).catch(earlierRunId));
    // A purge by Perdure 0.1 would leave no note of the run.
    if (format === 1 && !receipt.isDone) await keyed.close({ ...receipt, runId });
    return { instanceId: receipt.instanceId, runId, isRepeat: !receipt.isFirstTry };
  }

  /** Gives the run's id if some try has got as far as its claim. That try may not have told a worker. */
  async finishEarlierTry({ id, instanceId, runId }: Receipt): Promise<string | undefined> {
    const keyMark = keyMarkFor(id);
    const record = await this.hub.instances.get(instanceId);
    const known = runId ?? (await rememberedRun(this.hub, instanceId, keyMark));
    if (!record || keyMarkOf(record.runId) !== keyMark) return known;
    if (isClaim(record)) await sendStart(this.hub, record);
    return known ?? record.runId;
  }

  /** Gives the run's id. */
  private async begin(
    instanceId: string,
    request: StartRequest,
    format: number,
    receipt?: Receipt,
  ): Promise<string> {
    const { settings, system } = this.hub;
    const { name, input, sourceInstanceId, traceParent, startAt, timeoutMs, replacesRunId } = request;
    const version = request.version ?? settings.defaultVersion;
    const start = {
      instanceId,
      runId: system.random.id(),
      name,
      version,
      takesWorkersVersion: (version === undefined && settings.lacksHostJson) || undefined,
      app: this.hub.catalogue.own?.app,
      input,
      sourceInstanceId,
      traceParent,
      startAt,
      timeoutMs,
      tags: request.tags,
    };
    // The time is part of the run's id, which every attempt at the claim must share.
    const now = system.clock.now();
    const keyMark = receipt && keyMarkFor(receipt.id);
    const draft = startClaim(start, undefined, now, format, keyMark);
    let { runId } = draft;
    const run: NewRun = {
      draft,
      hasRandomId: request.instanceId === undefined && !receipt,
      inPlace: request.inPlace === true,
      claim: async (nursery) => {
        const won = await this.claim(request, (previous) =>
          previous ? startClaim(start, previous, now, format, keyMark) : { nursery, ...draft },
        );
        ({ runId } = won.record);
        return won;
      },
    };
    // Only one try may name a nursery, or it could not tell whether the claim that it finds has a seat.
    const isSimple = startAt === undefined && replacesRunId === undefined && (receipt?.isFirstTry ?? true);
    if (format > 1 && isSimple && (input?.length ?? 0) <= LONGEST_COPIED_INPUT)
      for (const starter of this.starters()) if (await starter.start(run)) return runId;
    const { record, isFresh } = await run.claim();
    await sendStart(this.hub, record, isFresh);
    return runId;
  }

  private starters(): Starter[] {
    return [...this.hub.starters, this.groups];
  }

  private async claim(
    { replacesRunId, onlyIfNew }: StartRequest,
    draftAfter: (previous: InstanceRecord | undefined) => InstanceDraft,
  ): Promise<WonClaim> {
    let previous: InstanceRecord | undefined;
    // Most ids are new, so the first attempt does not look before it inserts.
    for (let attempt = 0; ; attempt++) {
      const draft = draftAfter(previous);
      const { instanceId } = draft;
      const mayClaim = replacesRunId === undefined || previous !== undefined;
      // A crash after the claim leaves an unacknowledged Pending row, which `Revival` starts.
      const claim = mayClaim ? await this.tryClaim(draft, previous) : undefined;
      const rival = claim ?? (await this.readMakingTheTable(instanceId));
      const keyMark = keyMarkOf(draft.runId);
      if (keyMark) await this.checkKeyIsUnspent(draft, keyMark, claim);
      // A lost reply makes the retry collide with our own claim, and another try with the same key is as good.
      if (rival && (keyMark ? keyMarkOf(rival.runId) === keyMark : rival.runId === draft.runId))
        return { record: rival, isFresh: claim?.generation === 0 };
      if (replacesRunId !== undefined && rival?.runId !== replacesRunId) throw notFound(instanceId);
      const hasLostRace = attempt > 0 && rival !== undefined && rival.runId !== previous?.runId;
      if (rival && (hasLostRace || !mayReplace(rival, this.hub.settings) || onlyIfNew)) {
        await this.revival.revive(rival);
        throw alreadyExists(instanceId, rival.purging ? "being purged" : rival.status);
      }
      previous = rival;
    }
  }

  /** Without an Instances table no start would reach a worker, which is what otherwise notices the loss. */
  private async readMakingTheTable(instanceId: string): Promise<InstanceRecord | undefined> {
    const { instances, history } = this.hub;
    const create = async (): Promise<void> => {
      await createMissingResources(this.hub);
      const { run } = (await history.readHead(instanceId)).ledger;
      if (run && !run.end) throw alreadyExists(instanceId, run.status);
    };
    return creatingIfMissing({ create }, () => instances.get(instanceId));
  }

  /** Nothing fences an insert, so that is checked afterwards. If this process dies first, a worker deletes the claim. */
  private async checkKeyIsUnspent(
    draft: InstanceDraft,
    keyMark: string,
    claim: InstanceRecord | undefined,
  ): Promise<void> {
    const runId = await rememberedRun(this.hub, draft.instanceId, keyMark);
    if (runId === undefined) return;
    if (claim && runId !== claim.runId)
      await tolerating(this.hub.instances.delete(claim), "conflict", "notFound");
    throw new AlreadyRan(runId);
  }

  private async tryClaim(
    draft: InstanceDraft,
    previous: InstanceRecord | undefined,
  ): Promise<InstanceRecord | undefined> {
    if (previous) await rememberKeyedRun(this.hub, previous);
    return tolerating(this.hub.instances.write(draft, previous), "conflict", "notFound");
  }
}

function earlierRunId(error: unknown): string {
  if (error instanceof AlreadyRan) return error.runId;
  throw error;
}

function checkKnownToFormat1({ timeoutMs, tags }: StartRequest): void {
  if (timeoutMs === undefined && !tags) return;
  const cause = `The hub may still have workers of Perdure 0.1, which would ignore ${tags ? "tags" : "timeoutMs"}.`;
  throw new RequestError("conflict", `${cause} Try again once all of its workers are upgraded.`);
}

function alreadyExists(instanceId: string, state: string): RequestError {
  return new RequestError(
    "conflict",
    `An orchestration instance with ID '${instanceId}' already exists and is ${state}.`,
  );
}
