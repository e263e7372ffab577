import type { RecordingCheck } from "../../api/input-checks";
import type { Checked, Payload } from "../../model/history";
import type { Outbound } from "../../model/messages";
import { type Eventually, Paused } from "../../model/paused";
import { isUpdate, replyTo } from "../../model/updates";
import { describeFailure } from "../../replay/failures";
import { tellParent } from "./effects";
import type { Intake, OrchestrationStep, Progress, RefusedEvent } from "./stages";

// Schemas run before a value is recorded, and never on replay. So a deploy that changes one cannot change a history.

/** Has the execution's input judged if it is about to begin, and leaves out the events and updates that their schemas refuse. */
export function withCheckedInputs(step: OrchestrationStep, intake: Intake): Eventually<Intake> {
  const { checks } = step.program;
  const { run, arrivals, termination } = intake;
  if (!checks || !run || termination) return intake;
  const checkOf = (arrival: Intake["arrivals"][number]): RecordingCheck | undefined => {
    if (!("type" in arrival)) return undefined;
    if (arrival.type === "UpdateReceived") return checks.update(arrival.name);
    return arrival.type === "EventRaised" ? checks.event(arrival.name) : undefined;
  };
  const inputCheck = run.opening && checks.orchestration(run.name);
  if (!inputCheck && !arrivals.some(checkOf)) return intake;

  // A schema is the app's code too, and may be what keeps ending the process.
  const poison = step.accusation?.poison;
  const judge = (check: RecordingCheck, json: Payload): Promise<Checked> | Checked =>
    poison ? { refusal: poison } : verdictOf(step, check, json);
  return after(async () => {
    const opening =
      run.opening && inputCheck
        ? { ...run.opening, checked: await judge(inputCheck, run.opening.input) }
        : run.opening;
    const accepted: Intake["arrivals"][number][] = [];
    const refusedEvents: RefusedEvent[] = [];
    const updateReplies = [...(intake.updateReplies ?? [])];
    for (const arrival of arrivals) {
      const check = checkOf(arrival);
      if (!check || !("type" in arrival) || !(arrival.type === "EventRaised" || isUpdate(arrival))) {
        accepted.push(arrival);
        continue;
      }
      const { refusal, parsed } = await judge(check, arrival.input);
      if (!refusal) accepted.push(parsed === undefined ? arrival : { parsed, ...arrival });
      else if (!isUpdate(arrival))
        refusedEvents.push({ name: arrival.name, input: arrival.input, failure: refusal });
      // Only the code knows whether an update of this id is waiting for it.
      else if (!run.opening) accepted.push({ refusal, ...arrival });
      else updateReplies.push(replyTo(arrival, { outcome: "refused", failure: refusal }));
    }
    return { refusedEvents, ...intake, run: { ...run, opening }, arrivals: accepted, updateReplies };
  });
}

/** A child with bad input is never started. Its caller is sent the failure in its place. */
export function withCheckedChildren(step: OrchestrationStep, progress: Progress): Eventually<Progress> {
  const { checks } = step.program;
  // A child that is rewound has been judged already.
  const checkOf = ({ message }: Outbound): RecordingCheck | undefined =>
    message.kind === "startChild" && !message.rewind ? checks?.orchestration(message.name) : undefined;
  if (!progress.outbound.some(checkOf)) return progress;

  const judged = async (outbound: Outbound): Promise<Outbound> => {
    const { message } = outbound;
    const check = checkOf(outbound);
    if (!check || message.kind !== "startChild") return outbound;
    const { refusal: failure } = await verdictOf(step, check, message.input);
    if (!failure) return outbound;
    const outcome = { status: "Failed", result: failure.errorMessage, failure } as const;
    return tellParent(message.parent, outcome, step.system.clock.now());
  };
  return after(async () => ({ ...progress, outbound: await Promise.all(progress.outbound.map(judged)) }));
}

/** A schema that throws or hangs refuses the value, since a step that failed for it would block the instance. */
async function verdictOf(step: OrchestrationStep, check: RecordingCheck, json: Payload): Promise<Checked> {
  try {
    const parsed = await step.withinTimeout(check(json));
    return parsed === undefined ? {} : { parsed };
  } catch (error) {
    return { refusal: describeFailure(error) };
  }
}

function after<Result>(work: () => Promise<Result>): Paused<Result> {
  let result: Result;
  const done = work().then((given) => void (result = given));
  return new Paused(done, () => result);
}
