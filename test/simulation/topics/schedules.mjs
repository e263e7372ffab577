import assert from "node:assert/strict";
import { everySeconds, ScheduleAudit } from "../schedule-audit.mjs";
import { later, onlyIf } from "./common.mjs";

export const situations = [
  "a schedule catches up",
  "a schedule skips a time for an unfinished run",
  "a schedule is paused, fired by hand and resumed",
  "a schedule is changed, removed and put back",
];

export const orchestrators = {
  *scheduled(df) {
    if (df.getInput() > 0) yield df.createTimer(later(df, df.getInput()));
    return [df.schedule.time.getTime(), df.parentInstanceId];
  },
};

export const programParts = ({ sim, process }) => ({
  schedules: process.schedules,
  list: sim.listOf(process),
});

/** One schedule in the app's code, and the deploys that put it there, change it and take it out. */
class DeployedSchedule {
  #sim;
  #user;
  #cron;

  constructor(sim, user, name) {
    this.#sim = sim;
    this.#user = user;
    this.name = name;
    this.audit = new ScheduleAudit(sim, name);
    this.#keepRollingOut().catch(sim.fail);
  }

  get #outdatedWorker() {
    const { fleet, schedules } = this.#sim;
    return [...fleet.workers].find((process) => !process.isStranger && process.schedules !== schedules);
  }

  get #isInForce() {
    const { definition, removedAt } = this.audit.state ?? {};
    return (removedAt ? undefined : definition?.cron) === this.#cron;
  }

  /** It never ends, since a worker of an earlier release may be slow to start. */
  async #keepRollingOut() {
    const sim = this.#sim;
    for (let round = 0; ; round++) {
      await this.#user.pause(500, 2000);
      this.#outdatedWorker?.askToStop();
      if (round % 8 !== 0 || this.#isInForce) continue;
      // These stand for the check of every 15 minutes, which comes too seldom for a seed.
      if (sim.isFlex) (await sim.fleet.processForStarts())?.kill();
      if (sim.isSplitBrain && !this.#outdatedWorker) [...sim.fleet.workers][0]?.askToStop();
    }
  }

  /** Resolves once every worker has the release, and the schedule follows it. Without `options`, removes it. */
  deploy(options) {
    const { name } = this;
    const { runsForMs, ...settings } = options ?? {};
    const definition = { name, orchestration: "scheduled", timeZone: "UTC", ...settings };
    this.#sim.schedules = options && new Map([[name.toLowerCase(), { definition, input: `${runsForMs}` }]]);
    this.#cron = options?.cron;
    this.#sim.trace("simulation", "deploys a schedule", options);
    return this.until(() => !this.#outdatedWorker && this.#isInForce);
  }

  async until(isSo) {
    while (!isSo(this.audit.state)) await this.#sim.sleep(500);
  }

  async passes(count) {
    for (let passed = 0; passed < count; passed++) {
      const { cursor } = this.audit.state;
      await this.until((state) => state.cursor > cursor);
    }
  }

  request(request) {
    return this.#user.insist((client) => client.schedules.request(this.name, request));
  }

  /** Removes it, and checks that each firing led to one run, which knew its time. */
  async finish() {
    await this.deploy(undefined);
    this.#sim.atEnd(async () => {
      for (const { instanceId, time } of this.audit.firings.values())
        assert.deepEqual(await this.#user.output(instanceId), [time, null]);
    });
  }
}

/** Schedules wait for format 2, which workers without a roster never raise. */
const reachesFormat2 = ({ isSplitBrain, beginsAtFormat1 }) => !isSplitBrain || !beginsAtFormat1;

export const featureWorkloads = {
  scheduleOverlaps: onlyIf(reachesFormat2, async (sim, user, id) => {
    const schedule = new DeployedSchedule(sim, user, id);
    const catchUp = sim.dice.pick(["latest", "all"]);
    await schedule.deploy({ cron: everySeconds(2), overlap: "skip", catchUp, runsForMs: 2500 });
    await schedule.passes(3);
    await schedule.request({ to: "pause" });
    await schedule.until(({ isPaused }) => isPaused);
    const byHand = `${id}-by-hand`;
    // A repeat would be a second request, for which the client makes another id.
    const request = { to: "fire", instanceId: byHand };
    const isAsked = await user.once((client) => client.schedules.request(id, request));
    await user.pause(4000, 6000);
    await schedule.request({ to: "resume" });
    await schedule.until(({ isPaused }) => !isPaused);
    await schedule.passes(1);
    if (isAsked) await schedule.until(() => schedule.audit.wasRemoved || sim.audit.rows.has(byHand));
    await schedule.finish();
    sim.reach("a schedule is paused, fired by hand and resumed");
  }),

  scheduleDeploys: onlyIf(reachesFormat2, async (sim, user, id) => {
    const schedule = new DeployedSchedule(sim, user, id);
    const options = { overlap: "allow", catchUp: sim.dice.pick(["latest", "all", "all"]), runsForMs: 0 };
    await schedule.deploy({ cron: everySeconds(5), ...options });
    await schedule.passes(1);
    await schedule.deploy({ cron: everySeconds(3), ...options });
    await schedule.deploy(undefined);
    await user.pause(4000, 7000);
    await schedule.deploy({ cron: everySeconds(4), ...options });
    await schedule.passes(1);
    await schedule.finish();
    sim.reach("a schedule is changed, removed and put back");
  }),
};
