// Measures, with default settings on Azurite, how long work pauses when one of two workers goes away.
// Usage: node test/scale/measure-recovery.mjs [rounds]
import { setTimeout as delay } from "node:timers/promises";
import { health } from "#src/observability/health";
import { eventually } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { createRealApp } from "./real-app.mjs";

const rounds = Number(process.argv[2] ?? 3);
const azurite = await startAzurite();

/** The seconds from the signal until the last of the victim's instances runs a step on the other worker. */
async function measure(signal) {
  const app = await createRealApp(azurite);
  const [victim, survivor] = await Promise.all([app.startWorker(), app.startWorker()]);
  await eventually(async () => {
    await delay(500);
    const owners = (await health(app.hub)).partitions.map(({ owner }) => owner);
    return !owners.includes(null) && new Set(owners).size === 2;
  });
  const ids = Array.from({ length: 8 }, (_, index) => `chain-${index}`);
  const steps = Array.from({ length: 1000 }, () => ({ work: 250 }));
  await Promise.all(ids.map((id) => app.start(id, steps)));
  const firstRun = (id, pid, since) =>
    app.runs().find((run) => run.key.startsWith(`${id}/`) && run.pid === pid && run.at > since);
  await eventually(
    () => ids.every((id) => firstRun(id, victim.pid, 0) ?? firstRun(id, survivor.pid, 0)),
    60_000,
  );
  // The signal comes at any point between two renewals.
  await delay(1000 + Math.random() * 10_000);

  const affected = ids.filter((id) => firstRun(id, victim.pid, Date.now() - 1000));
  const signalledAt = Date.now();
  const ended = victim.stop(signal);
  const resumedAt = () => affected.map((id) => firstRun(id, survivor.pid, signalledAt)?.at);
  await eventually(async () => (await delay(500), resumedAt().every(Boolean)), 120_000);
  await Promise.all([ended, survivor.stop()]);
  const keys = app.runs().map(({ key }) => key);
  return {
    signal,
    seconds: (Math.max(...resumedAt()) - signalledAt) / 1000,
    instances: affected.length,
    stepsRunTwice: keys.length - new Set(keys).size,
  };
}

const results = [];
for (let round = 0; round < rounds; round++)
  results.push(...(await Promise.all(["SIGTERM", "SIGKILL"].map(measure))));
console.table(results.toSorted((a, b) => a.signal.localeCompare(b.signal)));
await azurite.stop();
