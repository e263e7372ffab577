import type { ActivityPool } from "./activity-pool";

/** The slot that a poll took for a work item. */
export class HeldSlot {
  private isHeld = true;

  constructor(private readonly pool: ActivityPool) {}

  /** Safe to repeat. */
  readonly giveUp = (): void => {
    const slots = this.isHeld ? 1 : 0;
    this.isHeld = false;
    this.pool.release(slots);
  };

  async regain(): Promise<void> {
    await this.pool.regain();
    this.isHeld = true;
  }
}
