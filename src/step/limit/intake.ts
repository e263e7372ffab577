import type { Holder, LimitRun } from "../../model/limit-run";
import type { Limits, Rule } from "../../model/limits";
import type { Message } from "../../model/messages";
import type { Step } from "../step";
import { admitMessages, type Admitted, unclaimedRun } from "../unclaimed";
import { Slots } from "./slots";

/** A holder is given this long before anyone asks whether it is still there. */
export const PATIENCE_MS = 10 * 60_000;

export type LimitStep = Step<LimitRun, never> & { readonly limits: Limits | undefined };

/** A limit once its messages have been sorted and its permits taken back. It tells what must be read. */
export interface Intake extends Admitted {
  readonly run: LimitRun;
  readonly slots: Slots;
  /** The ids of the waiters that are to leave the line, wherever they stand. */
  readonly leaving: readonly string[];
  /** The holders whose turn it is to be looked at. */
  readonly overdue: readonly Holder[];
}

/** Stands in until an ask brings the real one. Nobody waits or holds before that. */
const UNKNOWN_RULE: Rule = { kind: "concurrency", name: "", limit: 1 };

export function takeIn(step: LimitStep): Intake {
  const { instance, system } = step;
  const now = system.clock.now();
  const found = instance.run ?? newRun(step);
  const admitted = admitMessages(step, (message) => "stamp" in message || isAwaited(found, message));
  const messages = admitted.ready;

  const asked = messages.findLast((each) => each.kind === "ask")?.limit;
  const { kind, name, limit, periodMs } = asked ?? found.rule;
  // This worker's code comes first, so that a deploy changes the limit for those who already wait.
  const rule = step.limits?.rule({ kind, name }) ?? { kind, name, limit, periodMs };
  const slots = new Slots(found, rule, now);
  const withdrawn: string[] = [];
  const replaced = new Set<string>();
  for (const message of messages) {
    if (message.kind === "giveBack") slots.release(message.serial, message.usedAt);
    else if (message.kind === "withdraw") withdrawn.push(message.waiterId);
    else if (message.kind === "ask" && message.waiter.afterLoss) replaced.add(message.waiter.id);
  }
  for (const { serial, waiterId } of found.holders) if (replaced.has(waiterId)) slots.release(serial, now);
  const leaving = [...withdrawn, ...replaced];
  const isCheckDue = found.checkAt !== undefined && found.checkAt <= now;
  const overdue = isCheckDue
    ? [...slots.holders.values()].filter(({ since }) => now - since >= PATIENCE_MS)
    : [];
  return { run: { ...found, rule, key: asked?.key ?? found.key }, slots, leaving, overdue, ...admitted };
}

/** For the messages that have no stamp, whose second copies find nothing to do. */
export function isAwaited({ holders, alarm }: LimitRun, message: Message): boolean {
  if (message.kind === "giveBack") return holders.some(({ serial }) => serial === message.serial);
  return message.kind === "outcome" && message.outcome.taskId === alarm?.id;
}

function newRun(step: LimitStep): LimitRun {
  return {
    kind: "limit",
    rule: UNKNOWN_RULE,
    lastSerial: 0,
    holders: [],
    resting: [],
    line: { first: 0, end: 0 },
    ...unclaimedRun(step),
  };
}
