import type { VNode } from "preact";
import type { LimitJson } from "../../json/limits";
import { usePlace } from "../frame/place";
import { count, duration, visibleId } from "../ui/format";
import { PageHeading } from "../ui/layout";
import { PagedList } from "../ui/paged-list";
import { usePages } from "../ui/use-pages";
import { type Column, Table } from "../ui/table";
import { LimitQueue } from "./limit-queue";

export function LimitsPage(): VNode {
  const pages = usePages<LimitJson>("limits", { paths: ["limits"] });
  const [chosenId, choose] = usePlace("limit", "");
  const rows = pages.page?.rows ?? [];
  const chosen = rows.find(({ id }) => id === chosenId) ?? rows.find(({ waiting }) => waiting > 0) ?? rows[0];
  const columns: Column<LimitJson>[] = [
    {
      label: "Limit",
      kind: "title",
      cell: (limit) => (
        <button class="link" aria-current={limit === chosen} onClick={() => choose(limit.id)}>
          {titleOf(limit)}
        </button>
      ),
    },
    {
      label: "Allows",
      cell: ({ limit, periodMs }) =>
        `${count(limit)} ${periodMs === null ? "at once" : `in ${duration(periodMs)}`}`,
    },
    { label: "Holding", kind: "number", cell: ({ holding }) => count(holding) },
    {
      label: "Waiting",
      kind: "number",
      cell: ({ waiting }) => <span class={waiting > 0 ? "warning" : undefined}>{count(waiting)}</span>,
    },
  ];
  return (
    <>
      <PageHeading title="Limits" />
      <div class="card-row wide">
        <div class="stack">
          <PagedList pages={pages} order="each with holders or waiters">
            {(limits) => (
              <Table
                columns={columns}
                rows={limits}
                keyOf={({ id }) => id}
                emptyText="Nothing holds or waits for a limit."
              />
            )}
          </PagedList>
        </div>
        {chosen && <LimitQueue key={chosen} title={titleOf(chosen)} limit={chosen} />}
      </div>
    </>
  );
}

function titleOf({ name, key }: LimitJson): string {
  return key === null ? name : `${name}, for ${visibleId(key)}`;
}
