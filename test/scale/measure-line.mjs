// What a long line costs its own key and others: node test/scale/measure-line.mjs
// One worker with one partition, on memory storage that is 10 virtual milliseconds away.
import { app } from "perdure";
import { MINUTE, playOnce, range, SECOND } from "../behaviour/scenario.mjs";

const RUNS = 10;
const PERMITS = 9;
const rows = {};

async function measure(stage, waiters) {
  const begun = [];
  const ask = app.activity("ask", {
    concurrency: { limit: 1, key: (tenant) => tenant },
    handler: (tenant) => (tenant === "busy" ? new Promise((finish) => begun.push(finish)) : null),
  });
  app.orchestration("calls", async ({ df }) => {
    const { tenant, count } = df.getInput();
    await Promise.all(range(count).map(() => ask(tenant)));
  });
  const sizes = [];
  let isCounting = false;
  const intercept = async (request, perform) => {
    await stage.sleep(10);
    const result = await perform();
    const isOfLimit = isCounting && JSON.stringify(request.args).includes("@@limit@");
    if (isOfLimit) sizes.push(JSON.stringify([request.args, result]).length);
    return result;
  };
  const { client, hub, run } = await stage.start({ storageProvider: { partitionCount: 1 } }, { intercept });
  const timeOtherKey = async () => {
    const startedAt = stage.clock.elapsed();
    await run("calls", { tenant: "quiet", count: 1 });
    return stage.clock.elapsed() - startedAt;
  };
  const count = waiters / RUNS;
  const startedAt = stage.clock.elapsed();
  await Promise.all(range(RUNS).map(() => client.startNew("calls", { input: { tenant: "busy", count } })));
  const whileJoining = [];
  do whileJoining.push(await timeOtherKey());
  while ((await hub.queues.controlQueues[0].length()) > 20);
  const joinedAfterMs = stage.clock.elapsed() - startedAt;
  await stage.sleep(MINUTE);
  const whileWaiting = await timeOtherKey();
  await stage.sleep(5 * SECOND);

  isCounting = true;
  for (const index of range(PERMITS)) {
    begun[index]();
    await stage.sleep(5 * SECOND);
  }
  rows[waiters] = {
    "requests per permit": sizes.length / PERMITS,
    "characters per permit": Math.round(sizes.reduce((sum, size) => sum + size) / PERMITS),
    "ms to join": joinedAfterMs,
    "other key meanwhile, worst ms": Math.max(...whileJoining),
    "other key afterwards, ms": whileWaiting,
  };
}

for (const waiters of [10, 1000, 100_000]) await playOnce((stage) => measure(stage, waiters));
console.table(rows);
