import { HubClient } from "#src/client/hub-client";
import { openHub } from "#src/store/open-hub";
import { hubNames } from "#src/store/names";
import { sleep } from "#src/system/clock";
import { WakeAnnouncer } from "#src/pump/announcer";
import { createRunner } from "#src/runner/runner";
import { FlexPlatform, PremiumPlatform } from "../support/flex-platform.mjs";
import { createVirtualWorld, settingsFrom } from "../support/virtual-process.mjs";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

const orchestrators = {
  /** Each step is `{ work: ms }`, `{ sleep: ms }`, `{ event: name }` or `{ fanOut: count, work: ms }`. */
  *steps(df) {
    for (const [index, step] of df.getInput().entries()) {
      const work = (member) =>
        df.callActivity("work", { key: `${df.instanceId}/${index}/${member}`, ms: step.work });
      if (step.fanOut) yield df.Task.all(Array.from({ length: step.fanOut }, (_, member) => work(member)));
      else if (step.event) yield df.waitForExternalEvent(step.event);
      else if (step.sleep) yield df.createTimer(new Date(df.currentUtcDateTime.getTime() + step.sleep));
      else yield work(0);
    }
    return "done";
  },
};

/** The real engine on a virtual clock, with an orchestration named `steps`. A `sku` leaves the mode to its plan. */
export function createVirtualApp({ seed, durableTask = {}, host, sku, workerMode = "onDemand" } = {}) {
  const world = createVirtualWorld(seed);
  const settingsFor = (overrides = {}, env = {}) =>
    settingsFrom(
      { hubName: "Shop", perdure: sku ? {} : { workerMode }, ...durableTask, ...overrides },
      { host, env: { WEBSITE_SKU: sku, ...env } },
    );
  const settings = settingsFor();
  const wakeQueue = world.storage.queue(hubNames(settings).wakeQueue);
  const poisonQueue = world.storage.queue(`${wakeQueue.name}-poison`);
  /** How often each activity call has started. */
  const runs = new Map();
  const aborted = [];

  function spawnProcess({ overrides, env, ...options } = {}) {
    const process = world.spawn(options);
    const access = { ...process, settings: overrides || env ? settingsFor(overrides, env) : settings };
    const program = {
      orchestrator: (name) => orchestrators[name],
      entity: () => undefined,
      activity: () => async (call) => {
        const { key, ms } = JSON.parse(call.input);
        runs.set(key, (runs.get(key) ?? 0) + 1);
        call.signal.addEventListener("abort", () => aborted.push(key));
        await sleep(process.system.clock, ms);
        return "null";
      },
    };
    let runner;
    return {
      async open() {
        const announcer = new WakeAnnouncer(access);
        this.hub = await openHub({ ...access, announcer });
        this.client = new HubClient(this.hub, program);
        runner = createRunner({ hub: this.hub, announcer, program });
        return this;
      },
      async start() {
        await this.open();
        await runner.start();
        return this;
      },
      pump: (wake) => runner.pump(wake),
      rescue: () => runner.rescue(),
      sweep: () => runner.sweep(),
      stop: () => runner.stop(),
      kill: () => process.kill(),
    };
  }

  return {
    world,
    clock: world.clock,
    settings,
    wakeQueue,
    poisonQueue,
    runs,
    aborted,
    spawnProcess,
    /** `processOptions(platform)` gives the options of each new instance's process. */
    startPlatform({ processOptions = () => ({}), ...options } = {}) {
      const createApp = () => spawnProcess(processOptions(platform));
      const Platform = sku === "ElasticPremium" ? PremiumPlatform : FlexPlatform;
      const platform = new Platform({
        clock: world.clock,
        wakeQueue,
        poisonQueue,
        settings,
        createApp,
        ...options,
      });
      return platform.start();
    },
    /** Uses a client in a process of its own, which ends as soon as it has its answer. */
    async asClient(use, options) {
      const process = await world.clock.run(spawnProcess(options).open());
      const result = await world.clock.run(use(process.client, process.hub));
      process.kill();
      return result;
    },
    start(instanceId, steps, { startAt, version, ...options } = {}) {
      const request = { name: "steps", instanceId, input: JSON.stringify(steps), startAt, version };
      return this.asClient((client) => client.start(request), options);
    },
    /** Starts instances from one process, and gives their ids. */
    async startEvery(gapMs, durationMs, steps) {
      const { clock } = world;
      const { client } = await clock.run(spawnProcess().open());
      const ids = [];
      for (
        const endsAt = clock.elapsed() + durationMs;
        clock.elapsed() < endsAt;
        await clock.advance(gapMs)
      ) {
        ids.push(`at-${clock.elapsed()}`);
        void client.start({ name: "steps", instanceId: ids.at(-1), input: JSON.stringify(steps) });
      }
      return ids;
    },
    /** Read straight from storage, since a client's status request may itself repair things. */
    async statusOf(instanceId) {
      return (await world.storage.table("ShopInstances").get(instanceId, ""))?.columns.RuntimeStatus;
    },
    /** Gives the milliseconds it took. */
    completion(instanceId, withinMs, stepMs = 250) {
      return world.until(async () => (await this.statusOf(instanceId)) === "Completed", withinMs, stepMs);
    },
  };
}
