// The benchmark's functions. test/peer/harness/Workloads.cs has the same ones in C#.
import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import * as df from "perdure";

/** Emits an entity's key at its last signal, so that nobody polls storage before then. */
export const tallies = new EventEmitter();

df.app.activity("increment", { handler: (value) => value + 1 });

const STYLES = {
  generator: {
    chainOf: (activity) =>
      function* (context) {
        const steps = context.df.getInput();
        let value = 0;
        for (let step = 0; step < steps; step++) value = yield context.df.callActivity(activity, value);
        return value;
      },
    fanOutOf: (activity) =>
      function* (context) {
        return sumOf(yield context.df.Task.all(callsOf(context, activity)));
      },
    *sumEvents(context) {
      const count = context.df.getInput();
      let sum = 0;
      for (let received = 0; received < count; received++)
        sum += yield context.df.waitForExternalEvent("number");
      return sum;
    },
  },
  async: {
    chainOf: (activity) => async (context) => {
      const steps = context.df.getInput();
      let value = 0;
      for (let step = 0; step < steps; step++) value = await context.df.callActivity(activity, value);
      return value;
    },
    fanOutOf: (activity) => async (context) => sumOf(await Promise.all(callsOf(context, activity))),
    async sumEvents(context) {
      const count = context.df.getInput();
      let sum = 0;
      for (let received = 0; received < count; received++)
        sum += await context.df.waitForExternalEvent("number");
      return sum;
    },
  },
};

const callsOf = (context, activity) =>
  Array.from({ length: context.df.getInput() }, (_, index) => context.df.callActivity(activity, index));
const sumOf = (values) => values.reduce((sum, value) => sum + value, 0);

const { chainOf, fanOutOf, sumEvents } = STYLES[process.env.ORCHESTRATOR_STYLE ?? "generator"];

df.app.orchestration("chain", chainOf("increment"));
df.app.orchestration("fanOut", fanOutOf("increment"));
df.app.orchestration("sumEvents", sumEvents);

/** The key is `name-count`, where count is the number of signals to expect. */
df.app.entity("tally", (context) => {
  const { count, sum } = context.df.getState(() => ({ count: 0, sum: 0 }));
  context.df.setState({ count: count + 1, sum: sum + context.df.getInput() });
  if (context.df.entityKey.endsWith(`-${count + 1}`)) tallies.emit(context.df.entityKey);
});

// The rest is measured on Perdure alone.

df.app.activity("pipelinedIncrement", { pipelined: true, handler: (value) => value + 1 });
df.app.orchestration("pipelinedChain", chainOf("pipelinedIncrement"));

df.app.activity("slowIncrement", { handler: (value) => sleep(1000, value + 1) });
df.app.orchestration("slowFanOut", fanOutOf("slowIncrement"));

df.app.orchestration("fail", function* (context) {
  yield context.df.callActivity("increment", 0);
  throw new Error("This orchestration always fails.");
});
