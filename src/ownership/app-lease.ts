import type { AppLeaseSettings } from "../config/settings";
import { creatingIfMissing, StorageError, tolerating } from "../storage/errors";
import type { Container } from "../storage/port";
import type { HubAccess } from "../store/hub";
import { fnv1a } from "../store/keys";
import { hubNames } from "../store/names";
import type { Clock } from "../system/clock";
import { getJson, putJson } from "./json-blob";
import { asLeaseId, blobLeaseSeconds, ENGINE, wins } from "./lease-store";

const RETRY_MS = 1000;

interface AppLeaseInfo {
  readonly OwnerId: string;
  readonly DesiredSwapId: string | null;
  readonly Engine: string;
  /** Absent if format 1 wrote the record. */
  readonly AppName: string;
}

/**
 * The lease on the container `<hub>-applease`. Its id comes from the app's name, so all workers of one app
 * hold it together, and none of them releases it.
 */
export class AppLease {
  isHeld = false;
  private readonly container: Container;
  private readonly infoName: string;
  private readonly leaseId: string;
  private readonly clock: Clock;
  private nextCheckAt = -Infinity;
  private nextAcquireAt = -Infinity;

  constructor(
    { settings, system, storage }: HubAccess,
    private readonly terms: AppLeaseSettings,
  ) {
    this.container = storage.container(hubNames(settings).appLeaseContainer);
    this.infoName = `${settings.hubName.toLowerCase()}-appleaseinfo`;
    this.leaseId = asLeaseId(fnv1a(terms.appName).toString(16).padStart(8, "0"));
    this.clock = system.clock;
  }

  get dueInMs(): number {
    return this.nextCheckAt - this.clock.elapsed();
  }

  /** Renews the lease, or tries for it, if that is due. */
  async maintain(): Promise<void> {
    if (this.dueInMs > 0) return;
    const startedAt = this.clock.elapsed();
    this.nextCheckAt = startedAt + RETRY_MS;
    const mayAcquire = this.isHeld || startedAt >= this.nextAcquireAt;
    // Between attempts to acquire, a renewal succeeds only if the lease has been handed to this app.
    const isHeld = await wins(mayAcquire ? this.acquire() : this.renew());
    if (isHeld && !this.isHeld) await this.recordOwner();
    this.isHeld = isHeld;
    if (mayAcquire) this.nextAcquireAt = startedAt + this.terms.acquireIntervalMs;
    this.nextCheckAt = Math.min(
      startedAt + this.terms.renewIntervalMs,
      isHeld ? Infinity : this.nextAcquireAt,
    );
  }

  renew(): Promise<void> {
    return this.container.lease().renew(this.leaseId);
  }

  /** The app that last took the lease, unless it is this one. */
  async otherOwner(): Promise<{ appName: string | undefined } | undefined> {
    const info = await tolerating(getJson<AppLeaseInfo>(this.container, this.infoName), "notFound");
    const { OwnerId = this.leaseId, AppName } = info?.content ?? {};
    return OwnerId === this.leaseId ? undefined : { appName: AppName || undefined };
  }

  /** Takes the lease from whichever app holds it. */
  async seize(): Promise<void> {
    if (!(await wins(this.acquire()))) {
      const ownerId = (await getJson<AppLeaseInfo>(this.container, this.infoName))?.content.OwnerId;
      if (!ownerId)
        throw new StorageError("conflict", "Another app is taking the app lease just now. Try again.");
      await this.container.lease().change(ownerId, this.leaseId);
      await this.renew();
    }
    // After a crash here, the first worker of this app to find the lease its own writes the record.
    await this.recordOwner();
  }

  private acquire(): Promise<void> {
    const seconds = blobLeaseSeconds(this.terms.leaseIntervalMs);
    return creatingIfMissing(this.container, () => this.container.lease().acquire(this.leaseId, seconds));
  }

  /** The service never reveals a lease's id, and another app needs it to take over. */
  private recordOwner(): Promise<void> {
    const info: AppLeaseInfo = {
      OwnerId: this.leaseId,
      DesiredSwapId: null,
      Engine: ENGINE,
      AppName: this.terms.appName,
    };
    return putJson(this.container, this.infoName, info);
  }
}

/**
 * Makes this app the one that processes the hub. The workers of both apps notice within the app lease's
 * `renewInterval`. Does nothing when `useAppLease` is off.
 */
export async function makePrimary(hub: HubAccess): Promise<void> {
  const terms = hub.settings.appLease;
  if (terms) await new AppLease(hub, terms).seize();
}
