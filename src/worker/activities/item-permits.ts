import { rateAmong } from "../../model/limits";
import { HEAD_START_MS, type Permit } from "../../model/work-item";
import { giveBack } from "../../step/permits";
import type { RatePermit, Standing } from "../../store/permit-rows";
import type { WorkerContext } from "../context";
import type { Held } from "../queues/delivery";

/** For a longer rest, which only a fault brings about, the item goes back to its queue. */
export const LONGEST_REST_IN_MEMORY_MS = 5000;

/** The permits that came with one delivery of a work item. */
export class ItemPermits {
  private readonly rate: RatePermit | undefined;
  private standing: Standing | undefined;
  /** The rate's permit goes back as soon as the work has begun. This gives whether it has got there. */
  private rateGivenBack: Promise<boolean> | undefined;
  private beganAt: number | undefined;

  constructor(
    private readonly context: WorkerContext,
    private readonly permits: readonly Permit[],
  ) {
    this.rate = rateAmong(permits);
  }

  /** Gives false if the item has run under its concurrency permit, or another copy of it has that permit. */
  async claim(delivery: Held): Promise<boolean> {
    const permit = this.permits.find((each) => each !== this.rate);
    this.standing = permit && (await this.context.permitRows.claim(permit, delivery));
    return !this.standing || this.standing.is === "holder";
  }

  /** How long it is until `begin` should be called. */
  async restLeftMs(): Promise<number> {
    return this.rate ? (await this.context.permitRows.restLeftMs(this.rate)) - 2 * HEAD_START_MS : 0;
  }

  /** Runs `work` at its turn. It counts as begun when it says so, or else when it ends. */
  async begin<Result>(work: (onBegin?: () => void) => Promise<Result>): Promise<Result> {
    const { rate } = this;
    if (!rate) return work();
    const { hub, permitRows } = this.context;
    const turn = await permitRows.takeTurn(rate, LONGEST_REST_IN_MEMORY_MS);
    if (!turn) throw new Error("Another copy of the activity has just used its rate limit's permit.");
    const onBegin = (): void => {
      this.beganAt ??= hub.system.clock.now();
      this.rateGivenBack ??= turn
        .spend()
        .then(() => hub.queues.send(giveBack([rate], this.beganAt)))
        .then(
          () => true,
          () => false,
        );
    };
    return work(onBegin).finally(onBegin);
  }

  /** Comes after the outcome is sent and before the message is deleted, so that a crash leaves it to the next delivery. */
  async giveBack(): Promise<void> {
    const { standing, rate } = this;
    if (standing?.is === "spare" || (standing?.is === "holder" && !(await standing.finish()))) return;
    const owed = (await this.rateGivenBack) ? this.permits.filter((each) => each !== rate) : this.permits;
    await this.context.hub.queues.send(giveBack(owed, this.beganAt));
  }
}
