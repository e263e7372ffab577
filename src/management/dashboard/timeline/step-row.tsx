import type { VNode } from "preact";
import { duration, visibleId } from "../ui/format";
import type { Step } from "./steps";
import { childIdOf, nameOf, type Story } from "./story";
import type { TimeScale } from "./time-scale";

const GOING_ON = new Set(["Running", "Waiting", "Pending", "Suspended", "ContinuedAsNew"]);

interface Props {
  readonly step: Step;
  readonly story: Story;
  readonly scale: TimeScale;
  readonly now: number;
}

export function StepRow({ step, story, scale, now }: Props): VNode {
  const { kind, opened, closed } = step;
  const state = story.stateOf(step);
  const attempt = story.attemptOf(step);
  const first = story.firstAttemptOf(step);
  const childId = childIdOf(step);
  const isInstant = opened === closed;
  const isTimed = closed ? !isInstant : story.isUnfinished && GOING_ON.has(state);
  const until = closed?.timestamp ?? now;
  const from = scale.position(opened.timestamp);
  return (
    <div class="step" data-state={state} data-kind={kind}>
      <span class="number">{step.number}</span>
      <span class="step-kind">{kind}</span>
      <span class="step-name">
        <span title={step.name}>{nameOf(step)}</span>
        {childId !== undefined && (
          <span class="id muted" title={childId}>
            {visibleId(childId)}
          </span>
        )}
        {attempt && <span class="tag">attempt {attempt}</span>}
        {first && <span class="tag retry">retry of #{first.number}</span>}
        {!isInstant && state !== "Completed" && <span class="tag toned">{state.toLowerCase()}</span>}
      </span>
      <span class="track">
        <span
          class={isInstant ? "point" : "bar"}
          style={{ "--from": from, "--length": scale.position(until) - from }}
        />
      </span>
      <span class="number">{isTimed && duration(until - opened.timestamp)}</span>
    </div>
  );
}

export function StepLabels({ scale }: { scale: TimeScale }): VNode {
  return (
    <div class="step step-labels" aria-hidden="true">
      <span class="number">#</span>
      <span>Kind</span>
      <span>Step</span>
      <span class="axis">
        <span>0</span>
        <span>{scale.isShortened ? "long pauses shortened" : duration(scale.span / 2)}</span>
        <span>{duration(scale.span)}</span>
      </span>
      <span class="number">Took</span>
    </div>
  );
}
