import { errorText, type Logger } from "../system/logger";

/** Work that nobody awaits, kept so that a stopping worker can. */
export class BackgroundTasks {
  private readonly running = new Set<Promise<void>>();

  constructor(private readonly logger: Logger) {}

  get isIdle(): boolean {
    return this.running.size === 0;
  }

  /** `what` completes "Could not …" in the log if the work fails. */
  add(what: string, work: Promise<unknown>): void {
    const task = work
      .catch((error: unknown) => this.logger.warn(`Could not ${what}`, { error: errorText(error) }))
      .then(() => void this.running.delete(task));
    this.running.add(task);
  }

  async finished(): Promise<void> {
    while (this.running.size > 0) await Promise.all(this.running);
  }

  /** Runs `action`, and waits for the tasks that it adds and for those that they add, but for no earlier one. */
  async finishedAfter(action: () => void): Promise<void> {
    const earlier = new Set(this.running);
    const later = (): Promise<void>[] => Array.from(this.running).filter((task) => !earlier.has(task));
    action();
    for (let tasks = later(); tasks.length > 0; tasks = later()) await Promise.all(tasks);
  }
}
