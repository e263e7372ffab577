// Three real workers on Azurite share a rate of 5 a second, and each is killed once. Needs POSIX signals.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Command } from "commander";
import { createClient } from "perdure";
import { createApp, startApp, uniqueHubName } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";

const LIMIT = 5;
const WORKERS = 3;
const RUNS = 20;
/** Of every five calls, one is tried twice. */
const ATTEMPTS_PER_CALL = 1.2;
const LEAST_SHARE = 0.9;

const { seconds, recovery } = new Command("npm run chaos:rate --")
  .option("--seconds <number>", "about how long the calls take at the full rate", Number, 300)
  .option(
    "--recovery <seconds>",
    "the lease and both visibility timeouts; 30 is the app's default",
    Number,
    5,
  )
  .parse()
  .opts();
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const azurite = await startAzurite({ tuned: true });
const { connectionString } = azurite;
const hubName = uniqueHubName();
const timeSpan = new Date(recovery * 1000).toISOString().slice(11, 19);
const root = createApp(["test/chaos/rate-app.cjs"], {
  durableTask: {
    hubName,
    perdure: { leaseDuration: timeSpan },
    storageProvider: { controlQueueVisibilityTimeout: timeSpan, workItemQueueVisibilityTimeout: timeSpan },
  },
});
const journal = join(root, "journal.txt");
writeFileSync(journal, "");
// In local development a new worker would not have to wait for a killed one's leases.
const launch = () =>
  startApp(root, { connectionString, env: { RATE_JOURNAL: journal, NODE_ENV: "production" } });
const workers = await Promise.all(Array.from({ length: WORKERS }, launch));

const client = await createClient({ connectionString, hubName });
const input = Math.ceil((seconds * LIMIT) / ATTEMPTS_PER_CALL / RUNS);
const ids = await Promise.all(Array.from({ length: RUNS }, () => client.startNew("askMany", { input })));
for (const [index, worker] of workers.entries()) {
  await sleep((seconds * 1000) / (WORKERS + 1));
  await worker.stop("SIGKILL");
  workers[index] = await launch();
}
const results = [];
for (const id of ids)
  results.push(await client.waitForResult(id, { timeoutInMilliseconds: 2 * seconds * 1000 }));
await Promise.all(workers.map((worker) => worker.stop()));
await azurite.stop();

const beginnings = readFileSync(journal, "utf8")
  .trim()
  .split("\n")
  .map((line) => line.split(" ").map(Number));
const times = beginnings.map(([time]) => time).toSorted((a, b) => a - b);
/** For each beginning, the time until the one that would be one too many. */
const spans = times.slice(LIMIT).map((time, index) => time - times[index]);
const share = spans.length / LIMIT / ((times.at(-1) - times[0]) / 1000);
const pauses = times
  .slice(1)
  .flatMap((time, index) => (time - times[index] > 2000 ? time - times[index] : []));
const percent = (fraction) => `${(fraction * 100).toFixed(1)}%`;
console.table({
  beginnings: times.length,
  "processes that began any": new Set(beginnings.map(([, pid]) => pid)).size,
  [`shortest time for ${LIMIT + 1} beginnings`]: `${Math.min(...spans)} ms`,
  "share of the rate, kills included": percent(share),
  "share in the median second": percent(1000 / spans.toSorted((a, b) => a - b)[spans.length >> 1]),
  "pauses over 2 s": pauses.map((ms) => `${(ms / 1000).toFixed(1)} s`).join(", "),
});
assert.ok(results.every(Boolean), "A run got a wrong answer");
assert.ok(Math.min(...spans) >= 1000, `More than ${LIMIT} began within a second`);
assert.ok(share >= LEAST_SHARE, `Less than ${percent(LEAST_SHARE)} of the rate was reached`);
