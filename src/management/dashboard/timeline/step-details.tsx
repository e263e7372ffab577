import type { VNode } from "preact";
import type { ChildJson } from "../../json/history";
import { duration } from "../ui/format";
import { Badge, Facts } from "../ui/layout";
import { InstanceLink } from "../ui/links";
import { Moment } from "../ui/moment";
import { AwaitedLock } from "./awaited-lock";
import { Part, StepValues } from "./step-values";
import { entitiesOf, type Step } from "./steps";
import { childIdOf, type Story } from "./story";

/** A call that is retried for ever shows the first attempt and the latest. */
const ATTEMPTS_SHOWN = 12;

interface Props {
  readonly instanceId: string;
  readonly step: Step;
  readonly story: Story;
  readonly onChoose: (step: Step) => void;
}

export function StepDetails({ instanceId, step, story, onChoose }: Props): VNode {
  const { kind, name, opened, closed } = step;
  const state = story.stateOf(step);
  const isInstant = opened === closed;
  const childId = childIdOf(step);
  const child = story.childOf(step);
  const source = opened.type === "ExecutionStarted" ? opened.sourceInstanceId : undefined;
  const timeoutMs = opened.type === "CancelRequested" ? opened.timeoutMs : undefined;
  const entityIds = opened.type === "EventSent" ? entitiesOf(opened) : [];
  const attempts = story.attemptsAround(step);
  return (
    <>
      <div class="step-title">
        <h3>{name || kind}</h3>
        {state !== "Recorded" && <Badge state={state} />}
      </div>
      <Facts
        facts={{
          Kind: kind,
          [isInstant ? "At" : "Began"]: <Moment at={opened.timestamp} isBrief />,
          Took: closed && !isInstant && duration(closed.timestamp - opened.timestamp),
          Due: opened.type === "TimerCreated" && <Moment at={opened.fireAt} isBrief />,
          Deadline: timeoutMs && `${duration(timeoutMs)} after the start`,
          Instance: childId && <InstanceLink id={childId} />,
          "Its status now": child && childStatus(child, step),
          [entityIds.length > 1 ? "Entities" : "Entity"]:
            entityIds.length > 0 &&
            entityIds.map((id) => (
              <div>
                <InstanceLink id={id} />
              </div>
            )),
          "Update id": opened.type === "UpdateReceived" && opened.updateId,
          "Restarted from": source && <InstanceLink id={source} />,
        }}
      />
      {kind === "Lock" && state === "Waiting" && (
        <AwaitedLock key={step} instanceId={instanceId} entityIds={entityIds} />
      )}
      {attempts.length > 1 && (
        <Part title="Attempts">
          <div class="attempts">
            {attempts.toSpliced(1, attempts.length - ATTEMPTS_SHOWN).map((attempt) => (
              <button
                data-state={story.stateOf(attempt)}
                aria-current={attempt === step}
                onClick={() => onChoose(attempt)}
              >
                {story.attemptOf(attempt) ?? 1}. {story.stateOf(attempt)}
              </button>
            ))}
          </div>
        </Part>
      )}
      <StepValues instanceId={instanceId} steps={story.steps} step={step} />
    </>
  );
}

function childStatus({ runtimeStatus, isReplaced }: ChildJson, { closed }: Step): string {
  if (isReplaced) return "Another run has its id";
  return runtimeStatus ?? (closed ? "Purged" : "Not begun, or purged");
}
