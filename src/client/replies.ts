import type { OrchestrationRun } from "../model/orchestration-run";
import type { Run } from "../model/run";
import type { Hub } from "../store/hub";
import { partitionOf } from "../store/keys";
import { sleep } from "../system/clock";
import { consistently } from "./statuses";

const SHORTEST_PAUSE_MS = 20;
/** While this process has the instance, its commits are heard at once. */
const LISTENING_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 1000;
/** A waiter pauses for this share of the time that it has waited. */
const PAUSE_SHARE = 0.25;

/** A reply, and the ledger's run as it was no later than that. */
export interface Sighting<Reply> {
  readonly reply: Reply | undefined;
  readonly run: OrchestrationRun | undefined;
}

export interface ReplyWait<Reply, Result> {
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
  /** Whether the reply may be there already. */
  readonly looksAtOnce: boolean;
  /** Gives undefined to go on waiting. */
  readonly judge: (sighting: Sighting<Reply>) => Promise<Result | undefined> | Result | undefined;
}

/** Reads and awaits the replies of updates and callbacks: by ear if this process commits them, and otherwise by polling. */
export class Replies {
  /** The test kit replaces it, since its time passes only for those who ask. */
  aroundWait = <Result>(waiting: Promise<Result>, _timeoutMs: number): Promise<Result> => waiting;
  /** By instance id, and then by key. */
  private readonly listeners = new Map<string, Map<string, Set<(sighting: Sighting<string>) => void>>>();

  constructor(private readonly hub: Hub) {
    hub.events.on("committed", ({ instanceId, run }) => {
      const byKey = this.listeners.get(instanceId);
      if (!byKey || run.kind !== "orchestration") return;
      for (const { key, text } of run.replies ?? [])
        for (const hear of byKey.get(key) ?? []) hear({ reply: text, run });
    });
  }

  /** The ledger comes first, since a reply only ever moves from there to its row. */
  read<Reply>(instanceId: string, key: string): Promise<Sighting<Reply>> {
    const { history } = this.hub;
    return consistently(async () => {
      const run = orchestrationRun((await history.readHead(instanceId)).ledger.run);
      const inLedger = run?.replies?.find((reply) => reply.key === key)?.text;
      return parsed<Reply>({
        reply: inLedger ?? (run && (await history.sideRows.get(instanceId, key))),
        run,
      });
    });
  }

  /** Gives undefined at the timeout, and rejects with the signal's reason. */
  wait<Reply, Result>(
    instanceId: string,
    key: string,
    how: ReplyWait<Reply, Result>,
  ): Promise<Result | undefined> {
    return this.aroundWait(this.poll(instanceId, key, how), how.timeoutMs);
  }

  private async poll<Reply, Result>(
    instanceId: string,
    key: string,
    { timeoutMs, signal, looksAtOnce, judge }: ReplyWait<Reply, Result>,
  ): Promise<Result | undefined> {
    const { system, ownedHere, settings } = this.hub;
    const startedAt = system.clock.elapsed();
    const waitedMs = (): number => system.clock.elapsed() - startedAt;
    let pause = new AbortController();
    let heard: Sighting<string> | undefined;
    const interrupt = (): void => pause.abort(null);
    const stopListening = this.listen(instanceId, key, (sighting) => {
      heard = sighting;
      interrupt();
    });
    signal?.addEventListener("abort", interrupt);
    try {
      for (let mustPause = !looksAtOnce; ; mustPause = true) {
        pause = new AbortController();
        const runsHere = ownedHere.has(partitionOf(instanceId, settings.partitionCount));
        const pauseMs = Math.max(waitedMs() * PAUSE_SHARE, runsHere ? LISTENING_PAUSE_MS : SHORTEST_PAUSE_MS);
        if (mustPause && !heard && !signal?.aborted)
          await sleep(
            system.clock,
            Math.min(pauseMs, LONGEST_PAUSE_MS, timeoutMs - waitedMs()),
            pause.signal,
          );
        signal?.throwIfAborted();
        const isLast = waitedMs() >= timeoutMs;
        const announced = heard && parsed<Reply>(heard);
        heard = undefined;
        const result = await judge(announced ?? (await this.read<Reply>(instanceId, key)));
        if (result !== undefined || isLast) return result;
      }
    } finally {
      stopListening();
      signal?.removeEventListener("abort", interrupt);
    }
  }

  private listen(instanceId: string, key: string, hear: (sighting: Sighting<string>) => void): () => void {
    const byKey = this.listeners.get(instanceId) ?? new Map<string, Set<typeof hear>>();
    const listeners = byKey.get(key) ?? new Set();
    this.listeners.set(instanceId, byKey.set(key, listeners.add(hear)));
    return () => {
      listeners.delete(hear);
      if (listeners.size === 0) byKey.delete(key);
      if (byKey.size === 0) this.listeners.delete(instanceId);
    };
  }
}

/** Whether the run has ended since a message was sent to it, even if it has been rewound again. */
export function hasEndedSince(run: OrchestrationRun, { rewinds }: { readonly rewinds: number }): boolean {
  return run.rewinds > rewinds || (run.rewinds === rewinds && run.end !== undefined);
}

function orchestrationRun(run: Run | undefined): OrchestrationRun | undefined {
  return run?.kind === "orchestration" ? run : undefined;
}

function parsed<Reply>({ reply, run }: Sighting<string>): Sighting<Reply> {
  return { reply: reply === undefined ? undefined : (JSON.parse(reply) as Reply), run };
}
