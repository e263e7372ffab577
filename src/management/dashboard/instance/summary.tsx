import type { VNode } from "preact";
import type { CancelRequested } from "../../../model/history";
import { type Instance, isUnfinished, runTime } from "../instances/status";
import { duration } from "../ui/format";
import { Callout, Card, Facts } from "../ui/layout";
import { InstanceLink, instancesAddress, TagLinks } from "../ui/links";
import { Moment } from "../ui/moment";

interface Props {
  readonly instance: Instance;
  readonly cancellation: CancelRequested | undefined;
  /** The names of those that the code has a handler for. */
  readonly updates: readonly string[] | undefined;
  readonly readAt: number;
}

export function Summary({ instance, cancellation, updates = [], readAt }: Props): VNode {
  const { name, version, tags, details, waitingFor = [] } = instance;
  const [hold] = details.onHold ? waitingFor : [];
  const waits = waitingFor.slice(hold === undefined ? 0 : 1);
  return (
    <Card>
      {details.error !== undefined && (
        <Callout tone="bad" title="Failed with">
          {details.error}
        </Callout>
      )}
      {hold !== undefined && (
        <Callout tone="bad" title="On hold">
          It cannot go on without {hold}
        </Callout>
      )}
      {cancellation && <Cancellation instance={instance} cancellation={cancellation} />}
      {waits.length > 0 && (
        <Callout tone="warning" title="Waiting for">
          {waits.map((wait) => (
            <p>{wait}</p>
          ))}
        </Callout>
      )}
      <Facts
        facts={{
          Orchestrator: <a href={instancesAddress({ name })}>{name}</a>,
          Version: version,
          Parent: details.parentInstanceId && <InstanceLink id={details.parentInstanceId} />,
          Created: <Moment at={details.createdAt} />,
          "Scheduled start": details.startAt && <Moment at={details.startAt} />,
          Deadline: details.timeoutMs && `${duration(details.timeoutMs)} after its start`,
          [details.completedAt ? "Finished" : "Updated"]: (
            <Moment at={details.completedAt ?? details.updatedAt} />
          ),
          Duration: runTime(instance, readAt),
          "Takes the updates": isUnfinished(instance) && updates.length > 0 && updates.join(", "),
          Tags: tags && Object.keys(tags).length > 0 && <TagLinks tags={tags} />,
        }}
      />
    </Card>
  );
}

function Cancellation({
  instance,
  cancellation,
}: {
  instance: Instance;
  cancellation: CancelRequested;
}): VNode {
  const { timestamp, timeoutMs, reason } = cancellation;
  return (
    <Callout tone="plain" title={isUnfinished(instance) ? "Canceling" : "Cancellation"}>
      {timeoutMs === undefined ? "Asked for at " : "Its time ran out at "}
      <Moment at={timestamp} isBrief />
      {reason ? `: ${reason}` : "."}
      {isUnfinished(instance) && <p>It ends once its clean-up has run.</p>}
    </Callout>
  );
}
