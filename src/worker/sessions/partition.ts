import type { LRUCache } from "lru-cache";
import { invariant } from "../../api/invariant";
import { type ControlBody, controlBody } from "../../model/messages";
import type { Queue } from "../../storage/port";
import type { CancelTimer } from "../../system/clock";
import type { WorkerContext } from "../context";
import type { QueueConsumer, Received } from "../queues/queue-reader";
import type { Chain } from "./chain";
import { Session, type SessionHost } from "./session";

const BYTES_PER_SESSION = 8192;
const STUCK_BUFFER_MS = 5000;
const SHED_SECONDS = 15;

/** The sessions that wait for a message, least recently used first out. One worker's partitions share it. */
export type IdleSessions = LRUCache<
  string,
  { readonly session: Session; readonly cancelExpiry: CancelTimer }
>;

/** One control queue that this worker owns, and the sessions of its instances. */
export class Partition implements QueueConsumer<ControlBody>, SessionHost {
  readonly schema = controlBody;
  readonly hideSeconds: number;
  private readonly busy = new Map<string, Session>();
  private buffered = 0;
  private onRoom = (): void => {};
  private isClosed = false;

  constructor(
    private readonly context: WorkerContext,
    readonly queue: Queue,
    private readonly idleSessions: IdleSessions,
    readonly chains: Set<Chain>,
  ) {
    this.hideSeconds = Math.ceil(context.hub.settings.controlQueueVisibilityTimeoutMs / 1000);
  }

  async room(stopped: AbortSignal): Promise<number> {
    const { controlQueueBatchSize, controlQueueBufferThreshold } = this.context.hub.settings;
    while (this.buffered >= controlQueueBufferThreshold && !stopped.aborted) {
      await new Promise<void>((resolve) => {
        const cancel = this.context.hub.system.clock.after(STUCK_BUFFER_MS, () => this.shedMessages());
        this.onRoom = () => {
          cancel();
          resolve();
        };
      });
    }
    return controlQueueBatchSize;
  }

  take(received: Received<ControlBody>[]): number {
    for (const { delivery, opened } of received) {
      const {
        to,
        messages = [],
        dueAt,
      }: Partial<ControlBody> & { to: string } = opened.kind === "read" ? opened.body : opened;
      const secondsEarly = this.context.hub.queues.secondsUntil(dueAt);
      if (this.isClosed || secondsEarly > 0) {
        delivery.putBack(secondsEarly);
      } else {
        this.buffered++;
        this.sessionOf(to).deliver({ delivery, messages });
      }
    }
    return received.length;
  }

  handled(count: number): void {
    this.buffered -= count;
    invariant(this.buffered >= 0, "each delivery is handled once");
    this.onRoom();
  }

  idle(session: Session): void {
    const { settings, system } = this.context.hub;
    const { instanceId, cachedBytes } = session;
    if (this.busy.get(instanceId) !== session) return;
    this.busy.delete(instanceId);
    if (this.isClosed || !settings.extendedSessionsEnabled || cachedBytes === undefined) return;
    const size = cachedBytes + BYTES_PER_SESSION;
    if (size > settings.sessionMemoryBytes) return;
    const cancelExpiry = system.clock.after(settings.extendedSessionIdleTimeoutMs, () =>
      this.idleSessions.delete(instanceId),
    );
    this.idleSessions.set(instanceId, { session, cancelExpiry }, { size });
  }

  /** Resolves once nothing more will be committed. */
  async close(): Promise<void> {
    this.isClosed = true;
    for (const [instanceId, { session }] of Array.from(this.idleSessions.entries())) {
      if (session.host === this) this.idleSessions.delete(instanceId);
    }
    await Promise.all(Array.from(this.busy.values(), (session) => session.close()));
    this.onRoom();
  }

  /** Messages that wait behind a slow step would otherwise keep the partition's other instances from theirs. */
  private shedMessages(): void {
    for (const session of this.busy.values()) session.putInboxBack(SHED_SECONDS);
  }

  private sessionOf(instanceId: string): Session {
    let session = this.busy.get(instanceId);
    if (!session) {
      const idle = this.idleSessions.get(instanceId)?.session;
      session = idle?.host === this ? idle : new Session(this.context, this, instanceId);
      this.idleSessions.delete(instanceId);
      this.busy.set(instanceId, session);
    }
    return session;
  }
}
