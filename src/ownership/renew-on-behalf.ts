import { tolerating } from "../storage/errors";
import { AppLease } from "./app-lease";
import { openLeaseStore } from "./create-ownership";
import type { HubAccess } from "./hub-access";
import { Roster } from "./roster";

/** Renews, once, whatever storage says the worker holds. It shares no state with the worker, so any thread can. */
export async function renewOnBehalf(hub: HubAccess, workerId: string): Promise<void> {
  const { appLease, defaultVersion } = hub.settings;
  const roster = new Roster(hub);
  const deployment = (await roster.read()).find(({ id }) => id === workerId)?.deployment;
  const holder = { id: workerId, version: defaultVersion, deployment };
  const store = openLeaseStore(hub, holder);
  await store.renew((await store.read()).filter((lease) => lease.owner === workerId));
  // Not watching, so that nobody hands it a partition which it cannot claim.
  await roster.sign(holder, { revision: 0, isWatching: false, isLeaving: false, activities: 0 });
  if (appLease) await tolerating(new AppLease(hub, appLease).renew(), "conflict");
}
