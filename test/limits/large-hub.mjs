import assert from "node:assert/strict";
import { HubClient } from "#src/client/hub-client";
import { tidyHub } from "#src/client/tidy";
import { startClaim } from "#src/model/claims";
import { recordColumns } from "#src/store/instance-rows";
import { openHub } from "#src/store/open-hub";
import { isIndexBuilt } from "#src/store/run-index/build";
import { createVirtualWorld, settingsFrom } from "../support/virtual-process.mjs";

const HOUR = 3600_000;
const MOST_ROWS = 2000;

/**
 * Gives `count` instances, one a second, to a hub without an index, and has the sweep build one. Every 100th has failed,
 * every 1,000th is running, and each has one of 50 tags. Gives the rows that each question then reads.
 */
export async function checkLargeHub(count) {
  const world = createVirtualWorld();
  const { clock, storage } = world;
  const settings = { ...settingsFrom(), retentionMs: (count - 100) * 1000 };
  await clock.run(openHub({ settings, ...world.spawn() }));
  await storage.table("TestHubNamePerdureIndex").delete("build", "");
  const now = Math.floor(clock.now());
  for (let age = 1; age <= count; age++) await addInstance(world, age, now);

  let rowsRead = 0;
  async function intercept({ resource, operation, args: [query] }, perform) {
    const answer = await perform();
    if (operation === "get") rowsRead++;
    if (operation === "query") rowsRead += answer.items.length;
    // A filter would have storage look at rows that it does not return.
    if (operation === "query" && resource.endsWith("Instances") && query.where.length > 0) rowsRead += count;
    return answer;
  }
  const hub = await clock.run(openHub({ settings, ...world.spawn({ intercept, latencyMs: 0 }) }));
  const { listing } = new HubClient(hub);
  const sweep = (of) => clock.run(tidyHub(of, new AbortController().signal));
  await assert.rejects(clock.run(listing.query({ order: "newest" })), /index is not built yet/);
  await sweep({ ...hub, settings: { ...settings, retentionMs: undefined } });
  assert.ok(await clock.run(isIndexBuilt(hub)));

  const figures = {};
  async function measure(name, most, ask) {
    rowsRead = 0;
    const answer = await clock.run(ask());
    assert.ok((figures[name] = rowsRead) <= most, `${name} read ${rowsRead} rows`);
    return answer;
  }
  const ages = async (name, query) =>
    (await measure(name, MOST_ROWS, () => listing.query(query))).items.map(({ input }) => Number(input));
  const every = (step, length, first = step) => Array.from({ length }, (_, index) => first + index * step);
  assert.deepEqual(await ages("newest", { order: "newest" }), every(1, 100));
  assert.deepEqual(
    await ages("recently failed", { runtimeStatus: ["Failed"], completedFrom: now - HOUR }),
    every(100, 36, 1),
  );
  assert.deepEqual(await ages("one tag", { tags: { customer: "7" } }), every(50, 100, 7));
  const versions = await measure("versions", count / 50, () => listing.countVersions());
  assert.equal(versions.items[0].unfinished + versions.items[0].failed, Math.min(count * 0.011, 5000));
  await measure("the sweep", 5000 + MOST_ROWS, () => tidyHub(hub, new AbortController().signal));
  assert.equal(await clock.run(hub.instances.get(idOf(count - 1))), undefined);
  assert.equal((await clock.run(hub.instances.get(idOf(count - 200)))).status, "Completed");
  return `${count} instances in memory, rows read: ${JSON.stringify(figures)}`;
}

/** Unrelated to the order of their ages. */
const idOf = (age) => ((age * 7919) % 1_000_003).toString(36);

function addInstance({ storage, random }, age, now) {
  const time = now - age * 1000;
  const start = { instanceId: idOf(age), runId: random.id(), name: "order", input: String(age) };
  const status = age % 100 === 1 ? "Failed" : age % 1000 === 2 ? "Running" : "Completed";
  const record = {
    ...startClaim(start, undefined, time, 2),
    status,
    commit: 1,
    completedAt: status === "Running" ? undefined : time,
    tags: { customer: String(age % 50) },
  };
  const columns = recordColumns(record, "TestHubName");
  return storage
    .table("TestHubNameInstances")
    .write(start.instanceId, { kind: "insert", rowKey: "", columns });
}
