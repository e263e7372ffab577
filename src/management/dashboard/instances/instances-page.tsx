import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { BulkActionName } from "../../json/bulk";
import type { FunctionsJson } from "../../json/functions";
import { BULK_ACTIONS, type BulkReport, type BulkScope } from "../bulk/bulk-action";
import { BulkForm } from "../bulk/bulk-form";
import { BulkReportView } from "../bulk/bulk-report";
import { openDialog } from "../forms/modal";
import { usePlace } from "../frame/place";
import { useFilter } from "../ui/filter";
import { count } from "../ui/format";
import { PageHeading } from "../ui/layout";
import { PagedList } from "../ui/paged-list";
import { usePages } from "../ui/use-pages";
import { describeFilter, filterFrom, filterQuery } from "./instance-filter";
import { InstanceFilterBar } from "./instance-filter-bar";
import { InstanceTable, type Selection } from "./instance-table";
import { StartForm } from "./start-form";
import { type Instance, STATUS_QUERY } from "./status";

/** By then the workers have mostly acted on what a bulk action asked of them. */
const CATCH_UP_MS = 2000;
const NOTHING: Selection = new Map();

export function InstancesPage({
  query,
  functions,
}: {
  query: URLSearchParams;
  functions: FunctionsJson;
}): VNode {
  const filter = useFilter("instances", filterFrom(query));
  const { applied } = filter;
  const [order, setOrder] = useState<"newest" | "id">("newest");
  const pages = usePages<Instance>("instances", {
    paths: ["instances"],
    filter: { ...applied, order },
    queryAt: (now) => ({ ...filterQuery(applied, now), ...STATUS_QUERY, order }),
  });
  // A large hub cannot be sorted before its index is built.
  const isRefused = pages.poll.error?.status === 409;
  useLayoutEffect(() => {
    if (isRefused) setOrder("id");
  }, [isRefused]);
  const [selection, setSelection] = useState(NOTHING);
  const [report, setReport] = usePlace<BulkReport | null>("report", null);
  useLayoutEffect(() => setSelection(NOTHING), [applied]);

  function act(action: BulkActionName): void {
    const phrases = describeFilter(filter.typed);
    const scope: BulkScope =
      selection.size > 0
        ? { instances: [...selection].map(([instanceId, runId]) => ({ instanceId, runId })) }
        : { filter: { ...filterQuery(filter.typed, Date.now()), all: phrases.length === 0 }, phrases };
    function onEnd(ended: BulkReport): void {
      setReport(ended);
      setSelection(NOTHING);
      pages.reload();
      setTimeout(pages.poll.refresh, CATCH_UP_MS);
    }
    openDialog(<BulkForm action={action} scope={scope} onEnd={onEnd} />);
  }

  const start = (
    <button class="primary" onClick={() => openDialog(<StartForm orchestrators={functions.orchestrators} />)}>
      Start instance
    </button>
  );
  const { completedTimeFrom, completedTimeTo } = filterQuery(applied, Date.now());
  const newest = completedTimeFrom || completedTimeTo ? "last to finish first" : "newest first";
  return (
    <>
      <PageHeading title="Instances" buttons={start} />
      <InstanceFilterBar filter={filter} orchestrators={functions.orchestrators} />
      {report && <BulkReportView report={report} onDismiss={() => setReport(null)} />}
      <PagedList
        pages={pages}
        order={order === "id" ? "by id until the index is built" : newest}
        tools={<BulkBar selected={selection.size} onAct={act} onClear={() => setSelection(NOTHING)} />}
      >
        {(rows) => (
          <InstanceTable
            rows={rows}
            readAt={pages.poll.readAt ?? Date.now()}
            selection={selection}
            onSelect={setSelection}
          />
        )}
      </PagedList>
    </>
  );
}

interface BulkBarProps {
  readonly selected: number;
  readonly onAct: (action: BulkActionName) => void;
  readonly onClear: () => void;
}

function BulkBar({ selected, onAct, onClear }: BulkBarProps): VNode {
  return (
    <div class="bulk-bar" role="group" aria-label="Act on many" data-has-selection={selected > 0}>
      <span role="status">{selected > 0 ? `${count(selected)} selected` : "All that match"}</span>
      {Object.entries(BULK_ACTIONS).map(([action, { verb }]) => (
        <button onClick={() => onAct(action as BulkActionName)}>{verb}</button>
      ))}
      {selected > 0 && (
        <button class="link" onClick={onClear}>
          Select none
        </button>
      )}
    </div>
  );
}
