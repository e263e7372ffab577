import { send } from "./api.js";
import { jsonField, openForm } from "./dialog.js";
import { button, el, field } from "./dom.js";
import { go, instancePath } from "./links.js";
import { showNotice } from "./messages.js";
import { UNFINISHED } from "./status.js";

const reasonField = () => field("Reason (optional)", el("input", { name: "reason", autocomplete: "off" }));

const checkField = (name, label) =>
  el("label.check", {}, el("input", { type: "checkbox", name, value: "true" }), label);

const recursiveField = () => checkField("recursive", "Include its sub-orchestrations");

const command = (name) => (path, query) => send("POST", `${path}/${name}`, { query });

/** `when` lists the statuses in which an action is offered. `confirm` labels the form's button, if not `action`. */
const ACTIONS = [
  {
    action: "Raise event",
    when: UNFINISHED,
    fields: () => [field("Event name", el("input", { name: "name", required: true })), jsonField("Data")],
    run: (path, { name, json }) =>
      send("POST", `${path}/raiseEvent/${encodeURIComponent(name)}`, { json: json.trim() || "null" }),
    done: "The event is on its way.",
  },
  {
    action: "Suspend",
    when: ["Pending", "Running", "ContinuedAsNew"],
    text: "It takes no further step until it is resumed. Results and events are kept meanwhile.",
    fields: () => [reasonField()],
    run: command("suspend"),
    done: "Suspending.",
  },
  {
    action: "Resume",
    when: ["Suspended"],
    fields: () => [reasonField()],
    run: command("resume"),
    done: "Resuming.",
  },
  {
    action: "Rewind",
    when: ["Failed"],
    text: "The steps that failed run again, and the instance goes on from there.",
    fields: () => [
      reasonField(),
      checkField("force", "Force it, even if it forgets steps taken after the failure"),
    ],
    run: command("rewind"),
    done: "Rewinding.",
  },
  {
    action: "Cancel",
    confirm: "Cancel instance",
    when: UNFINISHED,
    destructive: true,
    text:
      "Its activities and sub-orchestrations are stopped, and then its catch and finally blocks run. " +
      "A suspended instance waits to be resumed first. This cannot be undone.",
    fields: () => [reasonField()],
    run: command("cancel"),
    done: "Canceling.",
  },
  {
    action: "Terminate",
    when: UNFINISHED,
    destructive: true,
    text: "It stops where it is, without running its catch or finally blocks. This cannot be undone.",
    fields: () => [reasonField(), recursiveField()],
    run: command("terminate"),
    done: "Terminating.",
  },
  {
    action: "Purge",
    when: [...UNFINISHED, "Completed", "Failed", "Terminated", "Canceled"],
    destructive: true,
    text: "Its status and history are deleted, after terminating it if it has not finished. This cannot be undone.",
    fields: () => [recursiveField()],
    async run(path, query) {
      await send("DELETE", path, { query });
      go("instances");
    },
    done: "Purged.",
  },
];

export function actionButtons(instanceId, runtimeStatus, onDone) {
  async function perform({ action, confirm = action, fields, run, done, ...form }) {
    const submit = (values) => run(instancePath(instanceId), values);
    const title = `${action}: ${instanceId}`;
    if (!(await openForm({ ...form, title, action: confirm, fields: fields(), submit }))) return;
    showNotice(done);
    onDone();
  }
  return ACTIONS.filter(({ when }) => when.includes(runtimeStatus)).map((offer) =>
    button(offer.action, () => perform(offer), offer.destructive ? "risky" : "plain"),
  );
}
