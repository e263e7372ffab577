import { RequestError } from "../api/request-error";
import { checkTags, unlessEmpty } from "../api/tags";
import { mayReplace, rewindClaim, startClaim } from "../model/claims";
import { type InstanceDraft, type InstanceRecord, isFinal } from "../model/instance-record";
import { creatingIfMissing, tolerating } from "../storage/errors";
import { readFormat } from "../store/format";
import type { Hub } from "../store/hub";
import { partitionOf } from "../store/keys";
import { createMissingResources } from "../store/resources";
import { LONGEST_COPIED_INPUT, type NewRun, sendStart, type Starter, type WonClaim } from "../store/starter";
import type { StartRequest } from "./hub-requests";
import { existing, notFound, ofRun } from "./refusals";
import type { Revival } from "./revival";
import { StartGroups } from "./start-groups";

/** Starts and rewinds. Each first wins the Instances row, and then tells the partition's owner. */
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

  /** Gives the run's id. */
  async start(instanceId: string, request: StartRequest): Promise<string> {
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
      tags: request.tags === undefined ? undefined : unlessEmpty(checkTags(request.tags)),
    };
    // The format and the time are part of the run's id, which every attempt must share.
    const format = await this.currentFormat();
    if (format === 1 && (timeoutMs !== undefined || start.tags)) {
      const cause = `The hub may still have workers of Perdure 0.1, which would ignore ${start.tags ? "tags" : "timeoutMs"}.`;
      throw new RequestError("conflict", `${cause} Try again once all of its workers are upgraded.`);
    }
    const now = system.clock.now();
    const draft = startClaim(start, undefined, now, format);
    const run: NewRun = {
      draft,
      hasRandomId: request.instanceId === undefined,
      inPlace: request.inPlace === true,
      claim: (nursery) =>
        this.claim(request, (previous) =>
          previous ? startClaim(start, previous, now, format) : { nursery, ...draft },
        ),
    };
    const isSimple = startAt === undefined && replacesRunId === undefined;
    if (format > 1 && isSimple && (input?.length ?? 0) <= LONGEST_COPIED_INPUT)
      for (const starter of this.starters()) if (await starter.start(run)) return draft.runId;
    const { record, isFresh } = await run.claim();
    await sendStart(this.hub, record, isFresh);
    return draft.runId;
  }

  /** `check` may refuse. The claim is conditional on the row that it was shown. */
  async rewind(
    instanceId: string,
    reason: string | undefined,
    runId: string | undefined,
    check: (failed: InstanceRecord) => Promise<void>,
  ): Promise<void> {
    const { instances, system } = this.hub;
    const read = async (): Promise<InstanceRecord> =>
      existing(instanceId, ofRun(await instances.get(instanceId), runId));
    let record = await read();
    while (record.status === "Failed") {
      await check(record);
      // A crash after the claim leaves an unacknowledged Pending row, which `Revival` rewinds.
      const claim = await this.tryClaim(rewindClaim(record, reason, system.clock.now()), record);
      const latest = claim ?? (await read());
      if (latest.runId === record.runId && latest.rewinds > record.rewinds)
        return sendStart(this.hub, latest);
      record = latest;
    }
    throw new RequestError(
      isFinal(record.status) ? "finished" : "conflict",
      `Only a failed instance can be rewound, and '${instanceId}' is ${record.status}.`,
    );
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
      // A lost reply makes the retry collide with our own claim.
      if (rival?.runId === draft.runId) return { record: rival, isFresh: claim?.generation === 0 };
      if (replacesRunId !== undefined && rival?.runId !== replacesRunId) throw notFound(instanceId);
      const hasLostRace = attempt > 0 && rival !== undefined && rival.runId !== previous?.runId;
      if (rival && (hasLostRace || !mayReplace(rival, this.hub.settings) || onlyIfNew)) {
        await this.revival.revive(rival);
        throw alreadyExists(instanceId, rival.purging ? "being purged" : rival.status);
      }
      previous = rival;
    }
  }

  /** Only workers see the format rise. A client that kept to 1 would let the links of Perdure 0.1 open its runs. */
  private async currentFormat(): Promise<number> {
    const { format } = this.hub;
    const recorded = format.version === 1 ? await readFormat(this.hub) : undefined;
    return (format.version = Math.max(format.version, recorded?.version ?? 1));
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

  private tryClaim(
    draft: InstanceDraft,
    previous: InstanceRecord | undefined,
  ): Promise<InstanceRecord | undefined> {
    return tolerating(this.hub.instances.write(draft, previous), "conflict", "notFound");
  }
}

function alreadyExists(instanceId: string, state: string): RequestError {
  return new RequestError(
    "conflict",
    `An orchestration instance with ID '${instanceId}' already exists and is ${state}.`,
  );
}
