import { admit, isDuplicate, PURGE_MEMORY_MS, takeEarly } from "../model/message-order";
import type { Message } from "../model/messages";
import type { AnyRun } from "../model/run";
import type { Decision, Step } from "./step";

// For the kinds of instance that need no claim, and begin with their first message.

export interface Admitted {
  /** The messages that are new. */
  readonly recorded: ReadonlySet<Message>;
  /** Those whose turn has come, with each sender's in order. */
  readonly ready: readonly Message[];
  readonly dispositionOf: Decision["dispositionOf"];
}

/** Marks tell the duplicates among the messages that have a stamp, and `isWanted` must tell the rest. */
export function admitMessages(step: Step, isWanted: (message: Message) => boolean): Admitted {
  const { instance, inbound, chain, order, settings, system } = step;
  // A predecessor this old may have gone to an instance that has since been purged or lost, and forgotten.
  if (!instance.hasHistory) order.horizon = (system.clock.now() - PURGE_MEMORY_MS) * 1000;
  const recorded = new Set<Message>();
  const admitIfNew = (message: Message): Message[] => {
    if (("stamp" in message && isDuplicate(order, message.stamp)) || !isWanted(message)) return [];
    recorded.add(message);
    return "stamp" in message ? admit(order, message) : [message];
  };
  const ready = [...(chain?.outcomes ?? []), ...inbound.flatMap(({ messages }) => messages)].flatMap(
    admitIfNew,
  );
  return {
    recorded,
    ready: [...ready, ...takeEarly(order, settings.entityMessageReorderWindowMs)],
    dispositionOf: ({ messages }) =>
      messages.some((message) => recorded.has(message)) ? "recorded" : "unwanted",
  };
}

export function unclaimedRun(
  { instance, system: { clock, random } }: Step,
  runId: string = random.id(),
): AnyRun {
  return {
    runId,
    executionId: runId,
    generation: 0,
    rewinds: 0,
    name: instance.instanceId,
    status: "Running",
    waitingFor: [],
    createdAt: clock.now(),
    updatedAt: clock.now(),
    actionCount: 0,
  };
}
