import { read } from "./api.js";
import { badge, card, el, factList, fill, pageHeading, whenChanged } from "./dom.js";
import { duration, moment } from "./format.js";
import { actionButtons } from "./instance-actions.js";
import { instanceLink, instancePath, link } from "./links.js";
import { poll } from "./poll.js";
import { isUnfinished, runTime } from "./status.js";
import { Steps } from "./steps.js";
import { createTimeline } from "./timeline.js";
import { textView, valueView } from "./value-view.js";

/** Longer values are read when their step is selected. */
const HISTORY_QUERY = { top: 5000, maxValueLength: 1000 };
const STATUS_QUERY = { showInput: false, showOutput: false, showDetails: true };

export function showInstance(main, { parts: [instanceId], signal }) {
  const path = instancePath(instanceId);
  const state = el("span", { role: "status" });
  const buttons = el("div.buttons");
  const heading = pageHeading(instanceId, state, buttons);
  const facts = el("div");
  const elapsed = el("span");
  const waits = el("div");
  const values = el("div.card-row");
  const timeline = createTimeline(path, signal);
  const content = el(
    "div.stack",
    { hidden: true },
    el("section.card", {}, facts, waits),
    timeline.element,
    values,
  );
  const missing = el(
    "p.empty.card",
    { hidden: true },
    "There is no instance with this id. It may have been purged.",
  );
  fill(main, el("p.crumb", {}, link("instances", "Instances")), heading, content, missing);

  const showState = whenChanged((runtimeStatus) => {
    // The button that has the focus is about to go.
    if (buttons.contains(document.activeElement)) heading.querySelector("h1").focus();
    fill(state, runtimeStatus && badge(runtimeStatus));
    fill(
      buttons,
      actionButtons(instanceId, runtimeStatus, () => hurry()),
    );
  });
  const showFacts = whenChanged((status) => fill(facts, statusFacts(status, elapsed)));
  const showWaits = whenChanged((waitingFor) => fill(waits, waitingFor.length > 0 && waitList(waitingFor)));
  const showValues = valueCards(values);

  let steps = new Steps();
  let full;

  /** Draws each slice as it comes, since a long history takes several reads. */
  async function showNewEvents(isLive) {
    for (;;) {
      const slice = await read(`${path}/history`, { ...HISTORY_QUERY, from: steps.eventCount }, signal);
      if (!slice) return;
      if (slice.executionId === steps.executionId) steps.add(slice.events);
      else if (steps.eventCount === 0) steps = new Steps(slice.executionId, slice.events);
      // The instance has continued as new, or its id has been reused.
      else steps = new Steps();
      timeline.show(steps, isLive);
      if (steps.executionId !== undefined && (steps.eventCount >= slice.length || slice.events.length === 0))
        return;
    }
  }

  async function refresh() {
    const status = await read(path, STATUS_QUERY, signal);
    [content.hidden, missing.hidden] = [!status, Boolean(status)];
    showState(status?.runtimeStatus ?? null);
    if (!status) return 5000;
    showFacts(status);
    showWaits(status.waitingFor ?? []);
    elapsed.textContent = runTime(status);
    await showNewEvents(isUnfinished(status));
    // The input and output may be large, so they are read only when they may have changed.
    const edition = [steps.executionId, status.runtimeStatus, status.details.completedAt].join();
    if (full?.edition !== edition) full = { edition, ...(await read(path, {}, signal)) };
    showValues(full, status.customStatus);
    return isUnfinished(status) ? 1000 : 3000;
  }
  const hurry = poll(refresh, signal);
}

function statusFacts({ name, version, details }, elapsed) {
  return factList({
    Orchestrator: link("instances", name, { name }),
    Version: version,
    Parent: details.parentInstanceId && instanceLink(details.parentInstanceId),
    Created: moment(details.createdAt),
    "Scheduled start": details.startAt && moment(details.startAt),
    Deadline: details.timeoutMs && `${duration(details.timeoutMs)} after its start`,
    [details.completedAt ? "Finished" : "Updated"]: moment(details.completedAt ?? details.updatedAt),
    Duration: elapsed,
  });
}

function waitList(waitingFor) {
  const items = waitingFor.map((wait) => el("li", {}, wait));
  return el("div.waits", {}, el("strong", {}, "Waiting for"), el("ul", {}, items));
}

function valueCards(row) {
  const [input, custom, output] = [el("div"), el("div"), el("div")];
  fill(row, input, custom, output);
  const showCustom = whenChanged((value) => fill(custom, card("Custom status", valueView(value))));
  let shown;
  return (full, customStatus) => {
    showCustom(customStatus);
    if (full === shown) return;
    shown = full;
    fill(input, card("Input", valueView(full.input)));
    fill(output, outputCard(full));
  };
}

function outputCard({ runtimeStatus, output }) {
  if (typeof output !== "string" || runtimeStatus === "Completed") return card("Output", valueView(output));
  return runtimeStatus === "Failed"
    ? card("Error", textView(output, "failure"))
    : card("Reason", textView(output));
}
