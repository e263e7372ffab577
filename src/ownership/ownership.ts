import type { Peer } from "../model/obstacle";

/**
 * Decides which partitions this worker reads. Ownership only avoids wasted work: two workers that both
 * believe they own a partition are kept apart by the History table's ETags.
 */
export interface Ownership {
  /** Resolves after the first attempt to take partitions. Storage faults are logged and retried. */
  start(listener: OwnershipListener): Promise<void>;
  /** Drains and releases every partition. Never rejects. */
  stop(): Promise<void>;
  /** Gives the partition to a live worker that `suits` it, if there is one. */
  offer(partition: number, suits: (peer: Peer) => boolean): void;
  /** False while another app holds the app lease; this worker then takes no work items either. */
  readonly isPrimaryApp: boolean;
}

export interface OwnershipListener {
  acquired(partition: number): void;
  /** The partition is to go, or is already lost. Resolves once the worker commits nothing more for it. */
  drain(partition: number): Promise<void>;
  /** Another worker or app has changed something, so the queues may hold new work. */
  changed(): void;
  /** The roster has been read. Awaited before any partition is taken or given up, and never rejects. */
  met(peers: readonly Peer[]): Promise<void>;
  /** Whether this app has work of its own in the hub, which the holder of the app lease would never do. */
  readonly needsNoAppLease?: () => boolean;
  readonly runningActivities?: () => number;
}

/** Renews a worker's leases in its place when its event loop is blocked. */
export interface LeaseGuard {
  renewed(workerId: string): void;
  released(workerId: string): void;
}
