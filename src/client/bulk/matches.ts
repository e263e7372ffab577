import type { BulkAction, SelectedInstance } from "../../api/bulk";
import type { InstanceFilter } from "../../model/instance-filter";
import type { Clock } from "../../system/clock";
import type { HubListing } from "../hub-listing";
import { badContinuation } from "../statuses";
import { narrowedFor } from "./targets";

// A listing may go from the newest run to the oldest, and `continueAsNew` makes a run the newest. One that has yet to
// be reached can so jump to the part that has been passed. So a pass of several pages over unfinished runs is
// followed by another, over those that have become new since it began, until one finds nothing to do.

export const BATCH_SIZE = 100;

export interface Batch {
  readonly runs: readonly SelectedInstance[];
  /** Its runs may have been in an earlier batch. */
  readonly isLaterPass?: boolean;
  /** Gives the continuation, unless this was the last. */
  readonly next?: (hasActed: boolean) => string | undefined;
}

interface Pass {
  /** When the pass before began. 0 in the first. */
  readonly since: number;
  readonly beganAt: number;
  readonly hasActed: boolean;
  /** The listing's continuation. */
  readonly page?: string;
}

/** The next runs that match `filter` and to which `action` applies. */
export async function nextMatches(
  { listing, clock }: { listing: HubListing; clock: Clock },
  action: BulkAction,
  filter: InstanceFilter,
  continuation: string | undefined,
): Promise<Batch> {
  const narrowed = narrowedFor(action, filter);
  if (!narrowed) return { runs: [] };
  const passSince = (since: number): Pass => ({ since, beganAt: Math.floor(clock.now()), hasActed: false });
  const pass = continuation === undefined ? passSince(0) : readPass(continuation);
  const isLaterPass = pass.since > 0;
  const page = await listing.query({
    ...narrowed,
    ...(isLaterPass && { createdFrom: Math.max(pass.since + 1, filter.createdFrom ?? 0) }),
    order: "any",
    withHalfPurged: action === "purge",
    input: false,
    output: false,
    pageSize: BATCH_SIZE,
    continuation: pass.page,
  });

  function next(hasActedNow: boolean): string | undefined {
    const hasActed = pass.hasActed || hasActedNow;
    if (page.continuation !== undefined) return passText({ ...pass, hasActed, page: page.continuation });
    const mayHaveMissed = (action === "cancel" || action === "terminate") && pass.page !== undefined;
    return mayHaveMissed && (hasActed || !isLaterPass) ? passText(passSince(pass.beganAt)) : undefined;
  }
  return { runs: page.items, isLaterPass, next };
}

function passText({ since, beganAt, hasActed, page = "" }: Pass): string {
  return `${since} ${beganAt} ${Number(hasActed)} ${page}`;
}

function readPass(text: string): Pass {
  const [, since, beganAt, hasActed, page] = /^(\d{1,15}) (\d{1,15}) ([01]) (.*)$/s.exec(text) ?? [];
  if (page === undefined) throw badContinuation();
  return {
    since: Number(since),
    beganAt: Number(beganAt),
    hasActed: hasActed === "1",
    page: page || undefined,
  };
}
