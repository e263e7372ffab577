import { createHash } from "node:crypto";
import { claimTime, isClaimedAfterFormat1 } from "../model/claims";
import type { InstanceRecord } from "../model/instance-record";
import { creatingIfMissing, tolerating } from "../storage/errors";
import type { Hub } from "../store/hub";
import { blobFolder } from "../store/large-values";
import { errorText } from "../system/logger";
import type { LinkedRun } from "./hub-requests";

/** Stands for the run that is the first to take a free id. */
const FIRST_RUN = "first";

/** What a link says of its run. The run's id stays secret, since GUIDs and idempotency keys derive from it. */
export function runDigest(runId: string): string {
  return createHash("sha256").update(runId).digest("hex").slice(0, 24);
}

/**
 * Tells which run a link is for. A client that does not know the run signs the time instead, and the link is for
 * the run that had the id by then. Where times cannot show that (the link came before the start, the clocks differ,
 * or the run's id holds no time), the client leaves a note among the instance's blobs, which a purge deletes.
 */
export class LinkRuns {
  private readonly noting = new Map<string, Promise<void>>();

  constructor(private readonly hub: Hub) {}

  /** A crash before this ends leaves a link that, at worst, opens nothing. */
  note(instanceId: string, issuedAt: number): Promise<void> {
    const noting = this.noted(instanceId)
      .then(() => this.noteIfNeeded(instanceId, issuedAt))
      .catch((error: unknown) => {
        const fields = { instanceId, error: errorText(error) };
        this.hub.system.logger.warn("Could not record which run a link is for", fields);
      })
      .finally(() => this.noting.get(instanceId) === noting && this.noting.delete(instanceId));
    this.noting.set(instanceId, noting);
    return noting;
  }

  /** Whoever is about to change which run has the id waits for this. */
  async noted(instanceId: string): Promise<void> {
    await this.noting.get(instanceId);
  }

  async opens(
    link: LinkedRun,
    { instanceId, runId, generation, createdAt }: InstanceRecord,
  ): Promise<boolean> {
    if (link.by === "digest") return link.digest === runDigest(runId);
    if (link.by === "idAlone") return !isClaimedAfterFormat1(runId);
    if ((claimTime(runId) ?? createdAt) < link.issuedAt) return true;
    await this.noted(instanceId);
    for (const run of generation === 0 ? [runDigest(runId), FIRST_RUN] : [runDigest(runId)]) {
      if ((await this.earliestLink(instanceId, run)) <= link.issuedAt) return true;
    }
    return false;
  }

  private async noteIfNeeded(instanceId: string, issuedAt: number): Promise<void> {
    const record = await this.hub.instances.get(instanceId);
    // `createdAt` will not do here: it moves at `continueAsNew`.
    if (record && (claimTime(record.runId) ?? Infinity) < issuedAt) return;
    const run = record ? runDigest(record.runId) : FIRST_RUN;
    if ((await this.earliestLink(instanceId, run)) <= issuedAt) return;
    const { container } = this.hub.largeValues;
    const content = Buffer.from(String(issuedAt));
    await creatingIfMissing(container, () => container.put(noteName(instanceId, run), content));
  }

  private async earliestLink(instanceId: string, run: string): Promise<number> {
    const blob = await tolerating(this.hub.largeValues.container.get(noteName(instanceId, run)), "notFound");
    return blob ? Number(Buffer.from(blob.content).toString()) : Infinity;
  }
}

function noteName(instanceId: string, run: string): string {
  return `${blobFolder(instanceId)}link-${run}`;
}
