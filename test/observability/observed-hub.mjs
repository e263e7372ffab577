import { durableFunctions } from "#src/registration/registry";
import { HubClient } from "#src/client/hub-client";
import { createProgram } from "#src/hosting/program/create-program";
import { openHub } from "#src/store/open-hub";
import { observe } from "#src/observability/observe";
import { createOwnership } from "#src/ownership/create-ownership";
import { Worker } from "#src/worker/worker";
import { createVirtualWorld, settingsFrom } from "../support/virtual-process.mjs";
import "./app.mjs";

/** The app on a virtual clock, with a client and any number of observed workers. */
export async function observedHub(durableTask = {}, { host, logsSteps } = {}) {
  const world = createVirtualWorld();
  const settings = settingsFrom({ hubName: "Shop", ...durableTask }, { host });
  const logs = [];
  const record = (level) => (message, fields) =>
    logs.push({ level, message, ...JSON.parse(JSON.stringify(fields ?? {})) });
  const logger = Object.fromEntries(
    ["debug", "info", "warn", "error"].map((level) => [level, record(level)]),
  );
  const run = (promise) => world.clock.run(promise);
  const client = new HubClient(await run(openHub({ ...world.spawn(), settings })));
  return {
    clock: world.clock,
    client,
    logs,
    run,
    start: (name, instanceId, more) => run(client.start({ name, instanceId, ...more })),
    end: (instanceId) => run(client.waitForEnd(instanceId, { timeoutMs: 7_200_000 })),
    /** Starts `working`, and cancels it while its activity runs. */
    async cancelWork(instanceId, errorName) {
      await this.start("working", instanceId, { input: JSON.stringify(errorName) });
      await world.clock.advance(60_000);
      await run(client.cancel(instanceId, "Not needed"));
      await this.end(instanceId);
    },
    /** Gives the process, which can be killed. */
    async addWorker(options) {
      const process = world.spawn({ logger, ...options });
      const hub = await run(openHub({ ...process, settings }));
      const { program } = observe(hub, createProgram(durableFunctions, { logger }), { env: {}, logsSteps });
      await run(new Worker(hub, program, { ownership: createOwnership(hub) }).start());
      return process;
    },
  };
}
