import type { Table } from "../storage/port";
import type { Hub } from "../store/hub";
import type { Stamps } from "./stamps";
import type { Tags } from "./tags";

/** What the parts of a takeover share. */
export interface TakeoverContext {
  readonly hub: Hub;
  readonly stamps: Stamps;
  readonly tags: Tags;
  readonly historyTable: Table;
}
