import { useRef } from "preact/hooks";
import type { InstanceJson } from "../../json/instances";
import { ApiError } from "../api/errors";
import { instancePath } from "../api/paths";
import { ifFound, read } from "../api/request";
import { type Poll, usePoll } from "../api/use-poll";
import { type Instance, isUnfinished, STATUS_QUERY } from "../instances/status";
import { readNewSteps } from "../timeline/read-history";
import { Steps } from "../timeline/steps";

export interface Snapshot {
  readonly instance: Instance;
  readonly steps: Steps;
  /** The input and output. They may be large, so they are read only for a new `edition`. */
  readonly values?: InstanceJson & { readonly edition: string };
}

export interface Missing {
  readonly halfPurgedRunId: string | undefined;
}

/** Shows each part as it comes, since a long history takes several reads. */
export function useInstance(instanceId: string): Poll<Snapshot | Missing> {
  const last = useRef<Snapshot>(null);
  const path = instancePath(instanceId);

  async function load(signal: AbortSignal, show: (soFar: Snapshot) => void): Promise<Snapshot | Missing> {
    const instance = await read<Instance>(path, { query: STATUS_QUERY, signal }).catch(asMissing);
    if (!("details" in instance)) return instance;
    const { runId, completedAt } = instance.details;
    const before = last.current?.instance.details.runId === runId ? last.current : undefined;
    let snapshot: Snapshot = { steps: new Steps(""), ...before, instance };
    // Only a first sight or a growing history is shown early. Any other would pass for proof that all reads work.
    if (!before) show((last.current = snapshot));
    let { eventCount } = snapshot.steps;
    for await (const steps of readNewSteps(instanceId, snapshot.steps, signal)) {
      last.current = snapshot = { ...snapshot, steps };
      if (steps.eventCount !== eventCount) show(snapshot);
      ({ eventCount } = steps);
    }
    const edition = [snapshot.steps.executionId, instance.runtimeStatus, completedAt].join();
    if (snapshot.values?.edition !== edition) {
      const values = await ifFound(read<InstanceJson>(path, { signal }));
      snapshot = { ...snapshot, values: values ? { ...values, edition } : undefined };
    }
    return (last.current = snapshot);
  }

  return usePoll(load, (found) => ("instance" in found && isUnfinished(found.instance) ? 1000 : 2000), []);
}

function asMissing(error: unknown): Missing {
  if (error instanceof ApiError && error.status === 404)
    return { halfPurgedRunId: error.body?.halfPurgedRunId };
  throw error;
}
