import { entityAddress } from "../../model/entity-protocol";
import { readEntitySummary } from "../../model/entity-state";
import { type EntityJob, isSignal } from "../../model/job-queue";
import type { Ledger, Run } from "../../model/ledger";
import type { WorkerContext } from "../context";
import type { Obstacle } from "../obstacles";
import { nudge } from "../sessions/nudges";

// A worker that lacks an entity's code still stores its operations, in order, for one that has it.

export interface MissingCode {
  readonly obstacle: Obstacle;
  /** Whether the job must wait for another worker. */
  readonly keeps: (job: EntityJob) => boolean;
}

/** If no worker has ever had the entity, a caller is told so at once. A signal has nobody to tell, and is kept. */
export async function missingCode(
  { program, obstacles }: WorkerContext,
  run: Run,
): Promise<MissingCode | undefined> {
  const { name } = entityAddress(run.name);
  if (program.entity(name)) return undefined;
  const need = { kind: "entity", name, hasRun: readEntitySummary(run.customStatus).entityExists } as const;
  const obstacle = await obstacles.find(need);
  return obstacle ? { obstacle, keeps: () => true } : { obstacle: obstacles.lackOf(need), keeps: isSignal };
}

/** Shows the wait, offers the partition, and sees to it that a nudge brings the kept jobs up again. */
export function putOff(context: WorkerContext, { outbox }: Ledger, run: Run, obstacle: Obstacle): void {
  const { hub, waits } = context;
  const instanceId = run.name;
  run.waitingFor = [obstacle.hold];
  context.offerPartition(instanceId, obstacle);
  const now = hub.system.clock.now();
  const { tries = 0, until = now } = run.putOff ?? {};
  const dueAt = now + waits.putOff(instanceId, obstacle, tries) * 1000;
  if (now < until && until <= dueAt) return;
  run.putOff = { tries: tries + 1, until: dueAt };
  outbox.push(nudge(instanceId, hub.system, { dueAt }));
}
