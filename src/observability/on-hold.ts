import { HubListing } from "../client/hub-listing";
import type { RunsOnHold } from "../model/health";
import { isHold } from "../model/holds";
import { tolerating } from "../storage/errors";
import type { Hub } from "../store/hub";

const SAMPLE_SIZE = 50;
const MOST_REASONS = 5;

/** One page of the count and one of the runs, however many there are. */
export async function readOnHold(hub: Hub): Promise<RunsOnHold> {
  const listing = new HubListing(hub);
  // A missing table is among the problems already.
  const { count = 0, continuation } = (await tolerating(listing.count({ onHold: true }), "notFound")) ?? {};
  const isAtLeast = continuation !== undefined;
  if (count === 0) return { count, isAtLeast, reasons: [] };

  const sample = await listing.query({
    onHold: true,
    order: "any",
    input: false,
    output: false,
    pageSize: SAMPLE_SIZE,
  });
  const byReason = new Map<string, string[]>();
  for (const { instanceId, waitingFor } of sample.items) {
    const hold = waitingFor.find(isHold);
    if (hold !== undefined) byReason.set(hold, [...(byReason.get(hold) ?? []), instanceId]);
  }
  const commonest = [...byReason].toSorted(([, a], [, b]) => b.length - a.length).slice(0, MOST_REASONS);
  return {
    count,
    isAtLeast,
    reasons: commonest.map(([waitingFor, [instanceId = ""]]) => ({ waitingFor, instanceId })),
  };
}
