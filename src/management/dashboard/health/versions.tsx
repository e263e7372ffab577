import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { VersionCountJson } from "../../json/instances";
import { readParts } from "../api/request";
import { usePoll } from "../api/use-poll";
import { UNFINISHED } from "../instances/status";
import { count } from "../ui/format";
import { Card } from "../ui/layout";
import { instancesAddress } from "../ui/links";
import { ReadTrouble } from "../ui/liveness";
import { type Column, Table } from "../ui/table";

/** A large hub takes long to count, so the pause grows with the time that it took. */
const PAUSE_PER_COUNTING_TIME = 5;

const COLUMNS: readonly Column<VersionCountJson>[] = [
  { label: "Orchestrator", kind: "title", cell: ({ name }) => name },
  { label: "Version", cell: ({ version }) => version ?? <span class="muted">None</span> },
  { label: "Unfinished", kind: "number", cell: (row) => runsLink(row, row.unfinished, UNFINISHED.join()) },
  { label: "Failed", kind: "number", cell: (row) => runsLink(row, row.failed, "Failed") },
];

interface Counts {
  readonly rows: readonly VersionCountJson[];
  /** Undefined while the first count goes on. */
  readonly tookMs?: number;
}

export function Versions(): VNode {
  const last = useRef<Counts>(null);
  async function load(signal: AbortSignal, show: (soFar: Counts) => void): Promise<Counts> {
    const startedAt = Date.now();
    const totals = new Map<string, VersionCountJson>();
    for await (const { body } of readParts<VersionCountJson[]>("versions", { signal })) {
      for (const row of body) add(totals, row);
      // A later count stays out of sight until it is whole.
      show(last.current ?? { rows: [...totals.values()] });
    }
    return (last.current = { rows: [...totals.values()], tookMs: Date.now() - startedAt });
  }
  const poll = usePoll(load, ({ tookMs = 0 }) => 2000 + tookMs * PAUSE_PER_COUNTING_TIME, []);
  const { rows = [], tookMs } = poll.value ?? {};
  const isWhole = tookMs !== undefined;
  return (
    <Card title={isWhole ? "Runs by version" : "Runs by version (still counting)"} isFlush>
      <ReadTrouble poll={poll} />
      <Table
        columns={COLUMNS}
        rows={rows.toSorted((a, b) => keyOf(a).localeCompare(keyOf(b), undefined, { numeric: true }))}
        keyOf={keyOf}
        emptyText={isWhole ? "No run is unfinished or has failed." : "Counting…"}
      />
    </Card>
  );
}

function keyOf({ name, version }: VersionCountJson): string {
  return JSON.stringify([name.toLowerCase(), version]);
}

function add(totals: Map<string, VersionCountJson>, row: VersionCountJson): void {
  const { unfinished, failed, ...known } = totals.get(keyOf(row)) ?? { ...row, unfinished: 0, failed: 0 };
  totals.set(keyOf(row), { ...known, unfinished: unfinished + row.unfinished, failed: failed + row.failed });
}

function runsLink({ name, version }: VersionCountJson, runs: number, runtimeStatus: string): VNode {
  if (runs === 0) return <span class="muted">0</span>;
  return (
    <a href={instancesAddress({ name, version: version ?? undefined, noVersion: !version, runtimeStatus })}>
      {count(runs)}
    </a>
  );
}
