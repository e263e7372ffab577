import type * as Api from "./hub-requests";
import { checkEntityKey, checkEntityName, checkInstanceId, checkSignalledKey } from "../api/ids";
import type { InputChecks } from "../api/input-checks";
import { RequestError } from "../api/request-error";
import { checkTags, unlessEmpty } from "../api/tags";
import { unknownFunctionMessage } from "../api/unknown-function";
import { checkSize } from "../api/values";
import { type EntityAddress, entityAddress, entityInstanceId } from "../model/entity-protocol";
import { type Failure, type HistoryEvent, MICROSOFT_FORMAT, type Payload } from "../model/history";
import type { InstanceFilter } from "../model/instance-filter";
import { type InstanceRecord, type RuntimeStatus } from "../model/instance-record";
import type { Message, Stamp } from "../model/messages";
import { kindOf } from "../model/run";
import { unlessDamaged } from "../store/damage";
import type { Hub } from "../store/hub";
import { growingCache } from "../system/growing-cache";
import { HubBulk } from "./bulk/hub-bulk";
import { Endings } from "./endings";
import { HubEntities } from "./hub-entities";
import { HubInspection } from "./hub-inspection";
import { HubLimits } from "./hub-limits";
import { HubListing } from "./hub-listing";
import { HubUpdates } from "./hub-updates";
import { HubSchedules, type WithSchedules } from "./hub-schedules";
import { refuseBadInput } from "./input-refusals";
import type { KnownFunctions } from "./inspection/quiet-replay";
import { LinkRuns } from "./link-runs";
import { purgeMany } from "./purge";
import { purgeEntity } from "./purge-entity";
import { InstancePurge } from "./purge-instance";
import { KeyedRequest } from "./receipts";
import {
  checkNameLength,
  checkReason,
  checkTime,
  checkTimeout,
  confirmed,
  existing,
  notFound,
  ofRun,
  unfinished,
} from "./refusals";
import { restartOf } from "./restart";
import { Revival } from "./revival";
import { rewindInstance } from "./rewind";
import { checkRewind } from "./rewind-check";
import { Sender } from "./sender";
import { Signals } from "./signals";
import { Starts } from "./starts";
import { consistently, type InstanceStatus, toStatus } from "./statuses";
import { Streams } from "./streams";

const FUNCTION_NAME = /^[a-z][\w-]{0,127}$/i;

/** Called on every use, so it keeps the hubs that it has opened. */
export type OpenHubClient = (hub: Api.HubAddress) => Promise<HubClient>;

/** Makes a start or a restart with `extras` in its request, and gives the instance id. */
export type Start = (
  client: HubClient,
  extras: Pick<Api.StartRequest, "traceParent" | "onStarted" | "idempotencyKey">,
) => Promise<string>;

/** Opens the hub, and gives a refusal its status code. */
export type AskHub = <Result>(question: (hub: HubClient) => Promise<Result>) => Promise<Result>;

/**
 * Everything one can ask of a task hub. `DurableClient`, the management API and the command line are
 * built on it. A request that the hub refuses fails with a `RequestError`, and one that may
 * have changed something all the same with an `UnconfirmedError`.
 */
export class HubClient {
  readonly listing: HubListing;
  readonly bulk: HubBulk;
  readonly inspection: HubInspection;
  readonly entities: HubEntities;
  readonly limits: HubLimits;
  readonly schedules: HubSchedules;
  readonly streams: Streams;
  readonly updates: HubUpdates;
  private readonly revival: Revival;
  private readonly starts: Starts;
  private readonly sender: Sender;
  private readonly signals: Signals;
  private readonly endings: Endings;
  private readonly linkRuns: LinkRuns;
  /** By run, whether this client last asked to suspend or to resume. The row may not show it yet. */
  private readonly lastAsked = growingCache<"suspend" | "resume">(1000);

  constructor(
    private readonly hub: Hub,
    /** A request for a function that is not among them is refused at once. */
    private readonly functions?: KnownFunctions & WithSchedules & { readonly checks?: InputChecks },
  ) {
    this.listing = new HubListing(hub);
    this.bulk = new HubBulk(hub, this);
    this.inspection = new HubInspection(hub, functions);
    this.entities = new HubEntities(hub, (instanceId) => this.read(instanceId));
    this.limits = new HubLimits(hub);
    this.schedules = new HubSchedules(hub, functions);
    this.streams = new Streams(hub, (instanceId) => this.read(instanceId));
    this.revival = new Revival(hub);
    this.starts = new Starts(hub, this.revival);
    this.sender = new Sender(hub);
    this.signals = new Signals(hub, this.sender);
    this.updates = new HubUpdates(hub, this.sender, (instanceId) => this.read(instanceId));
    this.linkRuns = new LinkRuns(hub);
    this.endings = new Endings(hub, async (instanceId) => existing(instanceId, await this.read(instanceId)));
  }

  /** Gives the instance id. Refuses with `conflict` when an unfinished instance has it. */
  async start(request: Api.StartRequest): Promise<string> {
    const { name, instanceId, input, version, idempotencyKey } = request;
    const tags = request.tags === undefined ? undefined : unlessEmpty(checkTags(request.tags));
    const target = instanceId === undefined ? ["startOf", name.toLowerCase()] : ["start", instanceId];
    const pairs = Object.entries(tags ?? {}).map((tag) => tag.join("="));
    // Times are left out, since a caller tends to count them from the moment of each try.
    const content = [name.toLowerCase(), input, version, pairs.toSorted()];
    return this.startOnce({ ...request, tags }, KeyedRequest.of(this.hub, idempotencyKey, target, content));
  }

  /** Starts another run with the source's name, input, timeout and tags, and gives its id. */
  async restart(sourceId: string, request: Api.RestartRequest, { runId }: Api.OnRun = {}): Promise<string> {
    const { instanceId, version, idempotencyKey } = request;
    const keyed = KeyedRequest.of(
      this.hub,
      idempotencyKey,
      ["restart", sourceId],
      [instanceId, version, runId],
    );
    try {
      const source = await this.status(sourceId, { output: false, whole: true, runId });
      return await this.startOnce(restartOf(sourceId, source, request, runId), keyed);
    } catch (error) {
      // An earlier try may have replaced its source, or the source may have been purged since.
      const receipt = error instanceof RequestError ? await keyed?.find() : undefined;
      const earlierRunId = receipt && (await confirmed(this.starts.finishEarlierTry(receipt)));
      if (!receipt || !earlierRunId) throw error;
      request.onStarted?.(earlierRunId, receipt.instanceId);
      return receipt.instanceId;
    }
  }

  status(instanceId: string, options?: Api.StatusOptions): Promise<InstanceStatus | undefined> {
    return consistently(async () => {
      const record = ofRun(await this.read(instanceId), options?.runId);
      if (!record || record.purging) return undefined;
      if (options?.link && !(await this.linkRuns.opens(options.link, record))) return undefined;
      return toStatus(this.hub, record, options);
    });
  }

  /**
   * Gives the status once the instance has finished, or as it stands at the timeout. Refuses with `conflict` if
   * another run takes the id before the end has been seen.
   */
  waitForEnd(instanceId: string, options: Api.WaitOptions): Promise<InstanceStatus> {
    let { runId } = options;
    return consistently(async () => {
      const record = await this.endings.wait(instanceId, { ...options, runId });
      // A large output goes when the id is reused, and the next attempt must not give the next run's.
      runId = record.runId;
      return toStatus(this.hub, record, options);
    });
  }

  /** The current execution's events from position `from`, at most `count` of them. */
  async history(
    instanceId: string,
    range: { from?: number; count?: number } = {},
  ): Promise<Api.HistorySlice | undefined> {
    checkId(instanceId);
    return consistently(async () => {
      const { history, instances } = this.hub;
      const [head, record] = await Promise.all([history.readHead(instanceId), instances.get(instanceId)]);
      if (!record || record.purging) return undefined;
      // Until a new run's first commit, the rows are the last run's.
      if (head.ledger.run?.runId !== record.runId)
        return { executionId: record.executionId, length: 0, events: [] };
      const { events } = await history.readEvents(head, range.from, range.count);
      return { executionId: head.executionId, length: head.length, events: events.map(asShown) };
    });
  }

  /** What a run failed with. Undefined if it has not failed, or has since been rewound or replaced. */
  async failure({ instanceId, runId, runtimeStatus }: InstanceStatus): Promise<Failure | undefined> {
    if (runtimeStatus !== "Failed") return undefined;
    const { history } = this.hub;
    const read = async (): Promise<Failure | undefined> => {
      const head = await history.readHead(instanceId);
      const { run } = head.ledger;
      if (run?.runId !== runId || !run.end) return undefined;
      const [end] = (await history.readEvents(head, run.end.position, 1)).events;
      return end?.type === "ExecutionCompleted" ? end.failure : undefined;
    };
    return unlessDamaged(consistently(read));
  }

  /** This and the next four refuse with `notFound` or `finished`; suspend and resume also with `conflict`. */
  async raiseEvent(
    instanceId: string,
    name: string,
    input: Payload,
    options?: Api.OnRun & Api.WithCheck & Api.WithKey,
  ): Promise<void> {
    checkNameLength(name, "An event name");
    checkSize(input, "The event's data");
    const check = this.functions?.checks?.event(name) ?? options?.check;
    if (check) await refuseBadInput(check, input);
    checkInstanceId(instanceId);
    await confirmed(this.signals.toRun(instanceId, name, input, options ?? {}));
  }

  async cancel(instanceId: string, reason?: string, options?: Api.OnRun): Promise<void> {
    checkReason(reason);
    await this.sendToRun(instanceId, options, (header) => ({ kind: "cancel", ...header, reason }));
  }

  async terminate(
    instanceId: string,
    reason?: string,
    options?: Api.OnRun & { recursive?: boolean },
  ): Promise<void> {
    checkReason(reason);
    const recursive = options?.recursive;
    await this.sendToRun(instanceId, options, (header) => ({
      kind: "terminate",
      ...header,
      reason,
      recursive,
    }));
  }

  suspend(instanceId: string, reason?: string, options?: Api.OnRun): Promise<void> {
    return this.suspendOrResume("suspend", instanceId, reason, options);
  }

  resume(instanceId: string, reason?: string, options?: Api.OnRun): Promise<void> {
    return this.suspendOrResume("resume", instanceId, reason, options);
  }

  /**
   * Refuses with `finished` if the instance did not fail. Refuses with `conflict` while it runs and, without `force`,
   * if it would forget actions.
   */
  async rewind(
    instanceId: string,
    reason?: string,
    { force, ...options }: Api.OnRun & Api.WithKey & { force?: boolean } = {},
  ): Promise<void> {
    checkInstanceId(instanceId);
    checkReason(reason);
    const check = async (failed: InstanceRecord): Promise<void> => {
      if (!force) await checkRewind(this.hub, this.functions, failed);
    };
    await confirmed(rewindInstance(this.hub, instanceId, reason, options, check));
  }

  /** Terminates an unfinished instance first. Gives the number of instances deleted. */
  async purge(instanceId: string, options: Api.OnRun & { recursive?: boolean } = {}): Promise<number> {
    checkId(instanceId);
    if (kindOf(instanceId) === "entity") return Number(await confirmed(purgeEntity(this.hub, instanceId)));
    await this.linkRuns.noted(instanceId);
    return confirmed(new InstancePurge(this.hub, this, this.endings).run(instanceId, options));
  }

  /** Deletes only finished instances. Safe to interrupt and to repeat. */
  purgeMany(filter: InstanceFilter, options?: Api.PurgeOptions): Promise<number> {
    return confirmed(purgeMany(this.hub, filter, options));
  }

  async signalEntity(
    entity: EntityAddress,
    op: string,
    input: Payload,
    dueAt?: number,
    options?: Api.WithCheck & Api.WithKey,
  ): Promise<void> {
    this.checkFunction(entity.name, "entity");
    checkSignalledKey(entity.key);
    checkNameLength(op, "An operation name");
    checkTime(dueAt, "The delivery time");
    checkSize(input, "The operation's input");
    const check = this.functions?.checks?.operation(entity.name, op) ?? options?.check;
    if (check) await refuseBadInput(check, input);
    const request = { op, signal: true, input, id: "" };
    await confirmed(this.signals.toEntity(entityInstanceId(entity), request, dueAt, options ?? {}));
  }

  /** Gives the id of the run that a link is for. Refuses with `notFound` unless that run has the instance id. */
  async linkedRun(instanceId: string, link: Api.LinkedRun): Promise<string> {
    checkId(instanceId);
    const record = await this.hub.instances.get(instanceId);
    if (record && (await this.linkRuns.opens(link, record))) return record.runId;
    throw notFound(instanceId);
  }

  /** To be called as soon as a link has been made by time. */
  async noteLink(instanceId: string, issuedAt: number): Promise<void> {
    checkId(instanceId);
    await this.linkRuns.note(instanceId, issuedAt);
  }

  private async read(instanceId: string): Promise<InstanceRecord | undefined> {
    checkId(instanceId);
    const record = await this.hub.instances.get(instanceId);
    // Microsoft's engine sends a start before it writes the row, and its hub must not change by being read.
    if (record && !record.inherited) await this.revival.revive(record);
    return record;
  }

  private async startOnce(request: Api.StartRequest, keyed: KeyedRequest | undefined): Promise<string> {
    const wantedId = request.instanceId ?? this.starts.newInstanceId();
    this.checkFunction(request.name, "orchestrator");
    checkInstanceId(wantedId);
    checkNameLength(request.version, "A version");
    checkTime(request.startAt, "The start time");
    checkTimeout(request.timeoutMs);
    checkSize(request.input, "The input");
    const check = this.functions?.checks?.orchestration(request.name) ?? request.check;
    if (check) await refuseBadInput(check, request.input);
    await this.linkRuns.noted(wantedId);
    const starting = confirmed(this.starts.start(wantedId, request, keyed));
    const { instanceId, runId } = await this.endings.whileStarting(wantedId, request, starting);
    request.onStarted?.(runId, instanceId);
    return instanceId;
  }

  private sendToRun(
    instanceId: string,
    options: Api.OnRun | undefined,
    compose: (header: { stamp: Stamp; runId: string }, status: RuntimeStatus) => Message,
  ): Promise<void> {
    checkInstanceId(instanceId);
    const sending = this.sender.send(instanceId, (stamp, record) => {
      const { runId, status } = unfinished(instanceId, ofRun(record, options?.runId));
      return compose({ stamp, runId }, status);
    });
    return confirmed(sending);
  }

  private async suspendOrResume(
    kind: "suspend" | "resume",
    instanceId: string,
    reason: string | undefined,
    options: Api.OnRun | undefined,
  ): Promise<void> {
    checkReason(reason);
    await this.sendToRun(instanceId, options, ({ stamp, runId }, status) => {
      const isSoAlready = (status === "Suspended") === (kind === "suspend");
      if (isSoAlready && (this.lastAsked.get(runId) ?? kind) === kind) {
        throw new RequestError(
          "conflict",
          `Cannot ${kind} the instance '${instanceId}', which is ${status}.`,
        );
      }
      this.lastAsked.set(runId, kind);
      return { kind, stamp, runId, reason };
    });
  }

  private checkFunction(name: string, kind: "orchestrator" | "entity"): void {
    if (!FUNCTION_NAME.test(name) || (this.functions && !this.functions[kind](name))) {
      throw new RequestError("invalid", unknownFunctionMessage(name.slice(0, 200), kind));
    }
  }
}

function checkId(instanceId: string): void {
  if (kindOf(instanceId) !== "entity") return checkInstanceId(instanceId);
  const { name, key } = entityAddress(instanceId);
  checkEntityName(name);
  checkEntityKey(key);
}

/** Histories that users read and save mark Microsoft's episodes with `legacy`, not with a format. */
function asShown(event: HistoryEvent): HistoryEvent & { legacy?: true } {
  const isMicrosofts = event.type === "OrchestratorStarted" && event.format === MICROSOFT_FORMAT;
  return isMicrosofts ? { type: event.type, timestamp: event.timestamp, legacy: true } : event;
}
