import type { BacklogReader } from "../model/event-backlog";
import type { Action, Arrival, Failure, HistoryEvent } from "../model/history";
import { type Eventually, Paused, whenDone } from "../model/paused";
import type { Episode, Execution } from "./episode";
import type { Inspection } from "./findings";

// A race may give a past winner again: an expired deadline must beat every step. But a loop that races the same
// tasks until all have finished is then given that winner for ever, and only running on tells the two apart. No
// worker can have recorded an episode that never ends, so races can leave out all past winners from that episode on
// and change no history. By then the code has counted that winner many times, so it is replayed from the top.

export interface Rescuable extends Execution {
  /** The episode, from 0, in which the code was stopped for looping after a race had repeated a winner. */
  readonly spinningEpisode: number | undefined;
}

export type Replay = (history: readonly HistoryEvent[], skipWinnersFrom?: number) => Eventually<Rescuable>;

/** An execution whose races give each winner once, from the episode that would otherwise never end. */
export class RescuedExecution implements Execution {
  #execution: Rescuable;
  /** Kept only until the first episode, since a suspended execution must stay small. */
  #history: readonly HistoryEvent[] | undefined;

  static restore(
    replay: Replay,
    history: readonly HistoryEvent[],
    backlog: BacklogReader | undefined,
  ): Eventually<Execution> {
    return whenDone(replay(history), (first) => {
      if (first.spinningEpisode === undefined)
        return new RescuedExecution(first, [...history], replay, backlog);
      return whenDone(
        replay(history, first.spinningEpisode),
        (rescued) => new RescuedExecution(rescued, undefined, replay, backlog),
      );
    });
  }

  private constructor(
    execution: Rescuable,
    history: readonly HistoryEvent[] | undefined,
    private readonly replay: Replay,
    private readonly backlog: BacklogReader | undefined,
  ) {
    this.#execution = execution;
    this.#history = history;
  }

  get replayFailure(): Failure | undefined {
    return this.#execution.replayFailure;
  }

  advance(now: number, arrivals: readonly Arrival[]): Eventually<Episode> {
    const history = this.#history;
    this.#history = undefined;
    return whenDone(this.#execution.advance(now, arrivals), (episode) => {
      const { spinningEpisode } = this.#execution;
      if (spinningEpisode === undefined) return episode;
      if (!history) return episode.ending ? { ...episode, needsReplay: true } : episode;
      return whenDone(this.#rescue(history, spinningEpisode), (rescued) => rescued.advance(now, arrivals));
    });
  }

  openAction(id: number): Action | undefined {
    return this.#execution.openAction(id);
  }

  planRewind(reason: string | undefined): string {
    return this.#execution.planRewind(reason);
  }

  inspect(): Inspection {
    return this.#execution.inspect();
  }

  #rescue(history: readonly HistoryEvent[], spinningEpisode: number): Eventually<Execution> {
    return whenDone<Rescuable, Execution>(this.replay(history, spinningEpisode), (execution) => {
      this.#execution = execution;
      return this.backlog?.hasMissed
        ? new Paused("pages", () => this.#rescue(history, spinningEpisode))
        : execution;
    });
  }
}
