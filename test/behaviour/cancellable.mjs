// What the tests of cancellation and clean-up share.
import { app } from "perdure";
import { MINUTE, scenario, SECOND } from "./scenario.mjs";

/** `job` runs until its signal, and then takes `lingerMs` to stop. */
export function registerJobs(stage, lingerMs = 3 * SECOND) {
  const log = [];
  const job = app.activity("job", {
    async handler(name, { signal }) {
      log.push(`${name} began`);
      await stage.sleep(20 * MINUTE, signal);
      await stage.sleep(lingerMs);
      log.push(`${name} stopped`);
      signal.throwIfAborted();
    },
  });
  const note = app.activity("note", { handler: (text) => void log.push(text) });
  return { log, job, note, began: (count = 1) => stage.until(() => log.length >= count) };
}

/** Registers a generator as it is, or has async code await what it yields. */
const STYLES = {
  generator: (name, body) => app.orchestration(name, body),
  async: (name, body) =>
    app.orchestration(name, async (context) => {
      const steps = body(context);
      let next = steps.next();
      while (!next.done)
        next = await next.value.then(
          (value) => steps.next(value),
          (error) => steps.throw(error),
        );
      return next.value;
    }),
};

const RACES = { generator: (df, tasks) => df.Task.any(tasks), async: (_, tasks) => Promise.race(tasks) };

export function inBothStyles(name, body, play = scenario) {
  for (const [style, define] of Object.entries(STYLES))
    play(`${name} (${style})`, (stage) => body(stage, define, RACES[style]));
}
