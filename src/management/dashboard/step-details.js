import { read } from "./api.js";
import { badge, el, factList, fill } from "./dom.js";
import { duration, moment } from "./format.js";
import { entityPath, instanceLink, link } from "./links.js";
import { showProblem } from "./messages.js";
import { entityMessage, stateOf } from "./steps.js";
import { payloadView, textView, valueView } from "./value-view.js";

export function createStepDetails(path, signal) {
  const element = el("aside.step-details", { ariaLabel: "Selected step" });
  let shown = {};

  async function whole(event) {
    if (!event?.truncated) return event;
    const slice = await read(`${path}/history`, { from: event.position, top: 1 }, signal);
    return slice?.events[0] ?? event;
  }

  async function show(step, isLive) {
    const state = step && stateOf(step, isLive);
    if (step === shown.step && state === shown.state && element.hasChildNodes()) return;
    const showing = (shown = { step, state });
    fill(element, step ? describe(step, state) : el("p.muted", {}, "No steps to show."));
    if (!step?.opened.truncated && !step?.closed?.truncated) return;
    try {
      const opened = await whole(step.opened);
      const closed = step.closed === step.opened ? opened : await whole(step.closed);
      if (shown === showing) fill(element, describe({ ...step, opened, closed }, state));
    } catch (error) {
      showProblem(error);
    }
  }

  return { element, show };
}

function describe(step, state) {
  const { kind, name, opened, closed } = step;
  const isInstant = opened === closed;
  const facts = factList({
    Kind: kind,
    Attempt: opened.attempt?.number,
    [isInstant ? "At" : "Scheduled"]: moment(opened.timestamp),
    Took: closed && !isInstant && duration(closed.timestamp - opened.timestamp),
    Due: opened.fireAt && moment(opened.fireAt),
    Deadline:
      opened.type === "CancelRequested" &&
      opened.timeoutMs &&
      `${duration(opened.timeoutMs)} after the start`,
    Instance: kind === "Child" && instanceLink(opened.instanceId),
    Entity: opened.type === "EventSent" && entityLink(opened.instanceId),
    "Restarted from": opened.sourceInstanceId && instanceLink(opened.sourceInstanceId),
  });
  const parts = Object.entries(sections(step)).filter(([, content]) => content);
  return [
    el("div.step-title", {}, el("h3", {}, name || kind), state !== "Recorded" && badge(state)),
    facts,
    ...parts.map(([title, content]) => el("div", {}, el("h4", {}, title), content)),
  ];
}

function sections({ kind, opened, closed, state }) {
  if (opened.type === "EventSent") {
    const reply = closed && closed !== opened ? entityMessage(closed) : {};
    return { Input: optionalPayload(entityMessage(opened).input), ...outcome(reply, state) };
  }
  if (kind === "Control") return { Reason: opened.reason && textView(opened.reason) };
  const isCall = kind === "Activity" || kind === "Child";
  const notStored = isCall && el("p.muted", {}, "None stored. See storeInputsInOrchestrationHistory.");
  return {
    [kind === "Event" ? "Data" : "Input"]: optionalPayload(opened.input) || notStored,
    ...outcome(closed ?? {}, state),
  };
}

function outcome({ result, failure, reason }, state) {
  if (state === "Terminated" || state === "Canceled") {
    const why = failure?.errorMessage ?? result;
    return { Reason: why && textView(why) };
  }
  if (state !== "Failed") return { Result: optionalPayload(result) };
  return { Error: failure ? failureView(failure) : textView(reason ?? result ?? "", "failure") };
}

function optionalPayload(json) {
  return typeof json === "string" && payloadView(json);
}

function failureView({ errorType, errorMessage, stackTrace = "", properties, innerFailure }) {
  // A stack starts by repeating the message.
  const frames =
    stackTrace
      .match(/^ +at .*/gm)
      ?.map((frame) => frame.trim())
      .join("\n") ?? stackTrace;
  return el(
    "div",
    {},
    textView(`${errorType}: ${errorMessage}`, "failure"),
    properties && valueView(properties),
    frames && textView(frames, "stack-trace"),
    innerFailure && [el("h4", {}, "Caused by"), failureView(innerFailure)],
  );
}

function entityLink(instanceId) {
  const [, name, ...key] = instanceId.split("@");
  return link(entityPath({ name, key: key.join("@") }), instanceId);
}
