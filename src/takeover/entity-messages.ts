import type { Message } from "../model/messages";
import type { InheritedLock } from "./entity-ledger";
import {
  EventType,
  readRelease,
  readRequest,
  parseTime,
  type SortedRequest,
  toEntityRequest,
} from "./microsoft-formats";
import { type Found, nudgeOnce, type Translation } from "./translation";

export async function forEntity(found: Found): Promise<Translation> {
  const { event, stamps, stamp } = found;
  if (event.EventType !== EventType.EventRaised) return undefined;
  // The message may be a duplicate, whose first delivery got as far as the history but not the Instances row.
  const messages: Message[] = [nudgeOnce("entity")];
  if (event.Name === "continue") return { messages: [{ kind: "nudge", stamp }] };
  if (event.Name === "release") {
    const release = readRelease(event.Input);
    return (
      release && {
        messages: [...messages, { kind: "release", stamp, lockId: await releasedLock(found, release) }],
      }
    );
  }
  const request = /^op(@|$)/.test(event.Name ?? "") ? readRequest(event.Input) : undefined;
  if (!request) return undefined;
  if (await isCommitted(found, request)) {
    messages.push({
      kind: "request",
      stamp: stamps.sorted(request) ?? stamp,
      request: toEntityRequest(request),
    });
  }
  return { messages, dueAt: request.due ? parseTime(request.due) : undefined };
}

/** False if the sender's episode was lost, and so will send the request again. */
async function isCommitted(
  { commitsOf }: Found,
  { id, parent, parentExecution }: SortedRequest,
): Promise<boolean> {
  if (parent === undefined || parentExecution === undefined) return true;
  const sender = await commitsOf(parent);
  // The episode before a `continueAsNew` is never stored, so another execution's request must be believed.
  return sender.executionId !== parentExecution || sender.requests.has(id);
}

async function releasedLock({ hub, to }: Found, release: { parent: string; id: string }): Promise<string> {
  const { run } = (await hub.history.readHead(to)).ledger;
  const lock: InheritedLock | undefined = run?.kind === "entity" ? run.lockedBy : undefined;
  return lock?.mayBeEarlier && lock.instanceId === release.parent ? lock.id : release.id;
}
