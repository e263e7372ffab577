import type { Settings } from "../config/settings";
import type { Storage } from "../storage/port";
import type { System } from "../system/system";

/** What it takes to reach a hub's leases. A `Hub` will do, and so will one that has not been opened. */
export interface HubAccess {
  readonly settings: Settings;
  readonly system: System;
  readonly storage: Storage;
}
