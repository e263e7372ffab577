import { type HttpRequest, HttpResponse } from "@azure/functions";
import type * as api from "../api/client";
import { NoResultError } from "../api/client";
import { type EntityId, EntityStateResponse } from "../api/entity-id";
import type { EntitySummary, ListEntitiesOptions } from "../api/entity-listing";
import type { ListInstancesOptions, OrchestrationFilter } from "../api/listing";
import type { DefinedEvent } from "../api/event";
import { operationsOf } from "../api/operation-table";
import type { ProgressEntry, WatchOptions } from "../api/progress";
import { RequestError } from "../api/request-error";
import { fromJson, toJson } from "../api/values";
import { isFinal } from "../model/instance-record";
import { reviveFailure } from "../replay/failures";
import { MAX_PAGE_ROWS } from "../storage/limits";
import {
  checkOptions,
  idText,
  keyIn,
  milliseconds,
  optionalText,
  optionalTime,
  OPTIONS,
  reasonText,
  requireText,
  toEntityAddress,
} from "./client-arguments";
import { bulkClient } from "./bulk-client";
import { toEntityQuery, toEntitySummary } from "./entity-listing";
import { toInstanceQuery, toPurgeFilter } from "./filter-arguments";
import type { InstanceStatus } from "./statuses";
import type { HubClient, Start } from "./hub-client";
import { chooseHub, type PayloadOptions, type StartRequest, type WaitOptions } from "./hub-requests";
import { checkOfEvent, checkOfOrchestration, type Orchestration } from "./input-refusals";
import { type Caller, KnownRuns } from "./known-runs";
import { readHistoryView } from "./presentation/history-view";
import { checkStatusHeaders, type LinkSetup, makeLinks } from "./presentation/links";
import { toOrchestrationStatus } from "./presentation/status-view";
import { isRefusal, noSuchStatus, notFound, withStatusCode } from "./refusals";
import { scheduleClient } from "./schedule-client";
import { activeTraceParent } from "./trace-parent";
import { sendUpdate, type UpdateArguments } from "./update";
import { watch } from "./watch";

export interface DurableClientSetup extends LinkSetup {
  /** The invocation's, for starts made outside any OpenTelemetry span. */
  readonly traceParent?: string;
  /** For an activity's client on the activity's own hub. */
  readonly caller?: Caller;
}

export class DurableClient implements api.DurableClient {
  readonly taskHubName: string;
  readonly uniqueWebhookOrigins: string[];
  readonly schedules: api.DurableClient["schedules"] = scheduleClient((question) => this.#ask(question));
  readonly bulk: api.DurableClient["bulk"] = bulkClient((question) => this.#ask(question));
  readonly #setup: DurableClientSetup;
  readonly #runs: KnownRuns;

  constructor(setup: DurableClientSetup) {
    this.#setup = setup;
    this.#runs = new KnownRuns(setup.clock, setup.caller);
    this.taskHubName = setup.hub.hubName;
    this.uniqueWebhookOrigins = [new URL(setup.links.baseUrl).origin];
  }

  async startNew(orchestration: Orchestration, options?: api.StartNewOptions): Promise<string> {
    const request = this.#startRequest(orchestration, options ?? {});
    return this.#start(request.instanceId, (hub, extras) => hub.start({ ...request, ...extras }));
  }

  async startOrGet<Output>(
    orchestration: Orchestration,
    options: api.StartOrGetOptions,
  ): Promise<api.StartOrGetResult<Output>> {
    const instanceId = idText(options?.instanceId, "instanceId");
    const request = { ...this.#startRequest(orchestration, options), onlyIfNew: true };
    for (let attempt = 0; ; attempt++) {
      try {
        await this.#start(instanceId, (hub, extras) => hub.start({ ...request, ...extras }));
        return { instanceId, created: true };
      } catch (error) {
        if (!isRefusal(error, "conflict")) throw error;
        const existing = await this.#status(instanceId, { input: false, output: false });
        if (existing) return { instanceId, created: false };
        // The id is being purged, or has just been, which a second attempt tells apart.
        if (attempt > 0) throw error;
      }
    }
  }

  async restart(instanceId: string, how: boolean | api.RestartOptions = true): Promise<string> {
    const sourceId = idText(instanceId, "instanceId");
    if (typeof how !== "boolean") checkOptions(how, OPTIONS.restart);
    const target =
      typeof how === "boolean"
        ? { instanceId: how ? undefined : sourceId }
        : {
            instanceId:
              how.newInstanceId === undefined && how.idempotencyKey !== undefined
                ? undefined
                : idText(how.newInstanceId, "newInstanceId"),
            ...keyIn(how),
            version: optionalText(how.version, "version"),
          };
    return this.#start(target.instanceId, (hub, extras) => hub.restart(sourceId, { ...target, ...extras }));
  }

  async getStatus(
    instanceId: string,
    options?: api.GetStatusOptions,
  ): Promise<api.DurableOrchestrationStatus> {
    const id = idText(instanceId, "instanceId");
    checkOptions(options, OPTIONS.status);
    const { showHistory = false, showHistoryOutput = false, showInput = true } = options ?? {};
    const status = await this.#status(id, { input: showInput });
    if (!status) throw noSuchStatus(id);
    if (!showHistory) return toOrchestrationStatus(status);
    const history = await this.#ask((hub) => readHistoryView(hub, status, { showInput, showHistoryOutput }));
    return toOrchestrationStatus(status, history);
  }

  getStatusAll(): Promise<api.DurableOrchestrationStatus[]> {
    return this.getStatusBy({});
  }

  async getStatusBy(filter: OrchestrationFilter): Promise<api.DurableOrchestrationStatus[]> {
    toInstanceQuery(filter);
    const statuses: api.DurableOrchestrationStatus[] = [];
    let continuationToken: string | undefined;
    do {
      const page = await this.listInstances({ ...filter, pageSize: MAX_PAGE_ROWS, continuationToken });
      statuses.push(...page.items);
      continuationToken = page.continuationToken;
    } while (continuationToken !== undefined);
    return statuses;
  }

  async listInstances(
    options: ListInstancesOptions = {},
  ): Promise<api.ResultPage<api.DurableOrchestrationStatus>> {
    const page = await this.#ask((hub) => hub.listing.query(toInstanceQuery(options)), options);
    return {
      items: page.items.map((status) => toOrchestrationStatus(status)),
      continuationToken: page.continuation,
    };
  }

  async waitForResult<Output>(instanceId: string, options: api.WaitForResultOptions = {}): Promise<Output> {
    checkOptions(options, OPTIONS.result);
    const { timeoutInMilliseconds = Infinity, signal } = options;
    const timeoutMs = milliseconds(timeoutInMilliseconds, "timeoutInMilliseconds");
    const status = await this.#waitForEnd(instanceId, { timeoutMs, signal, whole: true });
    if (status.runtimeStatus === "Completed") return fromJson(status.output) as Output;
    signal?.throwIfAborted();
    const failure = await this.#ask((hub) => hub.failure(status));
    throw new NoResultError(toOrchestrationStatus(status), failure && reviveFailure(failure, status.name));
  }

  watch<Value>(instanceId: string, options?: WatchOptions): AsyncIterableIterator<ProgressEntry<Value>> {
    return watch((question) => this.#ask(question), this.#runs, instanceId, options);
  }

  async raiseEvent(
    instanceId: string,
    event: string | DefinedEvent,
    eventData?: unknown,
    options?: api.RaiseEventOptions,
  ): Promise<void> {
    checkOptions(options, OPTIONS.event);
    const name = idText(typeof event === "object" ? event?.eventName : event, "eventName");
    const data = toJson(eventData, "The event's data");
    const check = checkOfEvent(event);
    await this.#commandUnlessFinished(
      instanceId,
      (hub, id) => hub.raiseEvent(id, name, data, { check, ...keyIn(options) }),
      options,
    );
  }

  update<Result>(...given: UpdateArguments): Promise<Result> {
    return sendUpdate(() => this.#setup.open(this.#setup.hub), given);
  }

  cancel(instanceId: string, reason?: string): Promise<void> {
    return this.#commandUnlessFinished(instanceId, (hub, id) => hub.cancel(id, reasonText(reason)));
  }

  async terminate(instanceId: string, reason?: string, options?: api.RecursiveOptions): Promise<void> {
    checkOptions(options, OPTIONS.recursive);
    await this.#commandUnlessFinished(instanceId, (hub, id) =>
      hub.terminate(id, reasonText(reason), options),
    );
  }

  suspend(instanceId: string, reason?: string): Promise<void> {
    return this.#commandUnlessFinished(instanceId, (hub, id) => hub.suspend(id, reasonText(reason)));
  }

  resume(instanceId: string, reason?: string): Promise<void> {
    return this.#commandUnlessFinished(instanceId, (hub, id) => hub.resume(id, reasonText(reason)));
  }

  async rewind(instanceId: string, reason?: string, options?: api.RewindOptions): Promise<void> {
    checkOptions(options, OPTIONS.rewind);
    await this.#command(
      instanceId,
      (hub, id) => hub.rewind(id, reasonText(reason), { force: options?.force, ...keyIn(options) }),
      options,
    );
  }

  async purgeInstanceHistory(
    instanceId: string,
    options?: api.RecursiveOptions,
  ): Promise<api.PurgeHistoryResult> {
    const id = idText(instanceId, "instanceId");
    checkOptions(options, OPTIONS.recursive);
    const instancesDeleted = await this.#ask((hub) => hub.purge(id, options));
    this.#runs.forget(id);
    return { instancesDeleted };
  }

  async purgeInstanceHistoryBy(filter: OrchestrationFilter): Promise<api.PurgeHistoryResult> {
    const { createdFrom, createdTo = this.#setup.clock.now(), ...rest } = toPurgeFilter(filter ?? {});
    if (createdFrom === undefined) {
      throw withStatusCode(new RequestError("invalid", "createdTimeFrom must be a valid Date"));
    }
    const instancesDeleted = await this.#ask((hub) => hub.purgeMany({ ...rest, createdFrom, createdTo }));
    this.#runs.forgetAll();
    return { instancesDeleted };
  }

  async signalEntity(
    entityId: EntityId,
    operationName?: string,
    operationContent?: unknown,
    options?: api.SignalEntityOptions,
  ): Promise<void> {
    checkOptions(options, OPTIONS.signal);
    const entity = toEntityAddress(entityId);
    const operation = optionalText(operationName, "operationName") ?? "";
    const input = toJson(operationContent, "The operation's input");
    const dueAt = optionalTime(options?.deliverAt, "deliverAt");
    const check = operationsOf(entityId)?.check(operation);
    await this.#ask(
      (hub) => hub.signalEntity(entity, operation, input, dueAt, { check, ...keyIn(options) }),
      options,
    );
  }

  async readEntityState<State>(
    entityId: EntityId,
    options?: api.TaskHubOptions,
  ): Promise<EntityStateResponse<State>> {
    checkOptions(options, OPTIONS.hub);
    const entity = toEntityAddress(entityId);
    const status = await this.#ask((hub) => hub.entities.get(entity), options);
    return new EntityStateResponse(status !== undefined, fromJson(status?.state) as State | undefined);
  }

  async listEntities<State>(
    options: ListEntitiesOptions = {},
  ): Promise<api.ResultPage<EntitySummary<State>>> {
    const page = await this.#ask((hub) => hub.entities.query(toEntityQuery(options)), options);
    return {
      items: page.items.map(toEntitySummary) as EntitySummary<State>[],
      continuationToken: page.continuation,
    };
  }

  createCheckStatusResponse(request: HttpRequest | undefined, instanceId: string): HttpResponse {
    const links = this.#links(request, instanceId);
    return new HttpResponse({
      status: 202,
      jsonBody: links,
      headers: checkStatusHeaders(links.statusQueryGetUri),
    });
  }

  createHttpManagementPayload(instanceId: string): api.HttpManagementPayload {
    return this.#links(undefined, instanceId);
  }

  async waitForCompletionOrCreateCheckStatusResponse(
    request: HttpRequest,
    instanceId: string,
    waitOptions: api.WaitForCompletionOptions = {},
  ): Promise<HttpResponse> {
    checkOptions(waitOptions, OPTIONS.response);
    const timeoutMs = milliseconds(waitOptions.timeoutInMilliseconds ?? 10_000, "timeoutInMilliseconds");
    const intervalMs = milliseconds(
      waitOptions.retryIntervalInMilliseconds ?? 1000,
      "retryIntervalInMilliseconds",
    );
    if (intervalMs > timeoutMs) {
      const message = `Total timeout ${timeoutMs} (ms) should be bigger than retry timeout ${intervalMs} (ms)`;
      throw new RequestError("invalid", message);
    }
    const status = await this.#waitForEnd(instanceId, { timeoutMs, intervalMs });
    if (!isFinal(status.runtimeStatus)) return this.createCheckStatusResponse(request, instanceId);
    if (status.runtimeStatus === "Completed") return jsonResponse(200, status.output ?? "null");
    const code = status.runtimeStatus === "Failed" ? 500 : 200;
    return jsonResponse(code, JSON.stringify(toOrchestrationStatus(status)));
  }

  #startRequest(orchestration: Orchestration, options: api.StartNewOptions): StartRequest {
    checkOptions(options, OPTIONS.start);
    const name = typeof orchestration === "string" ? orchestration : orchestration?.functionName;
    return {
      name: requireText(name, "orchestratorFunctionName"),
      instanceId: optionalText(options.instanceId, "instanceId"),
      input: toJson(options.input, "The orchestration's input"),
      check: checkOfOrchestration(orchestration),
      version: optionalText(options.version, "version"),
      startAt: optionalTime(options.startAt, "startAt"),
      timeoutMs: options.timeoutMs ?? undefined,
      tags: options.tags ?? undefined,
      inPlace: options.inPlace,
      ...keyIn(options),
    };
  }

  /** A start ends what was known of its id, whether or not it succeeds. */
  async #start(instanceId: string | undefined, start: Start): Promise<string> {
    if (instanceId !== undefined) this.#runs.forget(instanceId);
    const onStarted = (runId: string, id: string): void => this.#runs.started(id, runId);
    return this.#ask((hub) =>
      start(hub, { onStarted, traceParent: activeTraceParent() ?? this.#setup.traceParent }),
    );
  }

  #links(request: HttpRequest | undefined, instanceId: string): api.HttpManagementPayload {
    const id = idText(instanceId, "instanceId");
    return makeLinks(this.#setup, request, id, this.#runs.forLinks(id));
  }

  #status(instanceId: string, options: PayloadOptions): Promise<InstanceStatus | undefined> {
    return this.#runs.reading(instanceId, () => this.#ask((hub) => hub.status(instanceId, options)));
  }

  async #waitForEnd(instanceId: string, options: WaitOptions): Promise<InstanceStatus> {
    const id = idText(instanceId, "instanceId");
    try {
      return await this.#runs.waiting(id, (runId) =>
        this.#ask((hub) => hub.waitForEnd(id, { ...options, runId })),
      );
    } catch (error) {
      throw isRefusal(error, "notFound") ? noSuchStatus(id) : error;
    }
  }

  async #commandUnlessFinished(instanceId: string, send: Command, where?: api.TaskHubOptions): Promise<void> {
    try {
      await this.#command(instanceId, send, where);
    } catch (error) {
      if (!isRefusal(error, "finished")) throw error;
    }
  }

  async #command(instanceId: string, send: Command, where?: api.TaskHubOptions): Promise<void> {
    const id = idText(instanceId, "instanceId");
    try {
      await this.#ask((hub) => send(hub, id), where);
    } catch (error) {
      throw isRefusal(error, "notFound") ? notFound(id) : error;
    }
  }

  async #ask<Result>(
    question: (hub: HubClient) => Promise<Result>,
    where?: api.TaskHubOptions,
  ): Promise<Result> {
    try {
      return await question(await this.#setup.open(chooseHub(this.#setup.hub, where)));
    } catch (error) {
      throw error instanceof RequestError ? withStatusCode(error) : error;
    }
  }
}

type Command = (hub: HubClient, instanceId: string) => Promise<void>;

function jsonResponse(status: number, body: string): HttpResponse {
  return new HttpResponse({ status, body, headers: { "Content-Type": "application/json" } });
}
