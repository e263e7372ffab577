// What steady work costs on the Flex stand-in, in virtual time: node test/scale/measure-instances.mjs
import { createVirtualApp, MINUTE, SECOND } from "./on-demand-app.mjs";

const DURATION_MS = 15 * MINUTE;
const TICK_MS = 100;
const QUICK = [{ work: 50 }, { work: 50 }, { work: 50 }];

async function measure(gapMs, steps, perdure = {}) {
  const host = { extensions: { queues: { maxPollingInterval: "00:00:02" } } };
  const app = createVirtualApp({ sku: "FlexConsumption", host, durableTask: { perdure } });
  const { clock, world } = app;
  const { client } = await clock.run(app.spawnProcess().open());
  const platform = app.startPlatform({ pollMs: 2 * SECOND, sweepMs: DURATION_MS });
  const requestsBefore = world.requestCount;
  const waiting = new Map();
  const waitsMs = [];
  let billedMs = 0;
  for (let at = 0, nextAt = 0; at < DURATION_MS; at += TICK_MS) {
    if (at >= nextAt) {
      void client.start({ name: "steps", instanceId: `${at}`, input: JSON.stringify(steps) });
      waiting.set(`${at}/0/0`, at);
      // Uneven, or the starts would keep step with the scaler.
      nextAt += gapMs * (0.9 + 0.2 * world.random.fraction());
    }
    await clock.advance(TICK_MS);
    billedMs += TICK_MS * platform.instances.filter(({ invocations }) => invocations.size > 0).length;
    for (const [key, since] of waiting) {
      if (app.runs.has(key) && waiting.delete(key)) waitsMs.push(at + TICK_MS - since);
    }
  }
  platform.stop();
  return {
    "instance starts": platform.counts.instances,
    "most at once": platform.counts.mostInstances,
    "billed s": Math.round(billedMs / SECOND),
    invocations: platform.counts.invocations,
    requests: world.requestCount - requestsBefore,
    "mean wait ms": Math.round(waitsMs.reduce((sum, ms) => sum + ms) / waitsMs.length),
  };
}

const rows = {};
for (const seconds of [1, 5, 10, 25, 60]) {
  rows[`every ${seconds} s`] = await measure(seconds * SECOND, QUICK);
  rows[`every ${seconds} s, keepWarm off`] = await measure(seconds * SECOND, QUICK, { keepWarm: "00:00:00" });
}
rows["30 activities at all times"] = await measure(SECOND, [{ fanOut: 3, work: 10 * SECOND }]);
console.table(rows);
