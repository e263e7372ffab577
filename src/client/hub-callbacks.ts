import type { Payload } from "../model/history";
import { isFinal } from "../model/instance-record";
import { callbackKey, callbackName, type CallbackReply } from "../model/updates";
import type { Hub } from "../store/hub";
import type { Replies, Sighting } from "./replies";
import type { Sender } from "./sender";

/** `finished`: the code that made it has ended, continued as new or cancelled it. */
export type CallbackState = "unknown" | "open" | "used" | "expired" | "finished";

/** `accepted`: this POST settled it. `stored`: the instance has yet to look at this POST. */
export type CallbackOutcome = Exclude<CallbackState, "open"> | "accepted" | "stored";

/** Reads and settles callbacks. Knowing a token is the only right that it asks for. */
export class HubCallbacks {
  constructor(
    private readonly hub: Hub,
    private readonly sender: Sender,
    private readonly replies: Replies,
  ) {}

  async state(instanceId: string, token: string): Promise<CallbackState> {
    return this.stateNow(await this.replies.read(instanceId, callbackKey(callbackName(token))));
  }

  async settle(
    instanceId: string,
    token: string,
    input: Payload,
    timeoutMs: number,
  ): Promise<CallbackOutcome> {
    const name = callbackName(token);
    const key = callbackKey(name);
    const before = await this.replies.read<CallbackReply>(instanceId, key);
    const state = this.stateNow(before);
    if (state !== "open" || !before.run) return state === "open" ? "unknown" : state;

    const { runId, rewinds } = before.run;
    const updateId = this.hub.system.random.id();
    let isOver = false;
    await this.sender.send(instanceId, (stamp, record) => {
      // The row may still show the failure that the ledger has been rewound from.
      isOver = record?.runId !== runId || (record.rewinds === rewinds && isFinal(record.status));
      return isOver ? undefined : { kind: "callback", stamp, runId, rewinds, updateId, name, input };
    });
    const judge = (sighting: Sighting<CallbackReply>): CallbackOutcome | undefined => {
      if (sighting.reply?.usedBy === updateId) return "accepted";
      const latest = stateOf(sighting);
      if (latest !== "open") return latest;
      return isOver || sighting.run?.rewinds !== rewinds ? "finished" : undefined;
    };
    return (await this.replies.wait(instanceId, key, { timeoutMs, looksAtOnce: isOver, judge })) ?? "stored";
  }

  /** The instance's timer may be late. A POST that was sent in time is for the instance to judge. */
  private stateNow(sighting: Sighting<CallbackReply>): CallbackState {
    const state = stateOf(sighting);
    const isLate = (sighting.reply?.expiresAt ?? Infinity) <= this.hub.system.clock.now();
    return state === "open" && isLate ? "expired" : state;
  }
}

function stateOf({ reply, run }: Sighting<CallbackReply>): CallbackState {
  if (!reply || !run) return "unknown";
  if (reply.state === "used" || reply.state === "expired") return reply.state;
  return reply.state === "open" && !run.end && run.executionId === reply.executionId ? "open" : "finished";
}
