import type { ProgressEntry, WatchOptions } from "../api/progress";
import { RequestError } from "../api/request-error";
import { checkOptions, idText } from "./client-arguments";
import type { AskHub } from "./hub-client";
import type { KnownRuns } from "./known-runs";

/** `client.watch`. */
export async function* watch<Value>(
  ask: AskHub,
  runs: KnownRuns,
  instanceId: string,
  options?: WatchOptions,
): AsyncIterableIterator<ProgressEntry<Value>> {
  const id = idText(instanceId, "instanceId");
  checkOptions(options, ["from", "signal"]);
  const from = options?.from ?? undefined;
  const signal = options?.signal ?? undefined;
  if (from !== undefined && !(Number.isSafeInteger(from) && from >= 0))
    throw new RequestError("invalid", "from must be a position: a whole number, 0 or more.");
  signal?.throwIfAborted();

  // Its refusals keep their own words, since no app matches on those of `durable-functions` here.
  const streams = await ask(async (hub) => hub.streams);
  const reader = await streams.open(id, { from, runId: runs.awaited(id) });
  try {
    for (;;) {
      const { entries, end } = await reader.next(Infinity, signal);
      if (end) return runs.ended(id, reader.runId);
      signal?.throwIfAborted();
      for (const { position, json, time, activity } of entries) {
        const marks = activity && { activity: { ...activity } };
        yield { position, value: JSON.parse(json) as Value, time: new Date(time), ...marks };
        signal?.throwIfAborted();
      }
    }
  } finally {
    reader.close();
  }
}
