import { SWEEP_MINUTES } from "../config/own-functions";
import { FINAL_STATUSES, type InstanceRecord } from "../model/instance-record";
import { kindOf } from "../model/run";
import { tolerating } from "../storage/errors";
import type { Row, RowQuery } from "../storage/port";
import type { Hub } from "../store/hub";
import { escapeKey } from "../store/keys";
import { sleep } from "../system/clock";
import { instanceConditions } from "./filters";
import { purgeFinished } from "./purge";
import { deleteEntityRemains } from "./purge-entity";
import { Revival } from "./revival";
import { Scan, type ScanJob } from "./scan";

const PAGE_SIZE = 200;

/**
 * Finishes what dead clients left half done, and deletes what has expired. Safe to run in several processes.
 * The jobs run side by side, so each has all the time until `signal` aborts, and goes on from there next time.
 */
export async function tidyHub(hub: Hub, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return;
  const { retentionMs } = hub.settings;
  const jobs: ScanJob<unknown>[] = [
    reviveStarts(hub),
    finishPurges(hub),
    deleteExpiredNotes(hub),
    deleteAbandonedNurseries(hub),
  ];
  if (retentionMs !== undefined) jobs.push(applyRetention(hub, retentionMs));

  const failures: unknown[] = [];
  const unfinished = new Set(jobs);
  const allFinished = new AbortController();
  await Promise.all(
    jobs.map(async (job) => {
      // A resident worker sets no time limit, and a purge that takes hours must not hold up the other jobs' next turn.
      do {
        await new Scan(hub, job, signal).run().catch((error: unknown) => failures.push(error));
        unfinished.delete(job);
        if (unfinished.size === 0) allFinished.abort(null);
        await sleep(hub.system.clock, SWEEP_MINUTES * 60_000, allFinished.signal);
      } while (!allFinished.signal.aborted && !signal.aborted);
    }),
  );
  if (failures.length > 0) throw failures[0];
}

function reviveStarts(hub: Hub): ScanJob<InstanceRecord> {
  const revival = new Revival(hub);
  return {
    name: "starts",
    ...instancesWhere(hub, [{ column: "RuntimeStatus", operator: "eq", value: "Pending" }]),
    handle: async (record) => {
      if (kindOf(record.instanceId) === "orchestration") await revival.revive(record);
    },
  };
}

function finishPurges(hub: Hub): ScanJob<InstanceRecord> {
  return {
    name: "purges",
    ...instancesWhere(hub, [{ column: "PerdurePurging", operator: "eq", value: true }]),
    handle: async (record) => {
      const kind = kindOf(record.instanceId);
      if (kind === "entity") await deleteEntityRemains(hub, record);
      else if (kind === "orchestration") await purgeFinished(hub, record);
    },
  };
}

function applyRetention(hub: Hub, retentionMs: number): ScanJob<InstanceRecord> {
  const completedTo = hub.system.clock.now() - retentionMs;
  return {
    name: "retention",
    ...instancesWhere(hub, instanceConditions({ runtimeStatus: FINAL_STATUSES, completedTo })),
    handle: (record) => purgeFinished(hub, record),
  };
}

function deleteExpiredNotes({ notes }: Hub): ScanJob<Row> {
  return {
    name: "notes",
    read: (continuation) => notes.expired(continuation),
    keyOf: ({ partitionKey, rowKey }) => `${partitionKey} ${rowKey}`,
    handle: (row) => notes.deleteExpired(row),
  };
}

function deleteAbandonedNurseries({ nurseries }: Hub): ScanJob<Row> {
  return {
    name: "nurseries",
    read: (continuation) => nurseries.abandoned(continuation),
    keyOf: ({ rowKey }) => rowKey,
    handle: ({ rowKey, etag }) => tolerating(nurseries.delete(rowKey, etag), "conflict"),
  };
}

function instancesWhere(hub: Hub, where: RowQuery["where"]): Pick<ScanJob<InstanceRecord>, "read" | "keyOf"> {
  return {
    read: (continuation) => hub.instances.query({ where, pageSize: PAGE_SIZE, continuation }),
    keyOf: ({ instanceId }) => escapeKey(instanceId),
  };
}
