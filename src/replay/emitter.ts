import { emittedJson, MAX_UNSTORED_BYTES, unstoredBytes } from "../api/emitted-values";
import type { Failure } from "../model/history";

/** Gathers what the code emits during an episode. */
export class Emitter {
  #values: string[] = [];
  #bytes = 0;

  /** Not thrown at the code, since a replay, which gathers nothing, would take another path. */
  get fault(): Failure | undefined {
    if (this.#bytes <= MAX_UNSTORED_BYTES) return undefined;
    const errorMessage = "The orchestrator emitted more than the limit of 16 MiB without waiting for a task.";
    return { errorType: "RangeError", errorMessage };
  }

  /** A bad value throws on replay too. */
  emit(value: unknown, isReplaying: boolean): void {
    const json = emittedJson(value);
    if (isReplaying) return;
    this.#bytes += unstoredBytes(json);
    if (this.#bytes <= MAX_UNSTORED_BYTES) this.#values.push(json);
  }

  flush(): string[] | undefined {
    this.#bytes = 0;
    return this.#values.length > 0 ? this.#values.splice(0) : undefined;
  }
}
