import { send } from "./api.js";
import { jsonField, openForm } from "./dialog.js";
import { badge, button, el, field, fill, pageHeading, select, suggestingInput } from "./dom.js";
import { filterBar, periodField, periodStart } from "./filter-bar.js";
import { moment, preview } from "./format.js";
import { go, instanceLink, instancePath } from "./links.js";
import { pagedTable } from "./paged-table.js";
import { runTime, UNFINISHED } from "./status.js";

const STATUS_CHOICES = {
  "": "Any status",
  [UNFINISHED.join(",")]: "Unfinished",
  Pending: "Pending",
  Running: "Running",
  Suspended: "Suspended",
  Completed: "Completed",
  Failed: "Failed",
  Canceled: "Canceled",
  Terminated: "Terminated",
};

const COLUMNS = [
  { label: "Instance", cell: (status) => instanceLink(status.instanceId) },
  { label: "Orchestrator", cell: (status) => status.name },
  { label: "Version", cell: (status) => status.version },
  { label: "Status", cell: (status) => badge(status.runtimeStatus) },
  {
    label: "Waiting for",
    cell: (status) => el("span.muted", {}, preview(status.waitingFor?.join(", ") ?? "")),
  },
  { label: "Created", cell: (status) => moment(status.details.createdAt) },
  { label: "Duration", cell: runTime, number: true },
];

export function showInstances(main, { query, functions, signal }) {
  const list = pagedTable({
    columns: COLUMNS,
    newestFirst: (a, b) => b.details.createdAt - a.details.createdAt,
    emptyText: "No instances match.",
    signal,
  });
  const textBox = (name) => el("input", { name, value: query[name], autocomplete: "off" });
  const fields = [
    field("Id starts with", textBox("instanceIdPrefix")),
    field("Orchestrator", select("name", orchestratorChoices(functions, query.name), query.name)),
    field("Version", textBox("version")),
    field("Status", select("runtimeStatus", STATUS_CHOICES, query.runtimeStatus)),
    periodField("Created", query.minutes),
  ];
  const search = ({ minutes, ...filter }) =>
    list.search("instances", {
      ...filter,
      createdTimeFrom: periodStart(minutes),
      showInput: false,
      showOutput: false,
      showDetails: true,
    });
  const start = button("Start instance", () => startInstance(functions), "primary");
  fill(
    main,
    pageHeading("Instances", el("div.buttons", {}, start)),
    filterBar("instances", fields, search),
    list.element,
  );
}

/** A link may name an orchestrator that the app no longer has. */
function orchestratorChoices({ orchestrators }, linked) {
  const names = linked ? [...orchestrators, linked] : orchestrators;
  return { "": "Any orchestrator", ...Object.fromEntries(names.map((name) => [name, name])) };
}

function startInstance({ orchestrators }) {
  return openForm({
    title: "Start an instance",
    fields: [
      field("Orchestrator", suggestingInput({ name: "name", required: true }, orchestrators)),
      field("Instance id (optional)", el("input", { name: "id", autocomplete: "off" })),
      field("Version (optional)", el("input", { name: "version", autocomplete: "off" })),
      field("Deadline in seconds (optional)", el("input", { name: "seconds", type: "number", min: 1 })),
      jsonField("Input"),
    ],
    action: "Start",
    async submit({ name, id, version, seconds, json }) {
      const timeoutMs = seconds && seconds * 1000;
      const path = `orchestrators/${encodeURIComponent(name)}/${encodeURIComponent(id)}`;
      // Reusing an id would wipe a finished instance without asking.
      const response = await send("POST", path, { query: { version, timeoutMs, onlyIfNew: true }, json });
      go(instancePath((await response.json()).id));
    },
  });
}
