import type { Arrival, Failure } from "../../model/history";
import { toRanges } from "../../model/id-ranges";
import { isRecording, type Run } from "../../model/ledger";
import type { Hub } from "../../store/hub";
import type { Change } from "../sessions/change";
import { nudge } from "../sessions/nudges";
import type { StoredInstance } from "../sessions/stored-instance";
import { versionMismatch } from "../versions";
import { EpisodeWriter } from "./episode-writer";
import type { Answer, Intake } from "./intake";
import { failedEpisode, type Replayer } from "./replayer";
import type { Grant } from "./runs";

type Rewound = Awaited<ReturnType<Replayer["rewind"]>>;

/** One step of a run: takes the answers it waits for, and runs its code if there is a reason to. */
export class Turn {
  private readonly run: Run;
  /** Why the code must not be run, if it must not. */
  private readonly barrier: Failure | undefined;
  private readonly startedAt: number;
  private rewound: Rewound | undefined;

  constructor(
    private readonly hub: Hub,
    private readonly instance: StoredInstance,
    private readonly replayer: Replayer,
    private readonly intake: Intake,
    private readonly grant: Grant | undefined,
  ) {
    this.run = replayer.run;
    this.barrier = barrierFor(hub, this.run);
    // The orchestrator's clock never runs backwards.
    this.startedAt = Math.max(hub.system.clock.now(), this.run.updatedAt);
  }

  /** Reads as much as is needed to tell which answers are new. */
  async takeAnswers(): Promise<void> {
    const { run, replayer, intake, grant } = this;
    if (grant?.kind === "rewind" && !run.poisoned) {
      this.rewound = await replayer.rewind(grant.reason, this.startedAt);
      // The code may have cancelled timers on its way to failing.
      run.lost = [...(run.lost ?? []), ...toRanges(replayer.open?.timerIds() ?? [])];
    }
    const candidates = intake.answers.filter(({ answer }) => answer.executionId === run.executionId);
    if (candidates.length === 0 || intake.termination || !isRecording(run)) return;
    if (!this.barrier && !run.end) await replayer.restore();
    else if (!run.poisoned) await replayer.openTasks();
    for (const candidate of candidates) {
      const { answer } = candidate;
      // A poisoned history cannot be read, and replay copes with a duplicate but not with a gap.
      if ((!run.poisoned && !replayer.awaits(answer)) || isUnwantedGrant(answer, run)) continue;
      const arrival = toArrival(answer, this.startedAt);
      replayer.open?.note(arrival);
      intake.accept(candidate, arrival);
    }
  }

  async play(): Promise<Change> {
    const { run, replayer, barrier, rewound } = this;
    const { arrivals, termination, isNudged } = this.intake;
    if (!termination && (run.opening?.notBefore ?? 0) > this.hub.system.clock.now())
      return this.awaitStart(arrivals);

    const hasLostTasks = (run.lost?.length ?? 0) > 0 && isRecording(run);
    const hasNews = arrivals.length > 0 || run.opening !== undefined || this.grant !== undefined;
    const needsCode = run.end ? hasLostTasks && isNudged : hasNews || hasLostTasks;
    if (needsCode && !termination && !barrier) await replayer.restore();

    // No timer fires early by the orchestrator's clock. A rewind's episode has had its time set already.
    const now = rewound ? this.startedAt : arrivals.reduce(latestFiring, this.startedAt);
    const writer = new EpisodeWriter(this.hub, this.instance, replayer, now);
    if (run.end) {
      if (arrivals.length > 0) writer.begin(arrivals);
    } else if (termination) {
      writer.begin(arrivals, rewound?.marker);
      await writer.terminate(termination);
    } else if (hasNews || barrier || (hasLostTasks && !replayer.isSound)) {
      const news = writer.begin(arrivals, rewound?.marker);
      writer.record(barrier ? failedEpisode(barrier) : await replayer.advance(now, news));
    }
    writer.dispatchLost();
    const change = writer.toChange();
    return rewound && !change.restart ? { ...change, amended: this.undoneEnd(rewound) } : change;
  }

  private awaitStart(arrivals: readonly Arrival[]): Change {
    const { opening } = this.run;
    const { ledger, instanceId } = this.instance;
    for (const arrival of arrivals) opening?.arrivals.push(arrival);
    if (this.grant || this.intake.isNudged) {
      ledger.outbox.push(nudge(instanceId, this.hub.system, { dueAt: opening?.notBefore }));
    }
    return { events: [] };
  }

  private undoneEnd({ history }: Rewound): Change["amended"] {
    const position = this.grant?.kind === "rewind" ? this.grant.endPosition : -1;
    const end = history[position];
    return end?.type === "ExecutionCompleted" ? { position, event: { ...end, rewound: true } } : undefined;
  }
}

/** Locks granted for a request that the run has given up, or that another run made. */
export function isUnwantedGrant(answer: Answer, run: Run | undefined): boolean {
  return answer.kind === "response" && answer.lockset !== undefined && run?.lock?.id !== answer.requestId;
}

function barrierFor({ settings }: Hub, run: Run): Failure | undefined {
  return run.poisoned ?? versionMismatch(settings, run.version);
}

function toArrival(answer: Answer, timestamp: number): Arrival {
  if (answer.kind === "outcome") return answer.outcome;
  return { type: "EventRaised", timestamp, name: answer.requestId, input: answer.response };
}

function latestFiring(latest: number, arrival: Arrival): number {
  return arrival.type === "TimerFired" ? Math.max(latest, arrival.fireAt) : latest;
}
