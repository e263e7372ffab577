import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import type { RuntimeStatus } from "../../../model/instance-record";
import { ApiError } from "../api/errors";
import { instancePath, segment } from "../api/paths";
import { send } from "../api/request";
import { ForceField, JsonField, RecursiveField, TextField } from "../forms/fields";
import { openDialog } from "../forms/modal";
import { type Outcome, RequestForm, type Submission } from "../forms/request-form";
import { listAddress } from "../frame/visit";
import { FINISHED, UNFINISHED } from "../instances/status";

import { visibleId } from "../ui/format";
import { focusHeading } from "../ui/layout";
import { EventName } from "./event-name";

/** With its run id, a request cannot reach a later run that has the same instance id. */
interface Run {
  readonly instanceId: string;
  readonly runId: string;
}

type Status = RuntimeStatus | "HalfPurged";

interface Action {
  readonly label: string;
  /** Before the id in the form's heading, if not the label. */
  readonly title?: string;
  /** On the form's button, if not the label. */
  readonly confirm?: string;
  readonly when: readonly Status[];
  readonly isDestructive?: boolean;
  readonly text?: string;
  readonly fields: (run: Run) => ComponentChildren;
  readonly submit: (run: Run, submission: Submission) => Promise<Outcome>;
}

const reason = (): VNode => <TextField label="Reason" name="reason" />;
const recursive = (): VNode => <RecursiveField />;

const ACTIONS: readonly Action[] = [
  {
    label: "Raise event",
    title: "Raise an event on",
    when: UNFINISHED,
    fields: ({ instanceId }) => [<EventName instanceId={instanceId} />, <JsonField label="Data" />],
    submit: raiseEvent,
  },
  {
    label: "Suspend",
    when: ["Pending", "Running", "ContinuedAsNew"],
    text: "It takes no further step until it is resumed. Results and events are kept meanwhile.",
    fields: reason,
    submit: command("suspend"),
  },
  { label: "Resume", when: ["Suspended"], fields: reason, submit: command("resume") },
  {
    label: "Rewind",
    when: ["Failed"],
    text: "The steps that failed run again, and the instance goes on from there.",
    fields: () => [reason(), <ForceField />],
    submit: command("rewind"),
  },
  {
    label: "Cancel",
    confirm: "Cancel instance",
    when: UNFINISHED,
    isDestructive: true,
    text:
      "Its activities and sub-orchestrations are stopped, and then its catch and finally blocks run. " +
      "If it is suspended or on hold, that waits until it can go on, whereas Terminate does not. This cannot be undone.",
    fields: reason,
    submit: command("cancel"),
  },
  {
    label: "Terminate",
    when: UNFINISHED,
    isDestructive: true,
    text: "It stops where it is, without running its catch or finally blocks. This cannot be undone.",
    fields: () => [reason(), recursive()],
    submit: command("terminate"),
  },
  {
    label: "Purge",
    when: [...UNFINISHED, ...FINISHED, "HalfPurged"],
    isDestructive: true,
    text: "Its status and history are deleted, after terminating it if it has not finished. This cannot be undone.",
    fields: recursive,
    submit: purge,
  },
];

export function InstanceActions({
  run,
  status,
  onDone,
}: {
  run: Run;
  status: Status;
  onDone: () => void;
}): VNode {
  useLayoutEffect(() => {
    // The button that had the focus has gone with the last status.
    if (document.activeElement === document.body) focusHeading();
  }, [status]);
  function open({
    label,
    title = label,
    confirm = label,
    text,
    isDestructive,
    fields,
    submit,
  }: Action): void {
    openDialog(
      <RequestForm
        target={visibleId(run.instanceId)}
        {...{ title, confirm, text, isDestructive, onDone }}
        submit={(submission) => submit(run, submission)}
      >
        {fields(run)}
      </RequestForm>,
    );
  }
  return (
    <>
      {ACTIONS.filter(({ when }) => when.includes(status)).map((action) => (
        <button
          key={action.label}
          class={action.isDestructive ? "risky" : undefined}
          onClick={() => open(action)}
        >
          {action.label}
        </button>
      ))}
    </>
  );
}

function command(name: "suspend" | "resume" | "rewind" | "cancel" | "terminate"): Action["submit"] {
  return async ({ instanceId, runId }, { field, idempotencyKey }) => {
    const query = { runId, reason: field("reason"), recursive: field("recursive"), force: field("force") };
    // The others are safe to repeat on one run.
    const key = name === "rewind" ? idempotencyKey : undefined;
    await send("POST", instancePath(instanceId, `/${name}`), { query, idempotencyKey: key });
    return { notice: `Asked ${visibleId(instanceId)} to ${name}.` };
  };
}

async function raiseEvent(
  { instanceId, runId }: Run,
  { field, idempotencyKey }: Submission,
): Promise<Outcome> {
  const path = instancePath(instanceId, `/raiseEvent/${segment(field("name"))}`);
  await send("POST", path, { query: { runId }, json: field("json").trim() || "null", idempotencyKey });
  return { notice: `The event "${field("name")}" is on its way to ${visibleId(instanceId)}.` };
}

async function purge({ instanceId, runId }: Run, { field, isRepeat }: Submission): Promise<Outcome> {
  try {
    await send("DELETE", instancePath(instanceId), { query: { runId, recursive: field("recursive") } });
  } catch (error) {
    const didEarlierTryWork = isRepeat && error instanceof ApiError && error.status === 404;
    if (!didEarlierTryWork) throw error;
  }
  return { notice: `Purged ${visibleId(instanceId)}.`, next: listAddress("instances") };
}
