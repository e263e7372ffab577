import { EventTimeoutError } from "../../api/errors";
import { receivedValue } from "../../api/recorded-values";
import type { EventRaised } from "../../model/history";
import { quote } from "../descriptions";
import type { Listener, Subscription } from "../external-events";
import type { Scheduler } from "../scheduler";
import { TaskNode } from "./task-node";
import { Countdown } from "./timers";

export interface EventTimeout {
  readonly timeoutMs: number;
  readonly defaultValue?: unknown;
}

export class EventWait extends TaskNode implements Listener {
  override hasEventWaits = true;
  #subscription: Subscription | undefined;
  #countdown: Countdown | undefined;
  /** Once the time is up: only events kept before `position` are in time. */
  #expiry: { readonly position: number; readonly timerId: number } | undefined;

  constructor(
    readonly eventName: string,
    private readonly timeout?: EventTimeout,
  ) {
    super();
  }

  receive(event: EventRaised): void {
    if (!this.scheduler) return;
    this.#subscription = undefined;
    this.#countdown?.cancel();
    this.complete(receivedValue(event), this.scheduler);
  }

  override reset(): void {
    super.reset();
    this.#expiry = undefined;
  }

  protected override get runsUnawaited(): boolean {
    return false;
  }

  protected interrupt(scheduler: Scheduler): void {
    if (this.#subscription) scheduler.events.unsubscribe(this.#subscription);
    this.#subscription = undefined;
    this.#countdown?.cancel();
    this.failAsCancelled(scheduler);
  }

  protected begin(scheduler: Scheduler): void {
    if (scheduler.rules.waitsTakeUnwantedEvents) this.beginAgain(scheduler);
    else this.interestChanged(scheduler);
    if (!this.timeout || this.state !== "pending") return;
    const expire = (timerId: number): void => {
      this.#expiry = { position: scheduler.events.position, timerId };
      this.interestChanged(scheduler);
    };
    const purpose = `timeout of event ${quote(this.eventName)}`;
    this.#countdown = new Countdown(scheduler, scheduler.now + this.timeout.timeoutMs, expire, purpose);
  }

  protected override beginAgain({ events }: Scheduler): void {
    const event = events.take(this.eventName);
    if (event) this.receive(event);
    else events.subscribe(this);
  }

  protected override interestChanged(scheduler: Scheduler): void {
    if (!this.scheduler || this.state !== "pending") return;
    const { events } = scheduler;
    if (this.#subscription && (this.interest <= 0 || this.#expiry)) {
      events.unsubscribe(this.#subscription);
      this.#subscription = undefined;
    }
    if (this.#subscription || this.interest <= 0) return;
    const event = events.take(this.eventName, this.#expiry?.position);
    if (event) this.receive(event);
    else if (this.#expiry && this.timeout) this.#timeOut(this.timeout, this.#expiry.timerId, scheduler);
    else this.#subscription = events.subscribe(this);
  }

  #timeOut(timeout: EventTimeout, timerId: number, scheduler: Scheduler): void {
    if ("defaultValue" in timeout) this.complete(timeout.defaultValue, scheduler);
    else this.fail(new EventTimeoutError(this.eventName, timeout.timeoutMs), scheduler, timerId);
  }
}
