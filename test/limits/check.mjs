// Checks the limits that take too long or too much memory for `npm test`. Usage: check.mjs [name of a check]...
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { EntityId } from "perdure";
import { eventually } from "../support/app-process.mjs";
import { checkLargeHub } from "./large-hub.mjs";
import { largeText } from "./large-text.mjs";
import { withMemorySite } from "./memory-site.mjs";
import { purgeInMemory } from "./purge-in-memory.mjs";
import { withSite } from "./site.mjs";

const LIMIT = 64 * 1024 * 1024;
const FAN_OUT = 50_000;
const PURGED_ON_AZURITE = 500;
const PATHS = [
  "activity input",
  "activity result",
  "child",
  "event",
  "continueAsNew",
  "entity input",
  "entity state",
];

const digest = (text) => createHash("sha256").update(text).digest("hex");
const seconds = (ms) => `${(ms / 1000).toFixed(2)} s`;

async function time(work) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** Runs one small workflow after another until `work` ends, and describes how long they took. */
async function withLiveTraffic({ run }, work) {
  const times = [];
  let isOver = false;
  const traffic = async () => {
    while (!isOver) times.push(await time(async () => assert.equal(await run("small", 1), 1)));
  };
  await Promise.all([work().finally(() => (isOver = true)), traffic()]);
  times.sort((a, b) => a - b);
  assert.ok(times.at(-1) < 15_000, `A small workflow took ${seconds(times.at(-1))}.`);
  return `${times.length} small workflows beside it: median ${seconds(times[times.length >> 1])}, slowest ${seconds(times.at(-1))}`;
}

const values = () =>
  withSite({}, async ({ client, start, run, result }) => {
    const { origin } = await start();
    const text = largeText(LIMIT);
    const purgeAll = () => client.purgeInstanceHistoryBy({ createdTimeFrom: new Date(0) });
    const report = async (path, work) => {
      console.log(`  64 MiB as ${path}: ${seconds(await time(work))}`);
      await purgeAll();
    };
    const post = (body) =>
      fetch(`${origin}/api/durabletask/orchestrators/identity`, { method: "POST", body });

    await report("input and output", async () => assert.ok((await run("identity", text)) === text));
    await report("HTTP input and output", async () => {
      const { id, statusQueryGetUri } = await (await post(JSON.stringify(text))).json();
      await result(id);
      assert.ok((await (await fetch(statusQueryGetUri)).json()).output === text);
    });
    for (const path of PATHS) {
      await report(path, async () => {
        const id = await client.startNew("carry", { input: { path, size: LIMIT } });
        if (path === "event") await client.raiseEvent(id, "value", text);
        assert.equal(await result(id), digest(path === "continueAsNew" ? text.slice(0, -12) : text));
      });
    }
    const cell = new EntityId("cell", "signalled");
    await report("a client's signal", async () => {
      await client.signalEntity(cell, "set", text);
      assert.ok(
        (await eventually(async () => (await client.readEntityState(cell)).entityState, 300_000)) === text,
      );
    });

    const tooLarge = `${text}x`;
    const attempts = [
      () => client.startNew("identity", { input: tooLarge }),
      () => client.raiseEvent("any", "value", tooLarge),
      () => client.signalEntity(cell, "set", tooLarge),
      ...PATHS.filter((path) => path !== "event").map(
        (path) => () => run("carry", { path, size: LIMIT + 1 }),
      ),
    ];
    const times = [await time(async () => assert.equal((await post(JSON.stringify(tooLarge))).status, 413))];
    for (const attempt of attempts) times.push(await time(() => assert.rejects(attempt, /limit of 64 MiB/)));
    console.log(
      `  one byte more is refused on ${times.length} paths, the slowest in ${seconds(Math.max(...times))}`,
    );
    console.log(`  the app's peak memory: ${await run("memory")} MB`);
  });

async function crashes() {
  for (const kind of ["activity", "orchestrator", "entity"]) {
    await withSite({ recoversQuickly: true }, async ({ launch, run }) => {
      const others = Array.from({ length: 10 }, (_, n) => n);
      const outcomes = Promise.all([run("victim", kind), ...others.map((n) => run("small", n))]);
      let deaths = 0;
      const ms = await time(async () => {
        while (await Promise.race([launch().ended, outcomes.then(() => false)])) assert.ok(++deaths <= 20);
      });
      const [message, ...results] = await outcomes;
      assert.match(message, /ended its worker's process 3 times/);
      assert.deepEqual(results, others);
      console.log(
        `  ${kind}: failed after ${deaths} deaths and ${seconds(ms)}; the ${others.length} other workflows completed`,
      );
    });
  }
}

const fanOut = () =>
  withMemorySite(async (site) => {
    const { client, start, run } = site;
    const app = await start({ heapMegabytes: 384 });
    const id = await client.startNew("wide", { input: FAN_OUT });
    const startedAt = performance.now();
    const traffic = await withLiveTraffic(site, async () => {
      while (!(await client.getStatus(id)).customStatus) {
        assert.ok(
          app.isRunning() && performance.now() - startedAt < 3_600_000,
          "The fan-out did not finish.",
        );
        await delay(1000);
      }
    });
    const megabytes = await run("memory");
    console.log(
      `  ${FAN_OUT} activities: ${seconds(performance.now() - startedAt)}, peak memory ${megabytes} MB; ${traffic}`,
    );
    assert.deepEqual((await client.getStatus(id)).customStatus, { isRight: true });
    assert.ok(megabytes < 512);

    await app.stop();
    const fresh = await start({ heapMegabytes: 384 });
    const ms = await time(async () => {
      await client.terminate(id);
      await assert.rejects(site.result(id), /Terminated/);
    });
    console.log(
      `  terminate on a new process: ${seconds(ms)}, ${fresh.historyQueries} queries of the history`,
    );
    assert.equal(fresh.historyQueries, 0);
  });

async function purge() {
  await withSite({ recoversQuickly: true }, async (site) => {
    const { client, start, result } = site;
    await start();
    for (let first = 0; first < PURGED_ON_AZURITE; first += 50) {
      await Promise.all(
        Array.from({ length: 50 }, async (_, n) =>
          result(await client.startNew("identity", { instanceId: `old-${first + n}` })),
        ),
      );
    }
    const remaining = async () => (await client.getStatusBy({ instanceIdPrefix: "old-" })).length;
    const purgeOn = ({ origin }) =>
      fetch(
        `${origin}/api/durabletask/instances?createdTimeFrom=2000-01-01T00:00:00Z&instanceIdPrefix=old-`,
        { method: "DELETE" },
      );
    let left;
    const traffic = await withLiveTraffic(site, async () => {
      const doomed = await start();
      const interrupted = assert.rejects(purgeOn(doomed));
      while ((await remaining()) > PURGED_ON_AZURITE * 0.6) await delay(200);
      await Promise.all([doomed.stop("SIGKILL"), interrupted]);
      left = await remaining();
      assert.ok((await (await purgeOn(await start())).json()).instancesDeleted >= left);
    });
    assert.equal(await remaining(), 0);
    console.log(
      `  ${PURGED_ON_AZURITE} instances on Azurite: ${left} left by a kill, none by the second purge; ${traffic}`,
    );
  });
  console.log(`  ${await purgeInMemory(100_000)}`);
}

const index = async () => console.log(`  ${await checkLargeHub(1_000_000)}`);

const CHECKS = { values, crashes, "fan-out": fanOut, purge, index };
for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(CHECKS)) {
  assert.ok(Object.hasOwn(CHECKS, name), `The checks are ${Object.keys(CHECKS).join(", ")}.`);
  console.log(name);
  await CHECKS[name]();
}
