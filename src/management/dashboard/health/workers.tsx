import type { VNode } from "preact";
import type { WorkerJson } from "../../json/health";
import { duration } from "../ui/format";
import { Badge, Card } from "../ui/layout";
import { type Column, Table } from "../ui/table";

const STATES = { live: "Live", late: "Late", leaving: "Leaving" } satisfies Record<
  WorkerJson["state"],
  string
>;

const COLUMNS: readonly Column<WorkerJson>[] = [
  {
    label: "Host and process",
    kind: "title",
    cell: ({ id, name }) => (
      <span class="id" title={id}>
        {name}
      </span>
    ),
  },
  { label: "State", kind: "state", cell: ({ state }) => <Badge state={STATES[state]} /> },
  { label: "Last heard", cell: ({ silentMs }) => `${duration(silentMs)} ago` },
  { label: "Version", cell: ({ version }) => version ?? <span class="muted">None</span> },
  { label: "Partitions", kind: "number", cell: ({ partitions }) => partitions.length },
];

export function Workers({ workers }: { workers: readonly WorkerJson[] }): VNode {
  return (
    <Card title="Workers" isFlush>
      <Table columns={COLUMNS} rows={workers} keyOf={({ id }) => id} emptyText="No worker is running." />
    </Card>
  );
}
