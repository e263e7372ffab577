import { errorText } from "../system/logger";
import type { System } from "../system/system";
import type { OwnershipListener, Peer } from "./ownership";

export interface Holding {
  readonly partition: number;
  /** Until then the partition is not given up to an offer. */
  readonly turnEndsAt: number;
  state: "reading" | "draining" | "drained";
  nextOwner?: string;
  offer?: { readonly suits: (peer: Peer) => boolean; readonly madeAt: number };
}

/** The partitions that the worker has been told are its own, from `acquired` to the end of `drain`. */
export class Holdings {
  private readonly byPartition = new Map<number, Holding>();

  constructor(
    private readonly system: System,
    private readonly listener: OwnershipListener,
    private readonly onDrained: () => void,
  ) {}

  get all(): Holding[] {
    return [...this.byPartition.values()];
  }

  get(partition: number): Holding | undefined {
    return this.byPartition.get(partition);
  }

  add(partition: number, turnMs: number): void {
    this.byPartition.set(partition, {
      partition,
      state: "reading",
      turnEndsAt: this.system.clock.elapsed() + turnMs,
    });
    this.system.logger.debug("Took a partition", { partition });
    this.listener.acquired(partition);
  }

  /** Does nothing if the partition is on its way out already. */
  drain(holding: Holding, nextOwner?: string): void {
    if (holding.state !== "reading") return;
    const { partition } = holding;
    holding.state = "draining";
    holding.nextOwner = nextOwner;
    this.system.logger.debug("Giving up a partition", { partition, nextOwner });
    void this.listener
      .drain(partition)
      .catch((error: unknown) => {
        this.system.logger.warn("Could not drain a partition", { partition, error: errorText(error) });
      })
      .then(() => {
        holding.state = "drained";
        this.onDrained();
      });
  }

  drainAll(): void {
    for (const holding of this.all) this.drain(holding);
  }

  remove(partition: number): void {
    this.byPartition.delete(partition);
  }
}
