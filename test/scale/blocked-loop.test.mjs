import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { health } from "#src/observability/health";
import { eventually } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { createRealApp } from "./real-app.mjs";

const azurite = await startAzurite();
after(() => azurite.stop());

async function twoWorkers(context, { localActivities, hostJson }) {
  const storageProvider = {
    partitionCount: 2,
    controlQueueVisibilityTimeout: "00:00:06",
    workItemQueueVisibilityTimeout: "00:00:06",
    maxQueuePollingInterval: "00:00:00.500",
  };
  const perdure = { leaseDuration: "00:00:06", localActivities };
  const app = await createRealApp(azurite, { hostJson, durableTask: { storageProvider, perdure } });
  const workers = await Promise.all([app.startWorker(), app.startWorker()]);
  context.after(() => Promise.all(workers.map((worker) => worker.stop("SIGKILL"))));
  const owners = async () => (await health(app.hub)).partitions.map(({ owner }) => owner);
  await eventually(async () => new Set((await owners()).filter(Boolean)).size === 2);
  return { app, owners };
}

describe("an activity that blocks the event loop", { concurrency: true }, () => {
  for (const localActivities of [true, false]) {
    test(`runs once beside a second worker, ${localActivities ? "locally" : "from the queue"}`, async (context) => {
      const { app, owners } = await twoWorkers(context, { localActivities });
      const ownersBefore = await owners();
      await app.start("a", [{ work: 12_000, blocking: true }]);
      await eventually(() => Date.now() - app.runs()[0]?.at > 10_000);
      assert.deepEqual(await owners(), ownersBefore);
      await app.reaches("a", "Completed");
      assert.equal(app.runs().length, 1);
      // Only the renewed receipt can delete the message.
      const queues = [...app.hub.queues.controlQueues, app.hub.queues.workItemQueue];
      await eventually(async () =>
        (await Promise.all(queues.map((queue) => queue.length()))).every((n) => n === 0),
      );
    });
  }

  test("goes to another worker once it has blocked for longer than functionTimeout", async (context) => {
    const { app } = await twoWorkers(context, {
      localActivities: true,
      hostJson: { functionTimeout: "00:00:03" },
    });
    await app.start("a", [{ work: 600_000, blocking: true }]);
    const [first, second] = await eventually(() => app.runs().length === 2 && app.runs());
    assert.notEqual(first.pid, second.pid);
  });
});
