import type { Action } from "../model/history";
import type { CompareCall } from "../replay/episode";
import type { CommitNotice } from "../store/events";
import { describeDifference } from "./call-difference";

interface ExecutionCalls {
  readonly executionId: string;
  readonly byId: Map<number, Action>;
  /** By the real clock. */
  latestAt: number;
}

/** Remembers each call with its inputs, which the history leaves out, and holds every replay to them. */
export class ReplayCheck {
  /** Only an instance's current execution is ever replayed. */
  readonly #byInstance = new Map<string, ExecutionCalls>();

  readonly hear = ({ instanceId, run, events }: CommitNotice): void => {
    // A rewind often follows a fix that changes inputs, so the first replay after it sets them anew.
    if (events.some(({ type }) => type === "GenericEvent")) this.#byInstance.delete(instanceId);
    for (const event of events) {
      if (!("id" in event) || event.type === "ExecutionCompleted") continue;
      const calls = this.#callsOf(instanceId, run.executionId);
      calls.byId.set(event.id, event);
      calls.latestAt = Date.now();
    }
  };

  readonly compare: CompareCall = (replayed, { instanceId, executionId }) => {
    const { byId } = this.#callsOf(instanceId, executionId);
    const recorded = byId.get(replayed.id);
    if (recorded) return describeDifference(recorded, replayed);
    byId.set(replayed.id, replayed);
    return undefined;
  };

  /** Otherwise code that reads `Date.now()` would pass whenever its replay came within the same millisecond. */
  letRealTimePass(instanceId: string): void {
    if (this.#byInstance.get(instanceId)?.latestAt !== Date.now()) return;
    // Replay cannot await, and fake timers would make a loop on the clock endless.
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
  }

  #callsOf(instanceId: string, executionId: string): ExecutionCalls {
    const known = this.#byInstance.get(instanceId);
    if (known?.executionId === executionId) return known;
    const calls = { executionId, byId: new Map<number, Action>(), latestAt: 0 };
    this.#byInstance.set(instanceId, calls);
    return calls;
  }
}
