import { type InstanceRecord, isClaim, isOverForGood } from "../../model/instance-record";
import type { Message, NurseryAnchor } from "../../model/messages";
import { nudge } from "../../step/outbound";
import { lastCommit } from "../../step/step";
import { isFault } from "../../storage/errors";
import { ClaimedInstance } from "../../store/claimed-instance";
import { unlessDamaged } from "../../store/damage";
import { emptyHead } from "../../store/history-store";
import type { Hub } from "../../store/hub";
import { readUnlessLate } from "../../store/late-claims";
import type { NurseryEntry } from "../../store/nursery-rows";
import { sendStart } from "../../store/starter";
import type { StoredInstance } from "../../store/stored-instance";
import { sleep } from "../../system/clock";
import { pLimit } from "../../system/concurrency";

// What any worker does about the runs of a nursery that it does not write. The rules are in docs/architecture.md.

/** N2. A claim that is made beside its first commit counts only if it lands this soon after. */
export const CLAIM_MARGIN_MS = 2000;
/** No run stays young this long, unless its worker has died. */
const PATIENCE_MS = 30_000;
const PARALLEL_RUNS = 16;
const ATTEMPTS = 3;

/** N4. For an anchor that has come back. A crash at any point brings it back again. */
export async function recoverNursery(hub: Hub, { id, claims = [] }: NurseryAnchor): Promise<void> {
  const entries = await hub.nurseries.close(id);
  const limit = pLimit(PARALLEL_RUNS);
  const areClaimed = await limit.map(entries, (entry) => recoverRun(hub, entry));
  const unclaimed = entries.filter(({ young }, index) => young && !areClaimed[index]);
  if (unclaimed.length > 0) await sleep(hub.system.clock, 2 * CLAIM_MARGIN_MS);
  await limit.map(unclaimed, (entry) => recoverRun(hub, entry));

  const unlisted = claims.filter(({ runId }) => !entries.some((entry) => entry.runId === runId));
  await limit.map(unlisted, (claim) => sendStart(hub, claim));
  await hub.nurseries.delete(id);
}

/** Sees to it that the run has a history, and has its tasks dispatched again. Gives false if its id has no row. */
export async function recoverRun(hub: Hub, entry: NurseryEntry): Promise<boolean> {
  const { instanceId, runId } = entry;
  const record = await readUnlessLate(hub, instanceId);
  if (record?.runId !== runId) return record !== undefined;
  if (isOverForGood(record.status)) {
    // I1. Its seat was kept for this.
    await hub.index.store(record, "now");
    return true;
  }
  // First, since another recovery may have deleted the nursery, and a crash after the promotion would then leave
  // nothing. If it comes before the promotion, its start has the receiver do that.
  await hub.queues.sendTo(instanceId, [recoveryOf(hub, entry), { kind: "start", runId, rewinds: 0 }]);
  for (let attempt = 1; isClaim(record) && attempt <= ATTEMPTS; attempt++) {
    try {
      // The nudge's step will say what is damaged.
      await unlessDamaged(promote(hub, entry));
      break;
    } catch (error) {
      if (!isFault(error, "conflict") || attempt === ATTEMPTS) throw error;
    }
  }
  return true;
}

/** A4, for a chain whose anchor is a seat. */
export function recoveryOf({ system }: Hub, { instanceId, runId }: NurseryEntry): Message {
  return nudge(instanceId, system, { recovers: runId }).message;
}

/**
 * N3. Whether the instance's messages must wait, since a nursery may hold commits that the History table lacks.
 * If not, `instance` has all that was ever committed.
 */
export async function waitsForNursery(hub: Hub, instance: StoredInstance): Promise<boolean> {
  for (let claim = claimInNursery(instance); claim;) {
    const { nursery, runId, createdAt } = claim;
    const isOfRun = (entry: NurseryEntry): boolean => entry.runId === runId;
    const live = (await hub.nurseries.entriesIfOpen(nursery))?.find(isOfRun);
    if (live?.young && hub.system.clock.now() - createdAt < PATIENCE_MS) return true;
    // Closing also keeps out a run that has yet to take its seat, so that a terminate is not overtaken.
    const entry = live && !live.young ? undefined : (await hub.nurseries.close(nursery)).find(isOfRun);
    if (entry) await recoverRun(hub, entry);
    // The run may have been promoted since it was read.
    await instance.read();
    claim = instance.record?.runId === runId ? undefined : claimInNursery(instance);
  }
  return false;
}

function claimInNursery({ record, run }: StoredInstance): (InstanceRecord & { nursery: string }) | undefined {
  if (run || record?.nursery === undefined || !isClaim(record)) return undefined;
  return { ...record, nursery: record.nursery };
}

/** An existing history wins: it can only have come from this entry, or from its worker's later step. */
async function promote(hub: Hub, { instanceId, runId, young }: NurseryEntry): Promise<void> {
  const instance = new ClaimedInstance(hub, emptyHead(instanceId));
  await instance.read();
  if (!young || claimInNursery(instance)?.runId !== runId) return;
  const ledger = { ...young.ledger, commit: lastCommit(instance) + 1 };
  // A crash before or after this leaves the run to the nudge.
  await instance.commit({ ledger, events: young.events, restart: true });
  await instance.confirmFirstCommit();
}
