import assert from "node:assert/strict";
import { test } from "node:test";
import { loadTakeover } from "#src/hosting/reach-hub";
import { openHub } from "#src/store/open-hub";
import { WakeAnnouncer } from "#src/pump/announcer";
import { createRunner } from "#src/runner/runner";
import { FlexPlatform } from "../support/flex-platform.mjs";
import { readRecordedHub } from "../support/recorded-hub.mjs";
import { expectedOutcomes, loadHub, makeCalls, MINUTE, readOutcomes } from "./taken-over-hub.mjs";

test("with no worker running, the sweep starts one for Microsoft's messages", async () => {
  const recorded = readRecordedHub("base64-messages");
  const app = await loadHub(recorded, { durableTask: { perdure: { workerMode: "onDemand" } } });
  const { world, clock, settings, program } = app;
  // This client announces nothing, so only the sweep can wake a worker.
  const opened = await app.openClient();
  await makeCalls(app, opened.client, recorded.nextCalls);

  function createApp() {
    const process = world.spawn();
    let runner;
    return {
      async start() {
        const announcer = new WakeAnnouncer({ ...process, settings });
        runner = createRunner({
          hub: await openHub({ ...process, settings, announcer, loadTakeover }),
          announcer,
          program,
        });
        await runner.start();
      },
      pump: (wake) => runner.pump(wake),
      sweep: () => runner.sweep(),
      kill: () => process.kill(),
    };
  }
  const wakeQueue = world.storage.queue(opened.hub.names.wakeQueue);
  const platform = new FlexPlatform({ clock, wakeQueue, settings, createApp, sweepMs: 15 * MINUTE }).start();
  await clock.advance(20 * MINUTE);
  platform.stop();
  assert.deepEqual(await readOutcomes(app, opened, recorded.outcomes), expectedOutcomes(recorded));
});
