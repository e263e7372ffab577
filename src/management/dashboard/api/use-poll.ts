import { type Inputs, useLayoutEffect, useRef, useState } from "preact/hooks";
import { type ApiError, asApiError } from "./errors";

const LATE_AFTER_MS = 2500;
const PAUSE_AFTER_FAILURE_MS = 2000;

/** A long read may `show` what it has so far. */
export type Load<Value> = (signal: AbortSignal, show: (soFar: Value) => void) => Promise<Value>;

interface PollState<Value> {
  /** The last that was read. It stays through failures and changes of the inputs. */
  readonly value?: Value;
  readonly readAt?: number;
  readonly error?: ApiError;
  /** The app has kept the present read waiting for some seconds. */
  readonly isLate?: boolean;
}

export interface Poll<Value> extends PollState<Value> {
  /** Cuts the pause short. */
  readonly refresh: () => void;
}

/** Reads again after each pause, and rests while the tab is hidden. New `inputs` start it afresh. */
export function usePoll<Value>(
  load: Load<Value>,
  pauseMs: (value: Value) => number,
  inputs: Inputs,
): Poll<Value> {
  const [state, setState] = useState<PollState<Value>>({});
  const wake = useRef(Promise.withResolvers<void>());

  useLayoutEffect(() => {
    const ended = new AbortController();
    const { signal } = ended;
    const change = (changes: PollState<Value>): void => {
      if (!signal.aborted) setState((before) => ({ ...before, ...changes }));
    };
    async function loop(): Promise<void> {
      while (!signal.aborted) {
        const woken = (wake.current = Promise.withResolvers<void>());
        const pause = await readOnce(load, signal, change).then(pauseMs, pauseAfter);
        const timer = pause === Infinity ? undefined : setTimeout(woken.resolve, pause);
        await woken.promise;
        clearTimeout(timer);
        await untilVisible(signal);
      }
    }
    void loop();
    return () => ended.abort();
  }, inputs);

  return { ...state, refresh: () => wake.current.resolve() };
}

/** Reads until that has worked once. */
export function useLoad<Value>(load: Load<Value>, inputs: Inputs): Poll<Value> {
  return usePoll(load, () => Infinity, inputs);
}

async function readOnce<Value>(
  load: Load<Value>,
  signal: AbortSignal,
  change: (changes: PollState<Value>) => void,
): Promise<Value> {
  const watch = (): ReturnType<typeof setTimeout> =>
    setTimeout(() => change({ isLate: true }), LATE_AFTER_MS);
  let lateness = watch();
  function show(value: Value): void {
    change({ value, readAt: Date.now(), error: undefined, isLate: false });
    clearTimeout(lateness);
    lateness = watch();
  }
  try {
    const value = await load(signal, show);
    show(value);
    return value;
  } catch (error) {
    change({ error: asApiError(error), isLate: false });
    throw error;
  } finally {
    clearTimeout(lateness);
  }
}

/** A refusal would only be given again. */
function pauseAfter(error: unknown): number {
  const { status } = asApiError(error);
  return status === 400 || status === 409 ? Infinity : PAUSE_AFTER_FAILURE_MS;
}

async function untilVisible(signal: AbortSignal): Promise<void> {
  if (!document.hidden) return;
  await new Promise((resolve) =>
    document.addEventListener("visibilitychange", resolve, { once: true, signal }),
  );
}
