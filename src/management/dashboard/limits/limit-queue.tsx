import type { VNode } from "preact";
import type { LimitHolderJson, LimitJson, LimitWaiterJson } from "../../json/limits";
import { pathWithId } from "../api/paths";
import { count } from "../ui/format";
import { Card } from "../ui/layout";
import { InstanceLink } from "../ui/links";
import { Moment } from "../ui/moment";
import { PagedList } from "../ui/paged-list";
import { usePages } from "../ui/use-pages";
import { type Column, Table } from "../ui/table";

const HOLDERS: readonly Column<LimitHolderJson>[] = [
  { label: "Holder", kind: "title", cell: ({ instanceId }) => <InstanceLink id={instanceId} /> },
  { label: "For", cell: ({ kind }) => (kind === "run" ? "The run" : "An activity") },
  { label: "Since", cell: ({ since }) => <Moment at={since} isBrief /> },
];

const WAITERS: readonly Column<LimitWaiterJson>[] = [
  { label: "Waiter", kind: "title", cell: ({ instanceId }) => <InstanceLink id={instanceId} /> },
  { label: "For", cell: ({ activity }) => activity ?? "The run" },
];

/** Who has one limit's permits, and who is next. */
export function LimitQueue({
  title,
  limit: { id, holders, holding },
}: {
  title: string;
  limit: LimitJson;
}): VNode {
  const waiters = usePages<LimitWaiterJson>("waiters", {
    paths: [pathWithId("limits", id, "/waiters")],
  });
  return (
    <div class="stack">
      <Card title={title} isFlush>
        <Table columns={HOLDERS} rows={holders} emptyText="Nobody holds a permit." />
        {holding > holders.length && <p class="footnote">And {count(holding - holders.length)} more.</p>}
      </Card>
      <PagedList pages={waiters} order="next to be served first">
        {(rows) => <Table columns={WAITERS} rows={rows} emptyText="Nobody is waiting." />}
      </PagedList>
    </div>
  );
}
