import { NON_DETERMINISM } from "../replay/mismatch";
import type { CommitNotice } from "../store/events";

/** A parent can catch the failure of a child that is not deterministic, and its test would pass for the wrong reason. */
export class CaughtDifferences {
  /** By the instance that was told of it last. */
  readonly #caught = new Map<string, string>();

  readonly hear = ({ instanceId, run, events }: CommitNotice): void => {
    const end = events.find((event) => event.type === "ExecutionCompleted");
    if (!end) return;
    const isFailedByIt = end.failure?.errorType === NON_DETERMINISM;
    const found = `The ${run.name} instance '${instanceId}' failed, and its parent went on. ${end.failure?.errorMessage}`;
    const message = this.#caught.get(instanceId) ?? (isFailedByIt ? found : undefined);
    if (isFailedByIt) this.#caught.delete(instanceId);
    if (message !== undefined && run.parent) this.#caught.set(run.parent.instanceId, message);
  };

  /** Throws once, if the instance or one beneath it has caught such a failure. */
  check(instanceId: string): void {
    const message = this.#caught.get(instanceId);
    if (this.#caught.delete(instanceId)) throw Object.assign(new Error(message), { name: NON_DETERMINISM });
  }
}
