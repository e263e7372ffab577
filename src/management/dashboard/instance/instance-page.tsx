import type { VNode } from "preact";
import type { InstanceJson } from "../../json/instances";
import { StatusBadges } from "../instances/instance-table";
import { isUnfinished } from "../instances/status";
import { Timeline } from "../timeline/timeline";
import { useReplay } from "../timeline/use-story";
import { visibleId } from "../ui/format";
import { Callout, Card, Empty, PageHeading } from "../ui/layout";
import { Live, ReadTrouble } from "../ui/liveness";
import { TextView, ValueView } from "../ui/values";
import { InstanceActions } from "./instance-actions";
import { Progress } from "./progress";
import { Summary } from "./summary";
import { type Snapshot, useInstance } from "./use-instance";

export function InstancePage({ instanceId }: { instanceId: string }): VNode {
  const poll = useInstance(instanceId);
  const { value, readAt = Date.now() } = poll;
  const snapshot = value && "instance" in value ? value : undefined;
  const missing = value && "halfPurgedRunId" in value ? value : undefined;
  const instance = snapshot?.instance;
  const runId = instance?.details.runId ?? missing?.halfPurgedRunId;
  return (
    <>
      <PageHeading
        title={visibleId(instanceId)}
        under="Instances"
        buttons={
          runId !== undefined && (
            <InstanceActions
              run={{ instanceId, runId }}
              status={instance?.runtimeStatus ?? "HalfPurged"}
              onDone={poll.refresh}
            />
          )
        }
      >
        <span role="status">{instance && <StatusBadges instance={instance} />}</span>
        <Live poll={poll} />
      </PageHeading>
      <ReadTrouble poll={poll} />
      {missing && runId !== undefined && (
        <Callout tone="warning" title="Its purge has not finished" role="status">
          Some of it is still stored, and its id cannot be used. If this message stays, purge it again.
        </Callout>
      )}
      {missing && runId === undefined && (
        <Card>
          <Empty>There is no instance with this id. It may have been purged.</Empty>
        </Card>
      )}
      {snapshot && <Execution key={snapshot.steps} snapshot={snapshot} readAt={readAt} />}
      {snapshot && <Progress key={snapshot.instance.details.runId} instance={snapshot.instance} />}
      {snapshot?.values && <Values values={snapshot.values} customStatus={snapshot.instance.customStatus} />}
    </>
  );
}

function Execution({ snapshot: { instance, steps }, readAt }: { snapshot: Snapshot; readAt: number }): VNode {
  const { instanceId } = instance;
  const replay = useReplay(instanceId, steps);
  return (
    <>
      <Summary
        instance={instance}
        cancellation={steps.cancellation}
        updates={replay.value?.updates}
        readAt={readAt}
      />
      <Timeline
        instanceId={instanceId}
        steps={steps}
        replay={replay}
        unfinishedAt={isUnfinished(instance) ? readAt : undefined}
      />
    </>
  );
}

function Values({ values, customStatus }: { values: InstanceJson; customStatus: unknown }): VNode {
  const { input, output, runtimeStatus } = values;
  const hasFailed = runtimeStatus === "Failed";
  return (
    <div class="card-row">
      <Card title="Input">
        <ValueView value={input} />
      </Card>
      <Card title="Custom status">
        <ValueView value={customStatus} />
      </Card>
      {typeof output !== "string" || runtimeStatus === "Completed" ? (
        <Card title="Output">
          <ValueView value={output} />
        </Card>
      ) : (
        <Card title={hasFailed ? "Error" : "Reason"}>
          <TextView text={output} kind={hasFailed ? "failure" : undefined} />
        </Card>
      )}
    </div>
  );
}
