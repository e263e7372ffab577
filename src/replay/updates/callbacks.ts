import { type Callback, type CallbackOptions, CallbackTimeoutError } from "../../api/callback";
import { receivedValue } from "../../api/recorded-values";
import type { CallbackCreated, UpdateReceived } from "../../model/history";
import { type CallbackChange, callbackName } from "../../model/updates";
import type { Scheduler } from "../scheduler";
import { TaskNode } from "../tasks/task-node";
import { Countdown } from "../tasks/timers";

type Options = CallbackOptions & { readonly defaultValue?: unknown };

/** The task of `df.createCallback`. It begins at once, since its URL may be used before the code waits for it. */
export class CallbackTask extends TaskNode {
  expiresAt: number | undefined;
  #countdown: Countdown | undefined;

  constructor(
    readonly name: string,
    private readonly options: Options,
    private readonly changed: (task: CallbackTask, change: Omit<CallbackChange, "name">) => void,
  ) {
    super();
  }

  receive(post: UpdateReceived, scheduler: Scheduler): void {
    this.#countdown?.cancel();
    this.changed(this, { state: "used", usedBy: post.updateId });
    this.complete(receivedValue(post), scheduler);
  }

  protected begin(scheduler: Scheduler): void {
    const { options } = this;
    const { timeoutMs = Infinity } = options;
    if (timeoutMs === Infinity) return this.changed(this, { state: "open" });
    const expiresAt = (this.expiresAt = scheduler.now + timeoutMs);
    const expire = (timerId: number): void => {
      this.changed(this, { state: "expired" });
      if ("defaultValue" in options) this.complete(options.defaultValue, scheduler);
      else this.fail(new CallbackTimeoutError(timeoutMs), scheduler, timerId);
    };
    this.#countdown = new Countdown(scheduler, expiresAt, expire, "timeout of a callback");
    this.changed(this, { state: "open", expiresAt });
  }

  protected interrupt(scheduler: Scheduler): void {
    this.#countdown?.cancel();
    this.changed(this, { state: "cancelled" });
    this.failAsCancelled(scheduler);
  }
}

/** An execution's callbacks. A URL is random, so the history keeps it for replay. */
export class Callbacks {
  /** By name. */
  readonly open = new Map<string, CallbackTask>();
  /** By place, the URLs that replay has yet to reach. */
  readonly #recorded = new Map<string, string>();
  readonly #unrecorded = new Map<string, CallbackCreated>();
  readonly #changes = new Map<string, CallbackChange>();
  #count = 0;

  constructor(private readonly scheduler: Scheduler) {}

  recall({ place, url }: CallbackCreated): void {
    this.#recorded.set(place, url);
  }

  create(options: Options): Callback {
    const { scheduler } = this;
    // What a rewind has abandoned had the same numbers, and its URLs must not settle what takes its place.
    const place = `${scheduler.rewindsPassed}.${this.#count++}`;
    const recorded = this.#recorded.get(place);
    const url = recorded ?? scheduler.options.newCallbackUrl?.(scheduler.started.instanceId) ?? place;
    const name = nameIn(url);
    if (recorded) this.#recorded.delete(place);
    else this.#unrecorded.set(name, { type: "CallbackCreated", timestamp: scheduler.now, place, url });
    const task = new CallbackTask(name, options, this.#changed);
    scheduler.agenda.run(() => task.start(scheduler));
    return { url, task };
  }

  closeAll(): void {
    for (const task of this.open.values()) this.#changed(task, { state: "cancelled" });
  }

  /** For a rewind, which takes back what the failing code has made and cancelled. */
  restate(): void {
    for (const name of Array.from(this.#recorded.values(), nameIn))
      this.#changes.set(name, { name, state: "cancelled" });
    for (const { name, expiresAt } of this.open.values())
      this.#changes.set(name, { name, state: "open", expiresAt });
  }

  /** What is not yet stored. The caller now stores it. */
  flush(): { created: CallbackCreated[]; changes: CallbackChange[] } {
    const flushed = { created: [...this.#unrecorded.values()], changes: [...this.#changes.values()] };
    this.#unrecorded.clear();
    this.#changes.clear();
    return flushed;
  }

  readonly #changed = (task: CallbackTask, change: Omit<CallbackChange, "name">): void => {
    const { name } = task;
    if (change.state === "open") this.open.set(name, task);
    else this.open.delete(name);
    if (this.scheduler.isLive || this.#unrecorded.has(name)) this.#changes.set(name, { name, ...change });
  };
}

function nameIn(url: string): string {
  return callbackName(url.slice(url.lastIndexOf("/") + 1));
}
