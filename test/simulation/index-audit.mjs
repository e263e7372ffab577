import assert from "node:assert/strict";
import { entryOf } from "#src/model/index-entry";
import { readRecord } from "#src/store/instance-rows";
import { hubNames } from "#src/store/names";
import { keysOf } from "#src/store/run-index/sections";

const RETRY_MS = 60_000;

/**
 * How the index differs from the Instances table, by run id. A difference `isCovered` if the sweep is sure to look at
 * the run: it has a reminder, or is a first claim.
 */
export function indexDifferences({ storage, settings, audit }) {
  const rows = storage.table(hubNames(settings).indexTable).dump();
  const reminded = new Set(rows.flatMap(({ columns }) => parse(columns.Reminder)?.run.runId ?? []));
  const listed = new Map();
  for (const row of rows) {
    const runId = parse(row.columns.Entry)?.runId;
    if (runId) listed.set(runId, [...(listed.get(runId) ?? []), row]);
  }
  const differences = [];
  for (const [partitionKey, columns] of audit.rows) {
    const record = readRecord({ partitionKey, columns });
    const entry = entryOf(record);
    if (!entry) continue;
    const { instanceId, runId } = entry;
    const found = listed.get(runId) ?? [];
    listed.delete(runId);
    const isCurrent = found.every((row) => row.columns.Entry === JSON.stringify(entry));
    const keys = found.map(({ rowKey }) => rowKey);
    // The one more is the manifest of a run whose id has no time.
    const isWhole =
      keysOf(entry).every((key) => keys.includes(key)) && keys.length <= keysOf(entry).length + 1;
    const isFirstClaim = record.commit === 0 && record.revision === undefined;
    if (!isCurrent || !isWhole)
      differences.push({ instanceId, isCovered: reminded.has(runId) || isFirstClaim });
  }
  for (const [runId, [row]] of listed)
    differences.push({ instanceId: parse(row.columns.Entry).instanceId, isCovered: reminded.has(runId) });
  return differences;
}

/** For a hub at rest, in which no anchor is left. A nudge that took the place of one may still be waiting. */
export async function checkIndex(sim) {
  const firstWrong = () => indexDifferences(sim).find(({ isCovered }) => !isCovered);
  if (firstWrong()) await sim.sleep(RETRY_MS).then(() => sim.quiet());
  assert.equal(firstWrong(), undefined, `The index is wrong about ${firstWrong()?.instanceId} for ever`);
}

const parse = (text) => (text === undefined ? undefined : JSON.parse(text));
