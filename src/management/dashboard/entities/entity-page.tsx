import type { VNode } from "preact";
import type { EntityJson } from "../../json/entities";
import { type EntityId, entityPath } from "../api/paths";
import { ifFound, read, send } from "../api/request";
import { usePoll } from "../api/use-poll";
import { JsonField, TextField } from "../forms/fields";
import { openDialog } from "../forms/modal";
import { type Outcome, RequestForm, type Submission } from "../forms/request-form";
import { count, visibleId } from "../ui/format";
import { Callout, Card, Empty, Facts, PageHeading } from "../ui/layout";
import { InstanceLink } from "../ui/links";
import { Live, ReadTrouble } from "../ui/liveness";
import { Moment } from "../ui/moment";
import { ValueView } from "../ui/values";

const QUERY = { showDetails: true, includeStateless: true };

export function EntityPage({ entity }: { entity: EntityId }): VNode {
  const title = visibleId(`@${entity.name}@${entity.key}`);
  const poll = usePoll(
    (signal) => ifFound(read<EntityJson>(entityPath(entity), { query: QUERY, signal })),
    () => 1000,
    [],
  );

  async function signal({ field, idempotencyKey }: Submission): Promise<Outcome> {
    await send("POST", entityPath(entity), {
      query: { op: field("op") },
      json: field("json"),
      idempotencyKey,
    });
    return {
      notice: `The signal is on its way to ${title}. If it fails there, the entity's page will say so.`,
    };
  }
  function openForm(): void {
    openDialog(
      <RequestForm title="Signal" target={title} confirm="Send" submit={signal} onDone={poll.refresh}>
        <TextField label="Operation" name="op" required />
        <JsonField label="Input" />
      </RequestForm>,
    );
  }

  const { value } = poll;
  return (
    <>
      <PageHeading title={title} under="Entities" buttons={<button onClick={openForm}>Signal</button>}>
        <Live poll={poll} />
      </PageHeading>
      <ReadTrouble poll={poll} />
      {value && <EntitySummary status={value} />}
      {value !== undefined && (
        <Card title="State">
          {value?.details?.exists ? (
            <ValueView value={value.state} />
          ) : (
            <Empty>This entity has no state.</Empty>
          )}
        </Card>
      )}
    </>
  );
}

function EntitySummary({ status: { lastOperationTime, details } }: { status: EntityJson }): VNode {
  const { lockedBy, queuedOperations = 0, waitingFor = [], lastFailure } = details ?? {};
  return (
    <Card>
      {waitingFor.length > 0 && (
        <Callout tone="bad" title="On hold">
          It cannot go on without {waitingFor.join(", ")}
        </Callout>
      )}
      <div role="status">
        {lastFailure && (
          <Callout tone="bad" title="Last failed operation">
            <p>
              The {lastFailure.isSignal ? "signal" : "call"} "{lastFailure.operation}" at{" "}
              <Moment at={lastFailure.time} />
            </p>
            <code>
              {lastFailure.errorType}: {lastFailure.errorMessage}
            </code>
          </Callout>
        )}
      </div>
      <Facts
        facts={{
          "Last operation": <Moment at={lastOperationTime} />,
          "Locked by": lockedBy ? <InstanceLink id={lockedBy} /> : "Not locked",
          "Queued operations": count(queuedOperations),
        }}
      />
    </Card>
  );
}
