import assert from "node:assert/strict";
import { recordingCheck } from "#src/api/input-checks";
import { assertDelivered, sendNumbers } from "./common.mjs";

// The simulation's clients lack the app's code, so every value here is judged by a worker.

const validate = async (value) =>
  value > 0 ? { value: new Date(value) } : { issues: [{ message: "No time." }] };
const isTime = recordingCheck({ "~standard": { version: 1, vendor: "simulation", validate } }, "A time");

export const checks = { orchestration: { timed: isTime, timedChild: isTime }, event: { time: isTime } };

const END = 1000;

export const orchestrators = {
  async timed(df) {
    const refusal = await df
      .callSubOrchestrator("timedChild", 0, `${df.instanceId}-bad`)
      .catch((error) => error);
    const times = [df.getInput().getTime(), await df.callSubOrchestrator("timedChild", 2)];
    const events = [];
    while (events.at(-1) !== END) events.push((await df.waitForExternalEvent("time")).getTime());
    return { issues: refusal.issues, times, events };
  },

  timedChild: async (df) => df.getInput().getTime(),
};

export const workloads = {
  async schemas(sim, user, id) {
    sim.audit.mayHaveSetAside.add(id);
    await user.start("timed", id, 1, { delayMs: sim.dice.pick([undefined, 2000]) });
    const raise = (client, time) => client.raiseEvent(id, "time", `${time}`);
    const { process } = await user.session();
    const sent = await sendNumbers(4, (client, item) => raise(client, item % 2 ? -item : item), user);
    const end = (client) => raise(client, END);
    if (!process.isAlive || !(await user.once(end))) {
      await sim.quiet();
      await user.insist(end, "finished");
    }
    const { events, ...rest } = await user.output(id);
    assert.deepEqual(rest, { issues: [{ message: "No time.", path: [] }], times: [1, 2] });
    assertDelivered(
      events,
      sent.filter((item) => item % 2 === 0),
    );
    const aside = sim.storage.dump().queues[`${sim.settings.hubName.toLowerCase()}-unreadable`] ?? [];
    const texts = aside.map(({ text }) => Buffer.from(text, "base64").toString());
    for (const item of sent.filter((each) => each % 2)) {
      const isKept = texts.some(
        (text) => text.includes(`"to":"${id}"`) && text.includes(`"input":"-${item}"`),
      );
      assert.ok(isKept, "P1: an event that its schema refused was lost");
    }
    assert.ok(!sim.audit.rows.has(`${id}-bad`), "A child with bad input was created");
  },

  async "schemas-badStart"(sim, user, id) {
    await user.start("timedChild", id, 0);
    await user.nudgeUntilFinal(id);
    assert.match(sim.audit.rows.get(id).Output, /does not match its schema/);
  },
};
