import type { VNode } from "preact";
import type { HealthJson, OnHoldJson } from "../../json/health";
import { countOf } from "../ui/format";
import { Callout } from "../ui/layout";
import { InstanceLink, instancesAddress } from "../ui/links";

/** Says in words whether anything needs a person. Old news is never shown as good news. */
export function Verdict({ health, isCurrent }: { health: HealthJson; isCurrent: boolean }): VNode {
  const { problems, notices, standby, onHold } = health;
  return (
    <div class="verdict">
      {problems.length === 0 && isCurrent && (
        <Callout tone="good" title="All is well">
          Nothing needs attention.
        </Callout>
      )}
      {problems.length > 0 && (
        <Callout tone="bad" title={countOf(problems.length, "problem")}>
          {problems.map(({ cause, instanceId }) => (
            <p>
              {cause} {instanceId && <Example id={instanceId} />}
            </p>
          ))}
        </Callout>
      )}
      {onHold.count > 0 && <OnHold onHold={onHold} />}
      {(standby !== null || notices.length > 0) && (
        <Callout
          tone={standby ? "warning" : "plain"}
          title={standby ? "This app is on standby" : "Worth knowing"}
        >
          {notices.length === 0 && `${standby?.primaryApp ?? "Another app"} does all the work.`}
          {notices.map((notice) => (
            <p>{notice}</p>
          ))}
        </Callout>
      )}
    </div>
  );
}

function OnHold({ onHold: { count, isAtLeast, reasons } }: { onHold: OnHoldJson }): VNode {
  return (
    <Callout tone="warning" title="On hold">
      <a href={instancesAddress({ onHold: true })}>
        {isAtLeast && "At least "}
        {countOf(count, "run")} cannot go on
      </a>
      {reasons.map(({ waitingFor, instanceId }) => (
        <p>
          Waiting for {waitingFor} <Example id={instanceId} />
        </p>
      ))}
    </Callout>
  );
}

function Example({ id }: { id: string }): VNode {
  return (
    <span class="muted">
      (such as <InstanceLink id={id} />)
    </span>
  );
}
