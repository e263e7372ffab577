import type { VNode } from "preact";
import type { HealthJson, PartitionJson, QueueJson } from "../../json/health";
import { count, duration } from "../ui/format";
import { Badge, Card } from "../ui/layout";
import { type Column, Table } from "../ui/table";

/** A queue shows no more than this many of its waiting messages. */
const FULL_PEEK = 32;

export function Queues({ health: { partitions, workItemQueue, workers } }: { health: HealthJson }): VNode {
  function workerName(id: string): VNode {
    const worker = workers.find((known) => known.id === id);
    return (
      <>
        <span class="id">{worker?.name ?? id}</span> {worker?.state === "late" && <Badge state="Late" />}
      </>
    );
  }
  function readers(queue: QueueJson | PartitionJson): VNode {
    if (!("owner" in queue)) return <span class="muted">Every worker</span>;
    return (
      <>
        {queue.owner === null ? <span class="warning">Nobody</span> : workerName(queue.owner)}
        {queue.nextOwner !== null && <> → {workerName(queue.nextOwner)}</>}
      </>
    );
  }
  const columns: Column<QueueJson>[] = [
    { label: "Queue", kind: "title", cell: ({ name }) => <span class="id">{name}</span> },
    { label: "Read by", cell: readers },
    { label: "Messages", kind: "number", cell: ({ length }) => count(length) },
    {
      label: "Ready now",
      kind: "number",
      cell: ({ waiting }) => (waiting < FULL_PEEK ? waiting : `${FULL_PEEK} or more`),
    },
    {
      label: "Longest wait",
      kind: "number",
      cell: ({ waiting, waitMs }) => (waiting > 0 ? duration(waitMs) : "–"),
    },
  ];
  return (
    <Card title="Partitions and queues" isFlush>
      <Table
        columns={columns}
        rows={[...partitions, workItemQueue]}
        keyOf={({ name }) => name}
        emptyText="There are none."
      />
    </Card>
  );
}
