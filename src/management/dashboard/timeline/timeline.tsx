import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { StepsJson } from "../../json/history";
import type { Poll } from "../api/use-poll";
import { usePlace } from "../frame/place";
import { Check } from "../ui/controls";
import { count, countOf } from "../ui/format";
import { StepDetails } from "./step-details";
import { StepLabels, StepRow } from "./step-row";
import type { Step, Steps } from "./steps";
import { createTimeScale } from "./time-scale";
import { useChildren, useStory } from "./use-story";
import { VirtualList } from "./virtual-list";

interface Props {
  readonly instanceId: string;
  readonly steps: Steps;
  readonly replay: Poll<StepsJson | null>;
  /** When the instance was last seen unfinished. Undefined once it has finished. */
  readonly unfinishedAt: number | undefined;
}

export function Timeline({ instanceId, steps, replay, unfinishedAt }: Props): VNode {
  const [view, setView] = usePlace(`timeline ${steps.executionId}`, {
    search: "",
    failuresOnly: false,
    chosen: 0,
  });
  const [drawn, setDrawn] = useState<readonly Step[]>([]);
  const picked = steps.list[view.chosen - 1];
  const children = useChildren(instanceId, picked ? [...drawn, picked] : drawn);
  const story = useStory(steps, unfinishedAt !== undefined, replay.value, children.value);

  const { now, scale } = useMemo(() => {
    const latest = (time: number, step: Step): number =>
      Math.max(time, (step.closed ?? step.opened).timestamp);
    const end = steps.list.reduce(latest, unfinishedAt ?? 0);
    return { now: end, scale: createTimeScale(steps.list, end) };
  }, [steps.eventCount, unfinishedAt]);
  const shown = useMemo(() => {
    const text = view.search.trim().toLowerCase();
    return steps.list.filter(
      (step) => (!view.failuresOnly || step.state === "Failed") && (!text || story.matches(step, text)),
    );
  }, [steps.eventCount, view.search, view.failuresOnly, replay.value]);

  const chosen = picked && shown.includes(picked) ? picked : undefined;
  const selected = chosen ?? shown.at(-1);
  function choose(step: Step): void {
    setView(
      shown.includes(step)
        ? { ...view, chosen: step.number }
        : { search: "", failuresOnly: false, chosen: step.number },
    );
  }
  const unreplayed = replay.error?.message ?? replay.value?.unavailable;

  return (
    <section class="card flush timeline" aria-label="Timeline">
      <div>
        <div class="timeline-tools">
          <h2>Timeline</h2>
          <span class="muted">
            {shown.length < steps.list.length && `${count(shown.length)} of `}
            {countOf(steps.list.length, "step")}
          </span>
          <Check
            label="Failures only"
            checked={view.failuresOnly}
            onChange={(failuresOnly) => setView({ ...view, failuresOnly })}
          />
          <input
            type="search"
            aria-label="Find a step"
            placeholder="Find a step, id or error"
            value={view.search}
            onInput={(event) => setView({ ...view, search: event.currentTarget.value })}
          />
        </div>
        <StepLabels scale={scale} />
        <VirtualList label="Steps" items={shown} chosen={chosen} onChoose={choose} onDraw={setDrawn}>
          {(step) => <StepRow step={step} story={story} scale={scale} now={now} />}
        </VirtualList>
        {unreplayed && (
          <p class="footnote">Inputs and the ties between retries may be missing. {unreplayed}</p>
        )}
        {children.error && (
          <p class="footnote">The children's states may be out of date. {children.error.message}</p>
        )}
      </div>
      <aside class="step-details" aria-label="Selected step">
        {selected ? (
          <StepDetails
            key={selected}
            instanceId={instanceId}
            step={selected}
            story={story}
            onChoose={choose}
          />
        ) : (
          <p class="muted">No steps to show.</p>
        )}
      </aside>
    </section>
  );
}
