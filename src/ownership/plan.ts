import type { PartitionLease } from "./lease-store";

export interface Move {
  readonly partition: number;
  readonly from: string;
  readonly to: string;
}

/**
 * The fewest moves after which no worker has two partitions more than another. Every worker computes the
 * same list from the same leases, and carries out only its own part.
 */
export function planMoves(workerIds: readonly string[], leases: readonly PartitionLease[]): Move[] {
  const destinationOf = ({ owner, nextOwner }: PartitionLease): string | undefined =>
    nextOwner !== undefined && workerIds.includes(nextOwner) ? nextOwner : owner;
  const loads = workerIds.toSorted().map((id) => ({
    id,
    partitions: leases.filter((lease) => destinationOf(lease) === id).map((lease) => lease.partition),
  }));
  const moves: Move[] = [];
  for (;;) {
    const byLoad = loads.toSorted((a, b) => a.partitions.length - b.partitions.length);
    const lightest = byLoad[0];
    const heaviest = byLoad.at(-1);
    if (!lightest || !heaviest || heaviest.partitions.length - lightest.partitions.length < 2) return moves;
    for (const partition of heaviest.partitions.splice(-1)) {
      lightest.partitions.push(partition);
      moves.push({ partition, from: heaviest.id, to: lightest.id });
    }
  }
}
