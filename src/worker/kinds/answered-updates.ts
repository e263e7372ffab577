import type { OrchestrationRun } from "../../model/orchestration-run";
import { updateKey } from "../../model/updates";
import type { Inbound, Instance } from "../../step/step";
import type { Hub } from "../../store/hub";
import { pLimit } from "../../system/concurrency";

const PARALLEL_READS = 16;

/** The keys of the replies that a step's updates have had already. A later commit's would only refuse this one. */
export async function answeredUpdates(
  { history }: Hub,
  { instanceId, ledger, hasHistory }: Instance<OrchestrationRun>,
  inbound: readonly Inbound[],
): Promise<Set<string> | undefined> {
  const messages = [
    ...inbound.flatMap((each) => each.messages),
    ...ledger.order.early.map((each) => each.message),
  ];
  const keys = messages.flatMap((each) =>
    each.kind === "update" ? updateKey(each.runId, each.updateId) : [],
  );
  if (keys.length === 0 || !hasHistory) return undefined;
  const answered = new Set(ledger.run?.replies?.map(({ key }) => key));
  await pLimit(PARALLEL_READS).map(new Set(keys), async (key) => {
    if (!answered.has(key) && (await history.sideRows.get(instanceId, key)) !== undefined) answered.add(key);
  });
  return answered;
}
