import { LRUCache } from "lru-cache";
import type { z } from "zod";
import { isOverForGood } from "../model/instance-record";
import { kindOf } from "../model/run";
import type { QueueMessage } from "../storage/port";
import type { Hub } from "../store/hub";
import { check, type Opened } from "../store/message-text";
import type { TakeoverContext } from "./context";
import { forEntity } from "./entity-messages";
import { type MicrosoftCommits, readMicrosoftCommits } from "./microsoft-commits";
import { EventType, type LostMessage, parseTime, readEnvelope } from "./microsoft-formats";
import { forOrchestration, mustWaitForParent, toWorkItem } from "./orchestration-messages";
import { loneStamp } from "./stamps";
import type { Found } from "./translation";

const MOST_REMEMBERED_ENTRIES = 200_000;
const ENTRIES_PER_INSTANCE = 50;
const PAUSE_SECONDS = 30;

/**
 * Turns Microsoft's queue messages into ours. The message stays in its queue as it is, so it can serve as an
 * anchor. For that reason one that is of no use becomes an empty body, which only its instance may delete.
 */
export class Translator {
  private readonly commits = new LRUCache<string, MicrosoftCommits>({
    maxSize: MOST_REMEMBERED_ENTRIES,
    sizeCalculation: ({ open, requests, recorded }) =>
      Math.min(
        ENTRIES_PER_INSTANCE + open.tasks.size + requests.size + recorded.size,
        MOST_REMEMBERED_ENTRIES,
      ),
    ignoreFetchAbort: true,
    fetchMethod: (instanceId) => readMicrosoftCommits(this.context, instanceId),
  });

  constructor(private readonly context: TakeoverContext) {}

  async translate<Body>(
    { text, dequeueCount }: QueueMessage,
    schema: z.ZodType<Body>,
  ): Promise<Opened<Body> | undefined> {
    const { context } = this;
    const envelope = await readEnvelope(context.hub.largeValues, text);
    if (!envelope) return undefined;
    if ("blobName" in envelope) return withoutItsBlob(context.hub, envelope);

    const { Event: event, OrchestrationInstance: target } = envelope.TaskMessage;
    const timestamp = parseTime(event.Timestamp);
    const found: Found = {
      ...context,
      commitsOf: (instanceId) => this.commits.forceFetch(instanceId),
      event,
      to: target.InstanceId,
      executionId: target.ExecutionId,
      senderId: envelope.Sender?.InstanceId ?? "",
      timestamp,
      stamp: loneStamp(envelope.ActivityId, timestamp),
      deliveries: dequeueCount,
    };
    const { to } = found;
    const later = { kind: "later", delaySeconds: PAUSE_SECONDS } as const;
    if (kindOf(to) === "orchestration" && (await mustWaitForParent(found))) return later;
    if (event.EventType === EventType.TaskScheduled) {
      const item = await toWorkItem(found);
      return item ? check(schema, item) : { kind: "consumed", to };
    }

    const translation = await (kindOf(to) === "entity" ? forEntity(found) : forOrchestration(found));
    if (translation === "later") return later;
    if (!translation)
      return {
        kind: "unreadable",
        cause: `Perdure cannot apply this message of Microsoft's (event type ${event.EventType}).`,
      };
    const opened = check(schema, { to, ...translation });
    return opened.kind === "read" ? { ...opened, place: context.stamps.place(event.Timestamp) } : opened;
  }
}

/**
 * Microsoft's engine keeps a message's blob after handling it, so its absence proves nothing. The message is dropped
 * only if it would be dropped whatever it said.
 */
async function withoutItsBlob(hub: Hub, message: LostMessage): Promise<Opened<never>> {
  const { blobName, to, eventType } = message;
  if (await isOfNoUse(hub, message)) return { kind: "consumed", to };
  const { connectionName } = hub.settings.trackingStore ?? hub.settings;
  return {
    kind: "unreadable",
    cause:
      `Microsoft's ${eventType} message for '${to}' needs the blob ${hub.names.largeValuesContainer}/${blobName}, ` +
      `which is missing from the storage account of ${connectionName}.`,
  };
}

async function isOfNoUse({ history, instances }: Hub, { to, eventType }: LostMessage): Promise<boolean> {
  // These need no instance to be waiting for them.
  if (kindOf(to) === "entity" || eventType === "ExecutionStarted" || eventType === "TaskScheduled")
    return false;
  const [head, record] = await Promise.all([history.readHead(to), instances.get(to)]);
  return [head.ledger.run, record].every((run) => !run || isOverForGood(run.status));
}
