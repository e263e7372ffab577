import type { VNode } from "preact";
import type { FiredJson, ScheduleJson } from "../../json/schedules";
import { segment } from "../api/paths";
import { read, send, sendForPart } from "../api/request";
import { usePoll } from "../api/use-poll";
import { openDialog } from "../forms/modal";
import { type Outcome, RequestForm } from "../forms/request-form";
import { Badge, Card, PageHeading } from "../ui/layout";
import { InstanceLink, instancesAddress } from "../ui/links";
import { Live, ReadTrouble } from "../ui/liveness";
import { Moment } from "../ui/moment";
import { type Column, Table } from "../ui/table";

export function SchedulesPage(): VNode {
  const poll = usePoll(
    (signal) => read<ScheduleJson[]>("schedules", { signal }),
    () => 2000,
    [],
  );
  const columns: Column<ScheduleJson>[] = [
    { label: "Schedule", kind: "title", cell: ({ name }) => name },
    { label: "State", kind: "state", cell: (schedule) => <Badge state={stateOf(schedule)} /> },
    { label: "Starts", cell: ({ orchestration: name }) => <a href={instancesAddress({ name })}>{name}</a> },
    { label: "When", cell: timing },
    { label: "Next", kind: "prose", cell: nextRun },
    { label: "Last run", cell: lastRun },
    { label: "Actions", cell: (schedule) => <Actions schedule={schedule} onDone={poll.refresh} /> },
  ];
  return (
    <>
      <PageHeading title="Schedules">
        <Live poll={poll} />
      </PageHeading>
      <ReadTrouble poll={poll} />
      {poll.value && (
        <Card isFlush>
          <Table
            columns={columns}
            rows={poll.value}
            keyOf={({ name }) => name}
            emptyText="This task hub has no schedules."
          />
        </Card>
      )}
    </>
  );
}

function stateOf({ isPaused, waitingFor }: ScheduleJson): string {
  if (waitingFor.length > 0) return "On hold";
  return isPaused ? "Paused" : "Active";
}

function timing({ cron, timeZone, overlap, catchUp }: ScheduleJson): VNode {
  return (
    <>
      <code>{cron}</code> {timeZone}
      <small>
        overlap: {overlap}, catch-up: {catchUp}
      </small>
    </>
  );
}

function nextRun({ nextTime, waitingFor }: ScheduleJson): VNode {
  return (
    <>
      {nextTime && <Moment at={nextTime} isBrief />}
      {waitingFor.length > 0 && <p class="warning">Waiting for {waitingFor.join(", ")}</p>}
    </>
  );
}

function lastRun({ lastRun: run, lastSkippedTime }: ScheduleJson): VNode {
  return (
    <>
      {run ? <InstanceLink id={run.instanceId} /> : <span class="muted">None</span>}
      {lastSkippedTime && (
        <small>
          last skipped <Moment at={lastSkippedTime} isBrief />
        </small>
      )}
    </>
  );
}

function Actions({
  schedule: { name, isPaused },
  onDone,
}: {
  schedule: ScheduleJson;
  onDone: () => void;
}): VNode {
  const toggle = isPaused ? "Resume" : "Pause";
  async function sendToggle(): Promise<Outcome> {
    await send("POST", `schedules/${segment(name)}/${toggle.toLowerCase()}`);
    return { notice: `Asked ${name} to ${toggle.toLowerCase()}.` };
  }
  async function fire(): Promise<Outcome> {
    const { body } = await sendForPart<FiredJson>("POST", `schedules/${segment(name)}/fire`, {});
    return {
      notice: body.hasStarted
        ? `Started ${body.instanceId}.`
        : `${body.instanceId} starts once a worker takes it.`,
    };
  }
  return (
    <span class="row-buttons">
      <button
        onClick={() =>
          openDialog(
            <RequestForm title={toggle} target={name} confirm={toggle} submit={sendToggle} onDone={onDone} />,
          )
        }
      >
        {toggle}
      </button>
      <button
        onClick={() =>
          openDialog(
            <RequestForm
              title="Run now"
              target={name}
              confirm="Run now"
              actsEachTime
              submit={fire}
              onDone={onDone}
            />,
          )
        }
      >
        Run now
      </button>
    </span>
  );
}
