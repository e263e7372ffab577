import type { ComponentChildren, VNode } from "preact";
import type { HistoryEventJson, StepInputHeaders } from "../../json/history";
import { instancePath } from "../api/paths";
import { send } from "../api/request";
import { useLoad } from "../api/use-poll";
import { FailureView, PayloadView, TextView } from "../ui/values";
import { readWhole } from "./read-history";
import { entityMessage, type PlacedEvent, type Step, type Steps } from "./steps";

const SOURCE_HEADER = "x-perdure-input-source" satisfies keyof StepInputHeaders;
/** Each input costs the app a replay, so none is asked for while the selection only passes by. */
const SETTLE_MS = 120;

interface Props {
  readonly instanceId: string;
  readonly steps: Steps;
  readonly step: Step;
}

export function Part({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <div>
      <h4>{title}</h4>
      {children}
    </div>
  );
}

/** What went into a step, and what came of it. */
export function StepValues({ instanceId, steps, step }: Props): VNode {
  const opened = useWhole(instanceId, steps, step.opened) ?? step.opened;
  const closed = useWhole(instanceId, steps, step.closed);
  const isCall = opened.type === "TaskScheduled" || opened.type === "SubOrchestrationInstanceCreated";
  const input = inputOf(opened);
  return (
    <>
      {input !== undefined && (
        <Part title={step.kind === "Event" ? "Data" : "Input"}>
          <PayloadView json={input} />
        </Part>
      )}
      {input === undefined && isCall && (
        <ReplayedInput instanceId={instanceId} executionId={steps.executionId} stepId={opened.id} />
      )}
      {closed && <Outcome step={step} closed={closed} />}
      {(opened.truncated ?? closed?.truncated) && <p class="muted">Only the start has been read so far.</p>}
    </>
  );
}

function useWhole(
  instanceId: string,
  steps: Steps,
  event: PlacedEvent | undefined,
): HistoryEventJson | undefined {
  const { value } = useLoad(async (signal) => event && readWhole(instanceId, steps, event, signal), [event]);
  return value ?? event;
}

function inputOf(opened: HistoryEventJson): string | undefined {
  if (opened.type === "EventSent") return entityMessage(opened.input).input ?? undefined;
  return "input" in opened ? opened.input : undefined;
}

interface InputProps {
  readonly instanceId: string;
  readonly executionId: string;
  readonly stepId: number;
}

function ReplayedInput({ instanceId, executionId, stepId }: InputProps): VNode {
  const { value, error } = useLoad(async (signal) => {
    await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
    return send("GET", instancePath(instanceId, `/steps/${stepId}/input`), {
      query: { executionId },
      signal,
    });
  }, []);
  return (
    <Part
      title={
        value?.headers.get(SOURCE_HEADER) === "replayed" ? "Input, from replaying today's code" : "Input"
      }
    >
      {value && value.text !== "null" ? (
        <PayloadView json={value.text} />
      ) : (
        <p class="muted">{value ? "None" : (error?.message ?? "Replaying…")}</p>
      )}
    </Part>
  );
}

function Outcome({ step, closed }: { step: Step; closed: HistoryEventJson }): VNode | null {
  const { kind, state, failure } = step;
  const result = resultOf(step, closed);
  if (state === "Failed") {
    return (
      <Part title="Error">
        {failure ? <FailureView failure={failure} /> : <TextView text={result ?? ""} kind="failure" />}
      </Part>
    );
  }
  if (kind === "Control") return <Reason text={"reason" in closed ? closed.reason : undefined} />;
  if (state === "Canceled" || state === "Terminated")
    return <Reason text={failure?.errorMessage ?? result} />;
  if (!result) return null;
  return (
    <Part title="Result">
      <PayloadView json={result} />
    </Part>
  );
}

function resultOf({ kind }: Step, closed: HistoryEventJson): string | undefined {
  if (closed.type === "EventRaised" && kind === "Entity") return entityMessage(closed.input).result;
  return "result" in closed ? closed.result : undefined;
}

function Reason({ text }: { text: string | undefined }): VNode | null {
  if (!text) return null;
  return (
    <Part title="Reason">
      <TextView text={text} />
    </Part>
  );
}
