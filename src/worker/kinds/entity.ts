import { entityAddress } from "../../model/entity-protocol";
import { readEntitySummary } from "../../model/entity-state";
import type { Failure } from "../../model/history";
import type { EntityRun } from "../../model/run";
import { describeFailure } from "../../replay/failures";
import {
  decideEntity,
  type EntityFacts,
  type EntityMemory,
  hasRunnableJobs,
  nextAttempt,
} from "../../step/entity/decide";
import type { EntityOperation } from "../../step/entity/operation";
import { unknownFunction } from "../../step/failures";
import { type Instance, stepFrom } from "../../step/step";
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

  async function failureOf(df: EntityOperation): Promise<Failure | undefined> {
    const code = program.entity(df.entityName);
    if (!code) return unknownFunction(df.entityName, "entity");
    try {
      await within(system.clock, settings.functionTimeoutMs, "The entity operation", code(df));
      return undefined;
    } catch (error) {
      return describeFailure(error);
    }
  }

  return {
    slots: pLimit(settings.maxConcurrentEntityFunctions),
    // A caller that has its response must be able to read the effect.
    publishesBeforeSending: true,
    open: (instanceId) => new StoredInstance(hub, emptyHead(instanceId)),
    expects: ({ hasHistory }) => hasHistory,
    hasWork: hasRunnableJobs,
    decide: decideEntity,

    load: async (instance) => ({
      code: await whereCodeIs(instance),
      pauseSeconds: (obstacle, tries) => waits.pauseSeconds(obstacle, tries),
      async operate(df, isSignal, poison) {
        const fields = { instanceId: instance.instanceId, operation: df.operationName ?? "" };
        const failure = poison ?? (await failureOf(df));
        // Nobody waits for a signal, so the log is the only place where its failure shows.
        if (failure && isSignal)
          system.logger.error(
            "A signalled entity operation failed",
            { ...fields, error: failure.errorMessage },
            DURABLE_LOG,
          );
        return failure;
      },
    }),

    attempt: (loaded, isSuspect) =>
      isSuspect || loaded.instance.run?.singleBatchesLeft ? nextAttempt(stepFrom(loaded)) : undefined,
  };
}
