import { emittedJson, MAX_UNSTORED_BYTES, unstoredBytes } from "../api/emitted-values";
import type { Failure } from "../model/history";

/** Values as JSON. */
export interface Emitted {
  readonly values: readonly string[];
  /** Those of the episodes since the run was last under way, in which mended code gets further than any did live. */
  readonly replayed: readonly string[];
}

/** Gathers what the code emits during an episode. */
export class Emitter {
  #values: string[] = [];
  #replayed: string[] = [];
  #bytes = 0;

  /** Not thrown at the code, since a replay, which is not counted, would take another path. */
  get fault(): Failure | undefined {
    if (this.#bytes <= MAX_UNSTORED_BYTES) return undefined;
    const errorMessage = "The orchestrator emitted more than the limit of 16 MiB without waiting for a task.";
    return { errorType: "RangeError", errorMessage };
  }

  /** A bad value throws on replay too. */
  emit(value: unknown, isReplaying: boolean): void {
    const json = emittedJson(value);
    if (isReplaying) return void this.#replayed.push(json);
    this.#bytes += unstoredBytes(json);
    if (this.#bytes <= MAX_UNSTORED_BYTES) this.#values.push(json);
  }

  /** For a replayed episode that left the run under way. In one that left it suspended, the code may have thrown. */
  forgetReplayed(): void {
    this.#replayed.length = 0;
  }

  flush(): Emitted | undefined {
    if (this.#bytes === 0 && this.#replayed.length === 0) return undefined;
    this.#bytes = 0;
    return { values: this.#values.splice(0), replayed: this.#replayed.splice(0) };
  }
}
