import type { VNode } from "preact";
import type { EntityJson } from "../../json/entities";
import type { FunctionsJson } from "../../json/functions";
import { showExactly } from "../api/exact-json";
import { Check, Choice, nameChoices, TextBox } from "../ui/controls";
import { FilterBar, PERIODS, periodStart, textsOf, useFilter } from "../ui/filter";
import { count, preview } from "../ui/format";
import { PageHeading } from "../ui/layout";
import { EntityLink, InstanceLink } from "../ui/links";
import { Moment } from "../ui/moment";
import { PagedList } from "../ui/paged-list";
import { usePages } from "../ui/use-pages";
import { type Column, Table } from "../ui/table";

const COLUMNS: readonly Column<EntityJson>[] = [
  {
    label: "Key",
    kind: "title",
    cell: ({ entityId }) => <EntityLink entity={entityId} label={entityId.key} />,
  },
  { label: "Entity", kind: "state", cell: ({ entityId }) => entityId.name },
  { label: "State", cell: statePreview },
  { label: "Locked by", cell: ({ details }) => details?.lockedBy && <InstanceLink id={details.lockedBy} /> },
  {
    label: "Queued",
    kind: "number",
    cell: ({ details }) => (details?.queuedOperations ? count(details.queuedOperations) : null),
  },
  { label: "Last failure", kind: "prose", cell: failurePreview },
  { label: "Last operation", cell: ({ lastOperationTime }) => <Moment at={lastOperationTime} isBrief /> },
];

export function EntitiesPage({
  query,
  functions,
}: {
  query: URLSearchParams;
  functions: FunctionsJson;
}): VNode {
  const linked = textsOf(query, ["name", "keyPrefix", "minutes", "locked"]);
  const { typed, applied, change } = useFilter("entities", linked);
  // The API searches by key within one entity's name.
  const names = applied.keyPrefix && !applied.name ? functions.entities.toSorted() : [applied.name];
  const pages = usePages<EntityJson>("entities", {
    paths: names.map((name) => `entities/${encodeURIComponent(name)}`),
    filter: applied,
    queryAt: (now) => ({
      keyPrefix: applied.keyPrefix,
      locked: applied.locked,
      lastOperationTimeFrom: periodStart(applied.minutes, now),
      includeStateless: true,
      fetchState: true,
      showDetails: true,
    }),
  });
  return (
    <>
      <PageHeading title="Entities" />
      <FilterBar>
        <Choice
          label="Entity"
          value={typed.name}
          choices={nameChoices("Any entity", functions.entities)}
          onChange={(name) => change({ name })}
        />
        <TextBox
          label="Key starts with"
          value={typed.keyPrefix}
          onChange={(keyPrefix) => change({ keyPrefix })}
        />
        <Choice
          label="Last operation"
          value={typed.minutes}
          choices={PERIODS}
          onChange={(minutes) => change({ minutes })}
        />
        <div class="filter-buttons">
          <Check
            label="Locked only"
            checked={typed.locked === "true"}
            onChange={(isOn) => change({ locked: isOn ? "true" : "" })}
          />
        </div>
      </FilterBar>
      <PagedList pages={pages} order="by name and key">
        {(rows) => (
          <Table
            columns={COLUMNS}
            rows={rows}
            keyOf={(row) => JSON.stringify(row.entityId)}
            emptyText="No entities match."
          />
        )}
      </PagedList>
    </>
  );
}

function statePreview({ state }: EntityJson): VNode {
  return state === undefined ? (
    <span class="muted">None</span>
  ) : (
    <code class="muted">{preview(showExactly(state))}</code>
  );
}

function failurePreview({ details }: EntityJson): VNode | undefined {
  const failure = details?.lastFailure;
  return (
    failure && (
      <span class="two-lines bad">
        {failure.operation} at <Moment at={failure.time} isBrief />: {preview(failure.errorMessage)}
      </span>
    )
  );
}
