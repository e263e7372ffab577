import assert from "node:assert/strict";
import { test } from "node:test";
import { app } from "perdure";
import { createProgram } from "#src/hosting/program/create-program";
import { WakeAnnouncer } from "#src/pump/announcer";
import { durableFunctions } from "#src/registration/registry";
import { createRunner } from "#src/runner/runner";
import { openHub } from "#src/store/open-hub";
import { silentLogger } from "#src/system/logger";
import { FlexPlatform } from "../support/flex-platform.mjs";
import { createVirtualApp, MINUTE, SECOND } from "./on-demand-app.mjs";

test("a schedule wakes an app that has scaled to zero, with no sweep, and lets it sleep between times", async () => {
  const { world, clock, settings, wakeQueue, poisonQueue } = createVirtualApp();
  const lateByMs = [];
  const orchestration = app.orchestration("job", async ({ df }) => {
    lateByMs.push(clock.now() - df.schedule.time);
  });
  app.schedule("often", { orchestration, cron: "0 */5 * * * *" });
  const program = createProgram(durableFunctions, { logger: silentLogger });

  function createApp() {
    const process = world.spawn();
    const access = { ...process, settings };
    const instance = {
      async start() {
        const announcer = new WakeAnnouncer(access);
        const runner = createRunner({ hub: await openHub({ ...access, announcer }), announcer, program });
        await runner.start();
        Object.assign(instance, runner);
      },
      kill: () => process.kill(),
    };
    return instance;
  }
  // As on a deploy, the app starts once, and no function of it is invoked.
  const deployed = createApp();
  await clock.run(deployed.start());
  deployed.kill();
  const platform = new FlexPlatform({ clock, settings, wakeQueue, poisonQueue, createApp }).start();

  for (let times = 0; times < 3; times++) {
    await clock.advance(4 * MINUTE);
    assert.deepEqual([lateByMs.length, platform.instances.length], [times, 0]);
    await clock.advance(MINUTE);
  }
  await clock.advance(10 * SECOND);
  platform.stop();
  assert.deepEqual(
    lateByMs.map((ms) => ms >= 0 && ms < 10 * SECOND),
    [true, true, true],
  );
});
