import { SWEEP_MINUTES } from "../config/own-functions";
import { FINAL_STATUSES, type InstanceRecord, isClaim } from "../model/instance-record";
import { kindOf } from "../model/run";
import { tolerating } from "../storage/errors";
import type { Row } from "../storage/port";
import type { Hub } from "../store/hub";
import { escapeKey } from "../store/keys";
import { buildIndex } from "../store/run-index/build";
import type { Chore, Reminder } from "../store/run-index/chores";
import { sleep } from "../system/clock";
import { type Candidate, confirm, findCandidates } from "./find-runs";
import { deleteRun, purgeFinished } from "./purge";
import { deleteEntityRemains, hasOnlyOldFailure, mayDeleteRemains, purgeIfUnchanged } from "./purge-entity";
import { Revival } from "./revival";
import { Scan, type ScanJob } from "./scan";

const PAGE_SIZE = 200;
const PATROLLED_ROWS = 5000;
const PATROLLED_COLUMNS = [
  "RuntimeStatus",
  "LastUpdatedTime",
  "PerdureCommit",
  "PerdurePurging",
  "CustomStatus",
];

/**
 * Finishes what dead clients left half done, and deletes what has expired. Safe to run in several processes.
 * The jobs run side by side, so each has all the time until `signal` aborts, and goes on from there next time.
 */
export async function tidyHub(hub: Hub, signal: AbortSignal): Promise<void> {
  if (signal.aborted) return;
  const { retentionMs } = hub.settings;
  const revival = new Revival(hub);
  const scans: ScanJob<unknown>[] = [
    doIndexChores(hub, revival),
    patrol(hub, revival),
    deleteExpiredNotes(hub),
    deleteAbandonedNurseries(hub),
    ...(retentionMs === undefined ? [] : [applyRetention(hub, retentionMs)]),
  ];
  const jobs = [() => buildIndex(hub, signal), ...scans.map((job) => () => new Scan(hub, job, signal).run())];

  const failures: unknown[] = [];
  const unfinished = new Set(jobs);
  const allFinished = new AbortController();
  await Promise.all(
    jobs.map(async (job) => {
      // A resident worker sets no time limit, and a purge that takes hours must not hold up the other jobs' next turn.
      do {
        await job().catch((error: unknown) => failures.push(error));
        unfinished.delete(job);
        if (unfinished.size === 0) allFinished.abort(null);
        await sleep(hub.system.clock, SWEEP_MINUTES * 60_000, allFinished.signal);
      } while (!allFinished.signal.aborted && !signal.aborted);
    }),
  );
  await hub.index.flush();
  if (failures.length > 0) throw failures[0];
}

function doIndexChores(hub: Hub, revival: Revival): ScanJob<Chore> {
  return {
    name: "chores",
    read: (continuation) => hub.index.chores.doPage(continuation),
    keyOf: ({ key }) => key,
    handle: async ({ key, claim, reminder }) => {
      const record = claim && (await confirm(hub, {}, { key, entry: claim }));
      if (record) await revival.revive(record);
      if (reminder) await heed(hub, reminder);
    },
  };
}

/** I2. */
async function heed(hub: Hub, reminder: Reminder): Promise<void> {
  const { run, keepUntil } = reminder;
  const isLast = hub.system.clock.now() >= keepUntil;
  const record = await hub.instances.get(run.instanceId);
  try {
    if (record?.purging && record.runId === run.runId) await deleteRun(hub, record);
  } finally {
    // A purge that keeps failing is left to the patrol, or its reminders would pile up.
    await hub.index.recheck(run, isLast ? reminder : undefined);
  }
}

/** I3. Goes slowly round the Instances table for what the index cannot know: a claim that died with its client, and entities. */
function patrol(hub: Hub, revival: Revival): ScanJob<InstanceRecord> {
  const { instances, index } = hub;
  const isUnfinished = (record: InstanceRecord): boolean =>
    kindOf(record.instanceId) === "orchestration"
      ? record.purging || isClaim(record)
      : mayDeleteRemains(hub, record) || hasOnlyOldFailure(hub, record);
  return {
    name: "patrol",
    mostItems: PATROLLED_ROWS,
    read: (continuation) => instances.query({ where: [], select: PATROLLED_COLUMNS, continuation }),
    keyOf: ({ instanceId }) => escapeKey(instanceId),
    handle: async (glimpse) => {
      const record = isUnfinished(glimpse) && (await instances.get(glimpse.instanceId));
      if (!record || !isUnfinished(record)) return;
      if (hasOnlyOldFailure(hub, record)) await purgeIfUnchanged(hub, record);
      else if (kindOf(record.instanceId) === "entity") await deleteEntityRemains(hub, record);
      else if (record.purging) await purgeFinished(hub, record);
      else await Promise.all([revival.revive(record), index.store(record, "now")]);
    },
  };
}

function applyRetention(hub: Hub, retentionMs: number): ScanJob<Candidate> {
  const filter = { runtimeStatus: FINAL_STATUSES, completedTo: hub.system.clock.now() - retentionMs };
  return {
    name: "retention",
    read: (continuation) => findCandidates(hub, { filter, order: "any", pageSize: PAGE_SIZE, continuation }),
    keyOf: ({ key }) => key,
    handle: async (candidate) => {
      const record = await confirm(hub, filter, candidate);
      // The entry is its own reminder: after a crash here, the next pass meets it again.
      if (record && (await deleteRun(hub, record))) void hub.index.tryRecheck(record);
    },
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
