import { RequestError } from "../../api/request-error";
import { instanceConditions } from "../../client/filters";
import { entityConditions } from "../../client/hub-entities";
import { notFound } from "../../client/refusals";
import { consistently } from "../../client/statuses";
import { entityAddress } from "../../model/entity-protocol";
import { readEntitySummary } from "../../model/entity-state";
import type { Failure } from "../../model/history";
import { type InstanceRecord, isFinal, RUNTIME_STATUSES } from "../../model/instance-record";
import { FORMAT_VERSION } from "../../model/ledger";
import { isInternal, kindOf } from "../../model/run";
import { microsoftHoldsLeases } from "../../ownership/microsoft-leases";
import { describeFailure } from "../../replay/failures";
import { unknownFunction } from "../../step/failures";
import { isFault } from "../../storage/errors";
import { allPages } from "../../storage/paging";
import type { RowQuery } from "../../storage/port";
import { hasHistoryTable, isMicrosofts } from "../../store/detect-microsoft";
import { formatIn } from "../../store/format";
import { assembleHub, type Hub } from "../../store/hub";
import type { FoundHub } from "../../store/open-hub";
import { pLimit } from "../../system/concurrency";
import type { Program } from "../../worker/program";
import { checkLayout } from "../preconditions";
import { assembleTakenOverHub } from "../takeover";
import { checkHistory, checkStart } from "./check-history";

const PARALLEL_CHECKS = 8;
const PAGE_SIZE = 200;

/** An instance that would not continue. */
export interface Problem extends Pick<Failure, "errorType" | "errorMessage"> {
  readonly instanceId: string;
  readonly name: string;
}

export interface ReplayReport {
  /** How many orchestrations and entities were looked at. */
  readonly checked: number;
  readonly problems: readonly Problem[];
}

export interface HubReport extends ReplayReport {
  /** `microsoft` until Perdure first opens the hub. */
  readonly engine: "microsoft" | "perdure";
  /** Perdure refuses to start while this is so. */
  readonly microsoftHoldsLeases: boolean;
}

export interface CheckOptions {
  /** Only this instance, finished or not. */
  readonly instanceId?: string;
  readonly onProgress?: (checked: number) => void;
}

/**
 * Replays a hub's running instances against `program`, whichever engine wrote them. It only reads, so it is
 * safe beside a running app. Fails with a `HubMismatchError` if the hub does not suit the settings.
 */
export async function checkHub(
  access: FoundHub,
  program: Program,
  options: CheckOptions = {},
): Promise<HubReport> {
  const format = access.row && formatIn(access.row, access.settings);
  // Fails as a first start would.
  if (!format && (await isMicrosofts(access))) await checkLayout(access);
  if (!(await hasHistoryTable(access))) {
    throw new RequestError(
      "notFound",
      `The storage account has no task hub named ${access.settings.hubName}.`,
    );
  }
  const assemble = format?.isTakenOver === false ? assembleHub : assembleTakenOverHub;
  const hub = assemble(
    access,
    format ?? { version: FORMAT_VERSION, createdAt: 0, secret: "", isTakenOver: true },
  );

  const problems: Problem[] = [];
  const limit = pLimit(PARALLEL_CHECKS);
  let checked = 0;
  for await (const records of candidates(hub, options.instanceId)) {
    const failures = await limit.map(records, async (record) => {
      const failure = await checkInstance(hub, program, record);
      checked++;
      options.onProgress?.(checked);
      return failure ? [problemOf(record, failure)] : [];
    });
    for (const problem of failures.flat()) problems.push(problem);
  }
  const engine = format ? "perdure" : "microsoft";
  return { engine, microsoftHoldsLeases: await microsoftHoldsLeases(access), checked, problems };
}

export function problemOf(
  { instanceId, name }: Pick<Problem, "instanceId" | "name">,
  { errorType, errorMessage }: Failure,
): Problem {
  return { instanceId, name, errorType, errorMessage };
}

async function* candidates(hub: Hub, instanceId: string | undefined): AsyncGenerator<InstanceRecord[]> {
  if (instanceId !== undefined) {
    const record = await hub.instances.get(instanceId);
    if (!record || isInternal(instanceId)) throw notFound(instanceId);
    return yield [record];
  }
  const runtimeStatus = RUNTIME_STATUSES.filter((status) => !isFinal(status));
  yield* pages(hub, instanceConditions({ runtimeStatus }));
  for await (const entities of pages(hub, entityConditions({}))) {
    yield entities.filter(({ customStatus }) => Object.keys(readEntitySummary(customStatus)).length > 0);
  }
}

function pages({ instances }: Hub, where: RowQuery["where"]): AsyncGenerator<InstanceRecord[]> {
  return allPages((continuation) => instances.query({ where, pageSize: PAGE_SIZE, continuation }));
}

async function checkInstance(
  hub: Hub,
  program: Program,
  record: InstanceRecord,
): Promise<Failure | undefined> {
  const { instanceId } = record;
  if (kindOf(instanceId) === "entity") {
    const { name } = entityAddress(instanceId);
    return program.entity(name) ? undefined : unknownFunction(name, "entity");
  }
  const app = { program, settings: hub.settings };
  try {
    const events = await consistently(async () => {
      const head = await hub.history.readHead(instanceId);
      // Until a new run's first commit, the rows are the last run's.
      return head.ledger.run?.runId === record.runId ? (await hub.history.readEvents(head)).events : [];
    });
    return events.length > 0 ? await checkHistory(app, events) : checkStart(app, record.name, record.version);
  } catch (error) {
    // A missing blob or a damaged row is this instance's problem. An outage is not.
    if (isFault(error, "unavailable", "forbidden")) throw error;
    return describeFailure(error);
  }
}
