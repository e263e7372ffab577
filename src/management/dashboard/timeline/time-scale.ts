import type { Step } from "./steps";

const LONG_PAUSE_MS = 60_000;
/** A long pause is drawn as at most this share of the time that is drawn to scale. */
const PAUSE_SHARE = 0.2;

export interface TimeScale {
  readonly span: number;
  readonly isShortened: boolean;
  /** For `now`, or a time at which a step opened or closed. */
  readonly position: (time: number) => number;
}

interface Gap {
  readonly end: number;
  readonly length: number;
  readonly isLongPause: boolean;
}

/**
 * Places times from 0 to 1 along the timeline. A day's wait for an event would squeeze every activity into
 * one pixel, so long pauses in which no activity runs are shortened. `now` ends the steps that are open.
 */
export function createTimeScale(steps: readonly Step[], now: number): TimeScale {
  const gaps = gapsBetweenEvents(steps, now);
  const toScale = gaps.reduce((sum, gap) => sum + (gap.isLongPause ? 0 : gap.length), 0);
  const longestPause = Math.max(1, toScale * PAUSE_SHARE);
  const offsets = new Map<number, number>();
  let width = 0;
  for (const { end, length, isLongPause } of gaps) {
    width += isLongPause ? Math.min(length, longestPause) : length;
    offsets.set(end, width);
  }
  return {
    span: gaps.reduce((sum, gap) => sum + gap.length, 0),
    isShortened: gaps.some((gap) => gap.isLongPause && gap.length > longestPause),
    position: (time) => (offsets.get(time) ?? 0) / Math.max(1, width),
  };
}

function gapsBetweenEvents(steps: readonly Step[], now: number): Gap[] {
  /** By time, the change in the number of running activities. */
  const changes = new Map<number, number>();
  const change = (time: number, by: number): unknown => changes.set(time, (changes.get(time) ?? 0) + by);
  for (const { opened, closed } of steps) {
    const activities = opened.type === "TaskScheduled" ? 1 : 0;
    change(opened.timestamp, activities);
    change(closed?.timestamp ?? now, -activities);
  }
  const times = [...changes.keys()].sort((a, b) => a - b);
  let running = 0;
  return times.map((end, index) => {
    const length = end - (times[index - 1] ?? end);
    const isLongPause = running <= 0 && length > LONG_PAUSE_MS;
    running += changes.get(end) ?? 0;
    return { end, length, isLongPause };
  });
}
