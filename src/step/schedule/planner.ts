import type { Message, MessageOf, Outbound, Stamp } from "../../model/messages";
import {
  type Firing,
  isSameDefinition,
  linkToSchedule,
  type Schedule,
  type ScheduleNews,
  type ScheduleState,
} from "../../model/schedule-state";
import { latestTimes, nextTime } from "../../model/timetable";

const MOST_CAUGHT_UP = 100;
const MOST_FIRINGS_KEPT = 20;
/** Queues count whole seconds, so a tick can find two times of a frequent schedule due, with neither missed. */
const ON_TIME_MS = 5000;
/** `catchUp: "none"` still runs a time that a cold start or the recovery from a crash has delayed. */
const MISSED_AFTER_MS = 5 * 60_000;
/** A schedule that is back this soon was missing only from some workers of a rolling deploy, or from a bad release. */
const BRIEF_ABSENCE_MS = 60 * 60_000;

/** By the number of a firing, what the Instances table says of its run. Read only if a time may be due. */
export type RunSightings = ReadonlyMap<number, "ended" | "unfinished" | "notStarted">;

interface Circumstances {
  readonly code: Schedule | undefined;
  readonly sightings: RunSightings;
  readonly now: number;
  readonly app: string | undefined;
  readonly version: string | undefined;
}

/** Works out what one step does to a schedule: its new state, and the runs that it starts. */
export class Planner {
  readonly starts: Outbound[] = [];
  readonly news: ScheduleNews[] = [];

  constructor(
    public state: ScheduleState,
    private readonly given: Circumstances,
  ) {}

  plan(messages: readonly Message[]): void {
    const { code, sightings } = this.given;
    for (const [number, seen] of sightings) this.noteEnd(number, seen === "ended");
    if (code) this.comeBack();
    else this.remove();
    for (const message of messages) {
      if (message.kind === "outcome") this.noteEnd(message.outcome.taskId, true);
      else if (message.kind === "schedule") this.obey(message);
    }
    if (!code) return;
    // The stored expression still says which times were due, so a deploy neither loses one nor makes one up.
    if (!this.state.isPaused) this.runDueTimes(code);
    this.redefine(code);
  }

  private noteEnd(number: number, hasEnded: boolean): void {
    const firings = this.state.firings.map((each) => (each.number === number ? { ...each, hasEnded } : each));
    this.change({ firings });
  }

  private remove(): void {
    if (this.state.removedAt === undefined) this.change({ removedAt: this.given.now }, { what: "removed" });
  }

  private comeBack(): void {
    const { removedAt } = this.state;
    const { now } = this.given;
    if (removedAt === undefined) return;
    if (now - removedAt > BRIEF_ABSENCE_MS)
      this.change({ cursor: Math.max(this.state.cursor, now), missed: [] });
    this.change({ removedAt: undefined }, { what: "began" });
  }

  private obey({ request, stamp }: MessageOf<"schedule">): void {
    const { code, now } = this.given;
    const { isPaused } = this.state;
    const askedAt = Math.min(timeOfStamp(stamp), now);
    if (request.to === "fire" && code) this.fire(code, askedAt, request.instanceId);
    if (request.to === "fire" && !code) this.news.push({ what: "notFired", time: askedAt });
    if (request.to === "pause" && !isPaused) this.pause(askedAt);
    if (request.to === "resume" && isPaused) this.resume(askedAt);
  }

  /** Times that were due before it wait for its end. */
  private pause(askedAt: number): void {
    const missed = this.takeDueTimes(this.given.code ?? this.state, askedAt, true);
    this.change({ isPaused: true, missed }, { what: "paused" });
  }

  private resume(askedAt: number): void {
    const { definition, missed } = this.state;
    const waiting = missed.at(-1);
    if (waiting !== undefined && definition.catchUp !== "all") {
      const isSuperseded = (nextTime(definition, waiting) ?? Infinity) <= askedAt;
      if (isSuperseded) this.change({ missed: [], lastSkipped: waiting }, { what: "missed", time: waiting });
    }
    this.passOver(askedAt);
    this.change({ isPaused: undefined }, { what: "resumed" });
  }

  private runDueTimes(code: Schedule): void {
    const { catchUp, overlap } = code.definition;
    const { definition, cursor, missed, firings } = this.state;
    const { now } = this.given;
    const wasDown = now - (nextTime(definition, cursor) ?? now) > ON_TIME_MS;
    const times = this.takeDueTimes(code, now, wasDown);
    const [oldest, ...later] = times;
    if (oldest === undefined) return;
    if (catchUp === "none" && now - oldest > MISSED_AFTER_MS) return this.skip(oldest, "missed");
    if (overlap === "allow") return times.forEach((time) => this.fire(code, time));

    const isFree = firings.every(({ hasEnded }) => hasEnded);
    if (isFree) this.fire(code, oldest);
    else this.repeatLostStarts(code);
    const blocked = isFree ? later : times;
    // The run in their way may be unfinished only because of the same downtime.
    const mayWait = catchUp !== "none" && (wasDown || missed.includes(oldest));
    if (mayWait) this.change({ missed: blocked });
    else for (const time of blocked) this.skip(time, "overlapped");
  }

  /** Gives the waiting and the newly due times that `catchUp` wants, oldest first, and skips those before them. */
  private takeDueTimes(options: Pick<Schedule, "definition">, upTo: number, wasDown: boolean): number[] {
    const { definition, cursor, missed } = this.state;
    const wantsAll = options.definition.catchUp === "all";
    const most = wantsAll || !wasDown ? MOST_CAUGHT_UP : 1;
    const due = latestTimes(definition, cursor, upTo, most + 1);
    const times = [...missed, ...due];
    const wantedCount = wantsAll ? most : Math.min(most, Math.max(due.length, 1));
    const lastUnwanted = times.at(-wantedCount - 1);
    if (lastUnwanted !== undefined) this.skip(lastUnwanted, "missed");
    this.passOver(due.at(-1) ?? cursor);
    this.change({ missed: [] });
    return times.slice(-wantedCount);
  }

  private redefine({ definition }: Schedule): void {
    const { cron, timeZone } = this.state.definition;
    if (isSameDefinition(definition, this.state.definition)) return;
    if (definition.cron !== cron || definition.timeZone !== timeZone) this.passOver(this.given.now);
    this.change({ definition }, { what: "changed" });
  }

  /** No further time up to this one will be found due. */
  private passOver(time: number): void {
    this.change({ cursor: Math.max(this.state.cursor, time) });
  }

  private skip(time: number, what: "overlapped" | "missed"): void {
    this.change({ lastSkipped: time }, { what, time });
  }

  private fire(code: Schedule, time: number, instanceId = instanceIdFor(code, time)): void {
    const { firings } = this.state;
    const firing = { instanceId, time, number: (firings.at(-1)?.number ?? 0) + 1, sentAt: this.given.now };
    const unfinished = firings.filter(({ hasEnded }) => !hasEnded);
    // The oldest stay, since they are the likeliest to be stuck.
    this.change({ firings: [...unfinished.slice(0, MOST_FIRINGS_KEPT - 1), firing] });
    this.sendStart(code, firing);
  }

  /** A start that went down with its queue would hold up every later time. One that is only slow is a duplicate. */
  private repeatLostStarts(code: Schedule): void {
    for (const firing of this.state.firings)
      if (!firing.hasEnded && this.given.sightings.get(firing.number) === "notStarted")
        this.sendStart(code, firing);
  }

  private sendStart({ definition, input, timeoutMs }: Schedule, firing: Firing): void {
    const { app, version } = this.given;
    const parent = linkToSchedule(definition.name, firing);
    const child = { name: definition.orchestration, version, input, timeoutMs, app, sentAt: firing.sentAt };
    this.starts.push({ to: firing.instanceId, message: { kind: "startChild", parent, ...child } });
  }

  private change(changes: Partial<ScheduleState>, news?: ScheduleNews): void {
    this.state = { ...this.state, ...changes };
    if (news) this.news.push(news);
  }
}

export function timeOfStamp({ seq }: Stamp): number {
  return Math.floor(seq / 1000);
}

/** As in `nightly-20300101T020000Z`. */
function instanceIdFor({ definition }: Schedule, time: number): string {
  return `${definition.name}-${new Date(time).toISOString().replace(/[-:]|\.\d+/g, "")}`;
}
