import { HubClient } from "../client/hub-client";
import type { WaitOptions } from "../client/hub-requests";
import type { InstanceStatus } from "../client/statuses";
import type { Settings } from "../config/settings";
import { type InstanceRecord, isFinal } from "../model/instance-record";
import type { Ownership } from "../ownership/ownership";
import { interceptStorage } from "../storage/intercept";
import { createMemoryStorage } from "../storage/memory/memory-storage";
import type { Hub } from "../store/hub";
import { openHub } from "../store/open-hub";
import { sleep } from "../system/clock";
import type { System } from "../system/system";
import { checkSchedules } from "../worker/schedules/check";
import { Worker } from "../worker/worker";
import { CaughtDifferences } from "./caught-differences";
import { ScheduleTicks } from "./schedule-ticks";
import type { TestClock, WaitEnd } from "./test-clock";
import type { TestProgram } from "./test-program";

const CENTURY_MS = 100 * 365 * 24 * 3600 * 1000;

/** The instance that a test waits for will not end. `status.waitingFor` says what it lacks. */
export class StuckError extends Error {
  override readonly name = "StuckError";
  readonly instanceId: string;
  readonly waitingFor: readonly string[];

  constructor(status: InstanceStatus, how: WaitEnd) {
    const { name, instanceId, runtimeStatus, waitingFor } = status;
    const waits = waitingFor.length > 0 ? `, waiting for ${waitingFor.join("; ")}` : "";
    const advice =
      how === "endless"
        ? "Timers keep firing, so some code repeats for ever. Move time with advance(), or give the wait a timeout."
        : "No activity runs and no timer is set, so nothing will change that. Send what it needs before waiting.";
    super(`The ${name} instance '${instanceId}' does not end. It is ${runtimeStatus}${waits}. ${advice}`);
    this.instanceId = instanceId;
    this.waitingFor = waitingFor;
  }
}

export interface TestEngine {
  readonly hub: Hub;
  readonly worker: Worker;
  readonly client: HubClient;
  /** Has schedules fire for the next `durationMs`, while `passTime` lets that pass. */
  readonly withSchedules: (durationMs: number, passTime: () => Promise<unknown>) => Promise<void>;
}

/** Starts one worker on a new hub in memory. It holds no real timer or socket, so it needs no stopping. */
export async function startTestEngine(
  settings: Settings,
  system: System & { readonly clock: TestClock },
  program: TestProgram,
): Promise<TestEngine> {
  const { clock } = system;
  // Each request takes a turn of the event loop, so that the test runner can end an endless workflow.
  const storage = interceptStorage(createMemoryStorage(system), (_, perform) =>
    sleep(clock, 0).then(perform),
  );
  // Every send is heard here, so nothing is gained by polling through the weeks that a timer skips.
  const hub = await openHub({
    settings: { ...settings, maxQueuePollingIntervalMs: CENTURY_MS },
    system,
    storage,
    indexesAtOnce: true,
  });
  const ticks = new ScheduleTicks(hub);
  const worker = new Worker(hub, program, {
    ownership: ownEverything(settings.partitionCount),
    statusLagMs: 0,
    takeTick: ticks.take,
  });
  hub.events.on("sent", (_, delaySeconds) => {
    if (delaySeconds > 0) clock.appoint(delaySeconds * 1000, () => worker.pollNow());
  });
  program.listenTo(hub.events);
  await worker.start();
  const withSchedules: TestEngine["withSchedules"] = (durationMs, passTime) =>
    ticks.during(durationMs, async () => {
      // A test may register schedules after it has made its hub.
      await checkSchedules(hub, program);
      await passTime();
    });
  return { hub, worker, withSchedules, client: inTestTime(new HubClient(hub, program), hub, clock) };
}

function ownEverything(partitionCount: number): Ownership {
  return {
    async start(listener) {
      for (let partition = 0; partition < partitionCount; partition++) listener.acquired(partition);
    },
    async stop() {},
    offer() {},
    isPrimaryApp: true,
  };
}

/** Each request resolves once the engine has acted on it, and a wait for an instance's end lets time pass. */
function inTestTime(client: HubClient, hub: Hub, clock: TestClock): HubClient {
  const differences = new CaughtDifferences();
  hub.events.setMaxListeners(0).on("committed", differences.hear);

  async function waitForEnd(instanceId: string, options: WaitOptions): Promise<InstanceStatus> {
    const { timeoutMs, signal } = options;
    let { runId } = options;
    const read = (): Promise<InstanceStatus> =>
      client.waitForEnd(instanceId, { ...options, runId, timeoutMs: 0 });
    let isTimeUp = false;
    let mayHaveEnded = false;
    const hear = (record: InstanceRecord): void => {
      mayHaveEnded ||= record.instanceId === instanceId && isFinal(record.status);
    };
    const mustStop = (): boolean => isTimeUp || signal?.aborted === true;
    const hasTimeout = timeoutMs !== Infinity;
    const cancelTimeout = hasTimeout ? clock.appoint(timeoutMs, () => (isTimeUp = true)) : undefined;
    hub.events.on("published", hear);
    try {
      // An end that is heard may be an earlier run's, or one that a rewind has undone, so only the row counts.
      for (let isLast = false; ; isLast = mustStop()) {
        mayHaveEnded = false;
        const status = await read();
        if (isFinal(status.runtimeStatus)) differences.check(instanceId);
        if (isLast || isFinal(status.runtimeStatus)) return status;
        runId = status.runId;
        const how = await clock.virtually(clock.passUntil(() => mayHaveEnded || mustStop(), hasTimeout));
        if (how !== "over") throw new StuckError(await read(), how);
      }
    } finally {
      cancelTimeout?.();
      hub.events.off("published", hear);
    }
  }

  function untilActedOn(member: unknown, self: object): unknown {
    if (typeof member !== "function") return member;
    return async (...args: unknown[]): Promise<unknown> => {
      const answer: unknown = await Reflect.apply(member, self, args);
      await clock.quiet();
      return answer;
    };
  }

  // Its calls to itself go through the proxy too, so `fire` finds its run without time passing.
  const schedules = new Proxy(client.schedules, {
    get: (target, key, proxy: object) => untilActedOn(Reflect.get(target, key), proxy),
  });
  // Every commit is heard here, so a watcher need not poll.
  client.streams.waitOut = async ({ instanceId, timeoutMs, over }) => {
    let isTimeUp = false;
    const hasTimeout = timeoutMs !== Infinity;
    const cancelTimeout = hasTimeout ? clock.appoint(timeoutMs, () => (isTimeUp = true)) : undefined;
    const how = await clock.virtually(clock.passUntil(() => over.aborted || isTimeUp, hasTimeout));
    cancelTimeout?.();
    if (how !== "over") throw new StuckError(await client.waitForEnd(instanceId, { timeoutMs: 0 }), how);
  };

  return new Proxy(client, {
    get(target, key) {
      if (key === "waitForEnd") return waitForEnd;
      if (key === "schedules") return schedules;
      return untilActedOn(Reflect.get(target, key), target);
    },
  });
}
