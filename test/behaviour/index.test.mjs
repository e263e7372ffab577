// The index through crashes, faults and upgrades.
import assert from "node:assert/strict";
import { test } from "node:test";
import { app } from "perdure";
import { health } from "#src/observability/health";
import { isIndexBuilt } from "#src/store/run-index/build";
import { checkLargeHub } from "../limits/large-hub.mjs";
import { MINUTE, never, outage, playOnce, range, scenario, SECOND, storageScenario } from "./scenario.mjs";

const INDEX = "TestHubNamePerdureIndex";
const STATUSES = ["Pending", "Running", "Suspended", "Completed", "Failed", "Terminated"];

function register(onRun = () => {}) {
  app.activity("work", { handler: onRun });
  app.orchestration("order", function* ({ df }) {
    yield df.callActivity("work");
    if (df.getInput() === "waits") yield df.waitForExternalEvent("go");
    if (df.getInput() === "fails") throw new Error("no");
  });
}

/** Counts are read from the index alone, so unlike a list they cannot hide or mend a wrong entry. */
async function assertIndexAgrees({ hubClient: { listing } }, message) {
  const { items } = await listing.query({ order: "id", withHalfPurged: true });
  const filters = [{}, { tags: { shop: "1" } }, ...STATUSES.map((status) => ({ runtimeStatus: [status] }))];
  for (const filter of filters) {
    const { length } = items.filter(
      ({ runtimeStatus, tags }) =>
        (!filter.tags || tags) && (filter.runtimeStatus?.includes(runtimeStatus) ?? true),
    );
    assert.equal((await listing.count(filter)).count, length, `${JSON.stringify(filter)} ${message}`);
  }
}

const tags = { shop: "1" };
const requests = {
  "a start": ({ client }) => client.startNew("order", { instanceId: "new", input: "waits", tags }),
  "the reuse of an id": ({ client }) => client.startNew("order", { instanceId: "failed" }),
  "a rewind": ({ client }) => client.rewind("failed", "again", { force: true }),
  "a purge": ({ client }) => client.purgeInstanceHistory("failed"),
  "a termination": ({ client }) => client.terminate("waiting"),
};

for (const [name, request] of Object.entries(requests)) {
  test(`the index is right after a crash at any write of ${name}`, async () => {
    for (let fatal = 1, hasCrashed = true; hasCrashed; fatal++) {
      await playOnce(async (stage) => {
        register();
        let writes = -Infinity;
        const intercept = ({ writes: isWrite, resource, operation }, perform, process) => {
          const counts = isWrite && operation !== "receive" && !/Partitions$|Perdure$/.test(resource);
          if (counts && ++writes === fatal) process.kill();
          return process.isAlive ? perform() : never();
        };
        const doomed = await stage.start({}, { intercept });
        await doomed.fail("order", "fails", { instanceId: "failed", tags });
        await doomed.client.startNew("order", { instanceId: "waiting", input: "waits", tags });
        await stage.sleep(15 * SECOND);
        writes = 0;
        void request(doomed);
        await stage.sleep(3 * SECOND);
        hasCrashed = !doomed.isAlive;
        doomed.kill();

        const survivor = await stage.start();
        await stage.sleep(45 * SECOND);
        await survivor.sweep();
        await stage.sleep(45 * SECOND);
        await assertIndexAgrees(survivor, `after write ${fatal}`);
        assert.ok(hasCrashed || fatal > 3);
      });
    }
  });
}

scenario(
  "an entry that comes after its run's purge is kept out, and nothing of the run stays",
  async (stage) => {
    register();
    const intercept = async ({ resource, operation }, perform) => {
      if (resource === INDEX && operation === "transact") await stage.sleep(10 * SECOND);
      return perform();
    };
    const worker = await stage.start({}, { intercept });
    const operator = await stage.start({}, { isWorker: false });
    await worker.fail("order", "fails", { instanceId: "a", tags });
    await operator.client.purgeInstanceHistory("a");
    await stage.sleep(MINUTE);
    await assertIndexAgrees(operator);
    await stage.sleep(30 * MINUTE);
    assert.deepEqual(
      stage.storage.dump().tables[INDEX].map(({ partitionKey }) => partitionKey),
      ["build"],
    );
  },
);

scenario("while the index cannot be written, runs go on and nothing runs twice", async (stage) => {
  let [runs, isDown] = [0, false];
  register(() => stage.sleep(3 * SECOND).then(() => runs++));
  const intercept = ({ resource }, perform) =>
    isDown && resource === INDEX ? Promise.reject(outage()) : perform();
  const worker = await stage.start({}, { intercept });
  isDown = true;
  await Promise.all(range(3).map(() => worker.run("order", undefined, { tags })));
  await stage.sleep(MINUTE);
  isDown = false;
  await stage.sleep(5 * MINUTE);
  await assertIndexAgrees(worker);
  assert.equal(runs, 3);
});

storageScenario("an index that is deleted is built anew, and lists are right meanwhile", async (stage) => {
  register();
  const worker = await stage.start();
  for (const instanceId of ["b", "c", "a"]) await worker.run("order", undefined, { instanceId, tags });
  await worker.hub.index.flush();
  const table = stage.storage.table(worker.hub.names.indexTable);
  for (const { partitionKey, rowKey } of (await table.query({ where: [] })).items)
    await table.delete(partitionKey, rowKey);
  const newest = async () =>
    (await worker.client.listInstances({ order: "newest" })).items.map(({ instanceId }) => instanceId);

  assert.deepEqual([await isIndexBuilt(worker.hub), await newest()], [false, ["a", "c", "b"]]);
  await worker.sweep();
  assert.deepEqual([await isIndexBuilt(worker.hub), await newest()], [true, ["a", "c", "b"]]);
  await assertIndexAgrees(worker);
});

scenario(
  "the index is built once no worker of format 1 is left, over what such a worker changed",
  async (stage) => {
    register();
    await stage.start({}, { isWorker: false });
    await stage.pretendOldWorker(10 * MINUTE);
    await stage.storage.table(INDEX).delete("build", "");
    const worker = await stage.start();
    await worker.client.startNew("order", { instanceId: "a", input: "waits" });
    await worker.fail("order", "fails", { instanceId: "purged" });
    await stage.sleep(MINUTE);
    const instances = stage.storage.table("TestHubNameInstances");
    await instances.delete("purged", "");
    const { columns } = await instances.get("a", "");
    const ended = {
      ...columns,
      RuntimeStatus: "Failed",
      CompletedTime: new Date(0),
      PerdureRevision: undefined,
    };
    await instances.write("a", { kind: "upsert", rowKey: "", columns: ended });

    await worker.sweep();
    const notices = async () => String((await health(worker.hub)).notices);
    assert.match(await notices(), /index/);
    await stage.until(() => isIndexBuilt(worker.hub), 40 * MINUTE);
    assert.doesNotMatch(await notices(), /index/);
    await assertIndexAgrees(worker);
  },
);

test("in a large hub, lists, counts and the sweep read little", () => checkLargeHub(12_000));
