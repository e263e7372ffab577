import type { VNode } from "preact";
import { preview, visibleId } from "../ui/format";
import { Badge } from "../ui/layout";
import { InstanceLink, TagLinks } from "../ui/links";
import { Moment } from "../ui/moment";
import { type Column, Table } from "../ui/table";
import { type Instance, runTime } from "./status";

/** The run id of each selected instance, so that an action spares a later run with the same id. */
export type Selection = ReadonlyMap<string, string>;

interface Props {
  readonly rows: readonly Instance[];
  readonly readAt: number;
  readonly selection: Selection;
  readonly onSelect: (selection: Selection) => void;
}

export function InstanceTable({ rows, readAt, selection, onSelect }: Props): VNode {
  function box(label: string, covered: readonly Instance[]): VNode {
    const selected = covered.filter(
      ({ instanceId, details }) => selection.get(instanceId) === details.runId,
    ).length;
    function toggle(): void {
      const changed = new Map(selection);
      for (const { instanceId, details } of covered) {
        if (selected < covered.length) changed.set(instanceId, details.runId);
        else changed.delete(instanceId);
      }
      onSelect(changed);
    }
    const isPartial = selected > 0 && selected < covered.length;
    return (
      <input
        type="checkbox"
        aria-label={label}
        checked={selected === covered.length}
        indeterminate={isPartial}
        onChange={toggle}
      />
    );
  }
  const columns: Column<Instance>[] = [
    {
      label: "Select",
      kind: "select",
      heading: box("Select all on this page", rows),
      cell: (row) => box(`Select ${visibleId(row.instanceId)}`, [row]),
    },
    { label: "Instance", kind: "title", cell: idAndTags },
    { label: "Status", kind: "state", cell: (row) => <StatusBadges instance={row} /> },
    { label: "Orchestrator", cell: nameAndVersion },
    { label: "Error or wait", kind: "prose", cell: errorOrWait },
    { label: "Created", cell: ({ details }) => <Moment at={details.createdAt} isBrief /> },
    {
      label: "Finished",
      cell: ({ details }) => details.completedAt && <Moment at={details.completedAt} isBrief />,
    },
    { label: "Duration", kind: "number", cell: (row) => runTime(row, readAt) },
  ];
  return (
    <Table columns={columns} rows={rows} keyOf={(row) => row.instanceId} emptyText="No instances match." />
  );
}

export function StatusBadges({ instance }: { instance: Instance }): VNode {
  return (
    <>
      <Badge state={instance.runtimeStatus} /> {instance.details.onHold && <Badge state="On hold" />}
      {instance.details.isHalfPurged && <Badge state="Half purged" />}
    </>
  );
}

function idAndTags({ instanceId, tags }: Instance): VNode {
  return (
    <>
      <InstanceLink id={instanceId} />
      {tags && <TagLinks tags={tags} />}
    </>
  );
}

function nameAndVersion({ name, version }: Instance): VNode {
  return (
    <>
      {name} <span class="muted">{version}</span>
    </>
  );
}

function errorOrWait({ details, waitingFor }: Instance): VNode | undefined {
  const text = details.error ?? (waitingFor && `Waiting for ${waitingFor.join(", ")}`);
  if (text === undefined) return undefined;
  const tone = details.onHold ? "warning" : "muted";
  return (
    <span class={`two-lines ${details.error === undefined ? tone : "bad"}`} title={text}>
      {preview(text)}
    </span>
  );
}
