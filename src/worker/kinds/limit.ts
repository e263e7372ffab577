import { isFinal } from "../../model/instance-record";
import type { Holder, LimitRun } from "../../model/limit-run";
import type { Waiter } from "../../model/limits";
import { decideLimit, frontWanted, hasNews, hasWork, type LimitReading } from "../../step/limit/decide";
import { type Intake, isAwaited, type LimitStep, takeIn } from "../../step/limit/intake";
import { Line } from "../../step/limit/line";
import { emptyHead } from "../../store/history-store";
import type { Hub } from "../../store/hub";
import { InternalInstance } from "../../store/internal-instance";
import { readLine } from "../../store/line-rows";
import type { PermitRows } from "../../store/permit-rows";
import { pLimit } from "../../system/concurrency";
import type { RunWatch } from "../activities/run-watch";
import type { Program } from "../program";
import type { Kind } from "./kind";

const PARALLEL_STEPS = 16;
const PARALLEL_READS = 16;

/** A limit runs none of the app's code, so any worker can serve it. */
export function limitKind(
  hub: Hub,
  program: Program,
  runWatch: RunWatch,
  permitRows: PermitRows,
): Kind<InternalInstance<LimitRun>, never, Pick<LimitStep, "limits">> {
  async function read(instanceId: string, intake: Intake): Promise<LimitReading> {
    const { run, leaving, overdue } = intake;
    const count = frontWanted(intake);
    const line = new Line(
      run.line,
      await readLine(hub.history.sideRows, instanceId, run.line, count, leaving),
    );
    const calledOffRuns = new Set<string>();
    const abandoned: number[] = [];
    const checkRun = async ({ item }: Waiter): Promise<unknown> =>
      item && (await runWatch.isCalledOff(item)) && calledOffRuns.add(item.runId);
    const reads = pLimit(PARALLEL_READS);
    await reads.map(line.read.slice(0, count), checkRun);
    await reads.map(overdue, async (holder) => {
      if (await hasAbandoned(instanceId, run, holder)) abandoned.push(holder.serial);
    });
    return { calledOffRuns, abandoned, line };
  }

  /** Whether its permit would have come back by now, had no message been deleted. */
  async function hasAbandoned(from: string, { rule }: LimitRun, holder: Holder): Promise<boolean> {
    // The slot's row keeps a rate, whoever holds the permit.
    if (rule.kind === "rate") return true;
    if (holder.isRun) {
      const record = await hub.instances.get(holder.instanceId);
      return record?.runId === holder.runId ? isFinal(record.status) : runWatch.isCalledOff(holder);
    }
    const row = await permitRows.read({ from, slot: holder.slot });
    const claim = row?.note.serial === holder.serial ? row : undefined;
    const mayBeRunning = claim && hub.system.clock.now() - claim.writtenAt < hub.settings.functionTimeoutMs;
    return claim?.note.isDone ?? (!mayBeRunning && runWatch.isCalledOff(holder));
  }

  return {
    slots: pLimit(PARALLEL_STEPS),
    publishesBeforeSending: false,
    open: (instanceId) => new InternalInstance(hub, emptyHead(instanceId)),
    expects: ({ run }, _memory, message) =>
      run !== undefined && ("stamp" in message || isAwaited(run, message)),
    hasWork: ({ run }) => hasWork(run),
    load: async () => ({ limits: program.limits }),
    attempt: () => undefined,

    async decide(step) {
      // The line needs side rows, and a worker of format 1 would run the work without its permit.
      if (step.instance.hubFormat < 2) return { dispositionOf: () => "tooEarly", memory: undefined };
      const intake = takeIn(step);
      if (!hasNews(step, intake)) return { dispositionOf: () => "unwanted", memory: undefined };
      return decideLimit(step, intake, await read(step.instance.instanceId, intake));
    },
  };
}
