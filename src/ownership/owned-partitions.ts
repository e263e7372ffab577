import { invariant } from "../api/invariant";
import type { Peer } from "../model/obstacle";
import { warnIfFails } from "../system/logger";
import type { System } from "../system/system";
import type { OwnershipListener } from "./ownership";

type PartitionState =
  /** The worker takes the partition's messages. */
  | "reading"
  /** It takes no more, but may still commit, so the lease is still renewed. */
  | "draining"
  /** It commits nothing more. The lease is released, or left to lapse. */
  | "drained";

export interface OwnedPartition {
  readonly partition: number;
  /** Until then the partition is not given up to an offer. */
  readonly turnEndsAt: number;
  state: PartitionState;
  /** For whom it is drained. */
  nextOwner?: string;
  offer?: { readonly suits: (peer: Peer) => boolean; readonly madeAt: number };
}

/** The partitions that the worker has been told are its own, from `acquired` to the end of `drain`. */
export class OwnedPartitions {
  private readonly byPartition = new Map<number, OwnedPartition>();

  constructor(
    private readonly system: System,
    private readonly listener: () => OwnershipListener,
    private readonly onDrained: () => void,
  ) {}

  get all(): OwnedPartition[] {
    return [...this.byPartition.values()];
  }

  get isEmpty(): boolean {
    return this.byPartition.size === 0;
  }

  get(partition: number): OwnedPartition | undefined {
    return this.byPartition.get(partition);
  }

  add(partition: number, turnMs: number): void {
    invariant(!this.byPartition.has(partition), "a partition is not taken again until it has been given up");
    this.byPartition.set(partition, {
      partition,
      state: "reading",
      turnEndsAt: this.system.clock.elapsed() + turnMs,
    });
    this.system.logger.debug("Took a partition", { partition });
    this.listener().acquired(partition);
  }

  /** Does nothing if the partition is on its way out already. */
  drain(owned: OwnedPartition, nextOwner?: string): void {
    if (owned.state !== "reading") return;
    const { logger } = this.system;
    const { partition } = owned;
    owned.state = "draining";
    owned.nextOwner = nextOwner;
    logger.debug("Giving up a partition", { partition, nextOwner });
    const draining = this.listener().drain(partition);
    void warnIfFails(logger, "Could not drain a partition", draining, { partition }).then(() => {
      owned.state = "drained";
      this.onDrained();
    });
  }

  drainAll(): void {
    for (const owned of this.all) this.drain(owned);
  }

  remove({ partition, state }: OwnedPartition): void {
    invariant(state === "drained", "a partition is given up only once it is drained");
    this.byPartition.delete(partition);
  }
}
