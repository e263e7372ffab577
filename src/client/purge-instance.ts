import { RequestError } from "../api/request-error";
import { isSameCall } from "../model/claims";
import { type InstanceRecord, isFinal } from "../model/instance-record";
import { unlessDamaged } from "../store/damage";
import type { Hub } from "../store/hub";
import type { Endings } from "./endings";
import type { HistorySlice, OnRun } from "./hub-requests";
import { purgeFinished } from "./purge";
import { ofRun, unsettled } from "./refusals";

/** How long a purge waits for a worker to terminate the instance. */
const TERMINATE_WAIT_MS = 60_000;

type Options = OnRun & { recursive?: boolean };

interface Client {
  terminate(instanceId: string, reason: string, options: Options): Promise<void>;
  purge(instanceId: string, options: Options): Promise<number>;
  history(instanceId: string): Promise<HistorySlice | undefined>;
}

/** Purges one orchestration, finished or not. */
export class InstancePurge {
  constructor(
    private readonly hub: Hub,
    private readonly client: Client,
    private readonly endings: Endings,
  ) {}

  /** Gives the number of instances deleted. */
  async run(instanceId: string, { recursive = false, runId }: Options): Promise<number> {
    const first = ofRun(await this.hub.instances.get(instanceId), runId);
    let deleted = 0;
    for (
      let record = first;
      record && record.runId === first?.runId;
      record = await this.hub.instances.get(instanceId)
    ) {
      if (!isFinal(record.status)) {
        await this.terminateAndWait(record, recursive);
        continue;
      }
      // Children go first, since only the parent's history names them.
      if (recursive) deleted += await this.purgeChildren(instanceId);
      if (await purgeFinished(this.hub, record)) return deleted + 1;
    }
    return deleted;
  }

  private async terminateAndWait({ instanceId, runId }: InstanceRecord, recursive: boolean): Promise<void> {
    try {
      await this.client.terminate(instanceId, "Purged", { recursive, runId });
      const { status } = await this.endings.wait(instanceId, { timeoutMs: TERMINATE_WAIT_MS, runId });
      if (isFinal(status)) return;
    } catch (error) {
      if (error instanceof RequestError) return;
      throw error;
    }
    throw unsettled(`No worker has terminated '${instanceId}' yet. Purge it again once one has.`);
  }

  private async purgeChildren(instanceId: string): Promise<number> {
    const { executionId = "", events = [] } = (await unlessDamaged(this.client.history(instanceId))) ?? {};
    let deleted = 0;
    for (const event of events) {
      if (event.type !== "SubOrchestrationInstanceCreated") continue;
      const child = await this.hub.instances.get(event.instanceId);
      // The id may since have gone to a stranger.
      if (!isSameCall(child?.parent, { executionId, taskId: event.id })) continue;
      deleted += await this.client.purge(event.instanceId, { recursive: true, runId: child?.runId });
    }
    return deleted;
  }
}
