import { invariant } from "../api/invariant";
import { type IdRanges, someId, toRanges } from "../model/id-ranges";
import type { Ledger } from "../model/ledger";
import type { Outbound } from "../model/messages";
import { nudge } from "./outbound";
import type { Change, Decision, Disposition, Inbound, Step } from "./step";

// All that the anchor rules do to the ledger. docs/architecture.md says what goes wrong without each.

/** A1. Any other message may already have been deleted, as a duplicate, by a worker that received it after us. */
export function chooseAnchor(dispositions: ReadonlyMap<string, Disposition>): string {
  const [anchorId] = [...dispositions].find(([, disposition]) => disposition === "recorded") ?? [];
  invariant(anchorId !== undefined, "a chain begins with a newly recorded message");
  return anchorId;
}

/**
 * A1. Each commit carries every anchor on. Its own chain takes on the outbox and the Instances row, so another
 * chain's anchor matters only while one of its tasks may be open.
 */
export function anchorsAfter(
  { instance, chain }: Step,
  change: Change,
  ownId: string,
  isClosed: Decision["isClosed"],
): Ledger["anchors"] {
  const { anchors } = instance.ledger;
  const { tasks = [], recoveredAnchors = [], earlierTasks } = change;
  const isOwnIntact = Object.hasOwn(anchors, ownId) && !recoveredAnchors.includes(ownId);
  invariant(!chain || isOwnIntact, "a live chain's anchor is in the ledger, and has not been recovered");
  const mayBeOpen = (taskId: number): boolean => !earlierTasks && !isClosed?.(taskId);
  const carriedOn = Object.entries(anchors).filter(
    ([id, taskIds]) => id !== ownId && !recoveredAnchors.includes(id) && someId(taskIds, mayBeOpen),
  );
  const own = new Set(chain?.taskIds.filter(mayBeOpen));
  for (const { id } of tasks) own.add(id);
  return Object.fromEntries([...carriedOn, [ownId, toRanges(own)]]);
}

/** For a chain that owes nothing more. */
export function withoutAnchor(ledger: Ledger, anchorId: string): Ledger {
  const { [anchorId]: _released, ...anchors } = ledger.anchors;
  return { ...ledger, anchors };
}

/** A4. An anchor that has come back cannot anchor anything new, as its last holder may yet delete it. */
export function isReturnedAnchor({ anchors }: Ledger, { delivery }: Inbound): boolean {
  return Object.hasOwn(anchors, delivery.id);
}

/** A4. The commit of each nudge will both end the old chain and take over what that chain owed. */
export function exchangeAnchors({ instance, returnedAnchors, system }: Step): Outbound[] {
  return returnedAnchors.map(({ delivery }) => nudge(instance.instanceId, system, { recovers: delivery.id }));
}

/** A4. The chain that a nudge recovers must end before the nudge is recorded, even if it is this worker's own. */
export function endsChain({ messages }: Inbound, anchorId: string): boolean {
  return messages.some((message) => message.kind === "nudge" && message.recovers === anchorId);
}

/** A4. The tasks that went down with these anchors' workers. */
export function tasksUnder({ anchors }: Ledger, anchorIds: readonly string[]): IdRanges {
  return anchorIds.flatMap((id) => anchors[id] ?? []);
}
