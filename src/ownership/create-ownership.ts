import type { HubAccess } from "../store/hub";
import { Balancer } from "./balancer";
import { BlobLeases } from "./blob-leases";
import type { Holder, LeaseStore } from "./lease-store";
import type { LeaseGuard } from "./ownership";
import { TableLeases } from "./table-leases";

/** The ownership of one worker. It is started once and stopped once. */
export function createOwnership(hub: HubAccess, guard?: LeaseGuard, deployment?: string): Balancer {
  const holder = { id: hub.system.random.id(), version: hub.settings.defaultVersion, deployment };
  return new Balancer(hub, holder, openLeaseStore(hub, holder), guard);
}

export function openLeaseStore(hub: HubAccess, holder: Holder): LeaseStore {
  return hub.settings.useTablePartitionManagement
    ? new TableLeases(hub, holder)
    : new BlobLeases(hub, holder);
}
