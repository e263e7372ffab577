import type { BacklogReading } from "../../model/job-backlog";
import { entityAddress } from "../../model/entity-protocol";
import { readEntitySummary } from "../../model/entity-state";
import type { EntityRun } from "../../model/run";
import { describeFailure } from "../../replay/failures";
import type { Operate } from "../../step/entity/batch";
import {
  decideEntity,
  type EntityFacts,
  type EntityMemory,
  hasRunnableJobs,
  nextAttempt,
} from "../../step/entity/decide";
import { unknownFunction } from "../../step/failures";
import { type Inbound, type Instance, stepFrom } from "../../step/step";
import { JobBacklogReader } from "../../store/job-backlog-reader";
import { emptyHead } from "../../store/history-store";
import type { Hub } from "../../store/hub";
import { StoredInstance } from "../../store/stored-instance";
import { pLimit } from "../../system/concurrency";
import { DURABLE_LOG } from "../../system/logger";
import { within } from "../deadline";
import type { Obstacles } from "../obstacles";
import type { Program } from "../program";
import type { Waits } from "../waits";
import type { Kind } from "./kind";

const NOTHING_READ: BacklogReading = { pages: new Map() };

export function entityKind(
  hub: Hub,
  program: Program,
  obstacles: Obstacles,
  waits: Waits,
): Kind<StoredInstance<EntityRun>, EntityMemory, EntityFacts> {
  const { settings, system } = hub;

  async function whereCodeIs({ instanceId, run }: Instance): Promise<EntityFacts["code"]> {
    const { name } = entityAddress(instanceId);
    if (program.entity(name)) return { is: "here" };
    const need = { kind: "entity", name, hasRun: readEntitySummary(run?.customStatus).entityExists } as const;
    const obstacle = await obstacles.find(need);
    return obstacle ? { is: "elsewhere", obstacle } : { is: "nowhere", obstacle: obstacles.lackOf(need) };
  }

  async function readBacklog(
    instance: StoredInstance<EntityRun>,
    inbound: readonly Inbound[],
    code: EntityFacts["code"],
  ): Promise<BacklogReading> {
    const { run } = instance;
    if (!run?.backlog || code.is === "elsewhere") return NOTHING_READ;
    const reader = new JobBacklogReader(hub, instance, run.backlog);
    const skipsSignals = code.is === "nowhere";
    if (run.lockedBy) await reader.readForHolder({ lockedBy: run.lockedBy, skipsSignals });
    if (mayBecomeFree(run, inbound)) await reader.readFront(skipsSignals);
    await reader.readOutdated();
    return reader;
  }

  const operate: Operate = async (instanceId, df, isSignal, poison) => {
    const code = program.entity(df.entityName);
    const operation = df.operationName ?? "";
    let failure = poison ?? (code ? undefined : unknownFunction(df.entityName, "entity"));
    try {
      if (code && !failure)
        await within(system.clock, settings.functionTimeoutMs, "The entity operation", code(df));
    } catch (error) {
      failure = describeFailure(error);
    }
    // Nobody waits for a signal, and the status shows only the last failure.
    if (failure && isSignal) {
      const fields = { instanceId, operation, error: failure.errorMessage };
      system.logger.error("A signalled entity operation failed", fields, DURABLE_LOG);
    }
    return failure;
  };

  return {
    slots: pLimit(settings.maxConcurrentEntityFunctions),
    // A caller that has its response must be able to read the effect.
    publishesBeforeSending: true,
    open: (instanceId) => new StoredInstance(hub, emptyHead(instanceId)),
    expects: ({ hasHistory }) => hasHistory,
    hasWork: hasRunnableJobs,
    decide: decideEntity,

    async load(instance, inbound) {
      const code = await whereCodeIs(instance);
      return {
        code,
        backlogReading: await readBacklog(instance, inbound, code),
        pauseSeconds: (obstacle, tries) => waits.pauseSeconds(obstacle, tries),
        operate,
      };
    },

    attempt: (loaded, isSuspect) =>
      isSuspect || loaded.instance.run?.singleBatchesLeft ? nextAttempt(stepFrom(loaded)) : undefined,
  };
}

/** A wrong guess costs only a read or a further step. */
function mayBecomeFree({ lockedBy, queue = [] }: EntityRun, inbound: readonly Inbound[]): boolean {
  if (!lockedBy || queue.some((job) => "releases" in job)) return true;
  return inbound.some(({ messages }) =>
    messages.some((message) => message.kind === "release" && message.lockId === lockedBy.id),
  );
}
