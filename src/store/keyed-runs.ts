import { claimTime, keyMarkOf } from "../model/claims";
import type { InstanceRecord } from "../model/instance-record";
import type { Hub } from "./hub";
import { NOTE_LIFE_MS } from "./notes";

// While the run of a start with an idempotency key has its row, that tells a repeat. Afterwards a note does.

/** For a purge, or a start that reuses the id, before it takes the row. A crash after this leaves both. */
export async function rememberKeyedRun(
  { notes, system }: Hub,
  { instanceId, runId }: InstanceRecord,
): Promise<void> {
  const keyMark = keyMarkOf(runId);
  if (keyMark && system.clock.now() - (claimTime(runId) ?? 0) < NOTE_LIFE_MS)
    await notes.insert("keyedRun", `${instanceId}/${keyMark}`, { runId });
}

/** The id of the run that the key has had. Ask after reading the row, which outlasts the note's write. */
export async function rememberedRun(
  { notes }: Hub,
  instanceId: string,
  keyMark: string,
): Promise<string | undefined> {
  return (await notes.get("keyedRun", `${instanceId}/${keyMark}`))?.runId;
}

/** Whether the claim is that of a try which was so slow that another try's run has come and gone. */
export async function isSecondRunOfKey(hub: Hub, { instanceId, runId }: InstanceRecord): Promise<boolean> {
  const keyMark = keyMarkOf(runId);
  return keyMark !== undefined && ((await rememberedRun(hub, instanceId, keyMark)) ?? runId) !== runId;
}
