import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { hubNames } from "#src/store/names";
import { StorageError } from "#src/storage/errors";
import { sleep } from "#src/system/clock";
import { makePrimary } from "#src/ownership/app-lease";
import { createOwnership } from "#src/ownership/create-ownership";
import { microsoftHoldsLeases } from "#src/ownership/microsoft-leases";
import { createVirtualWorld, settingsFrom } from "../support/virtual-process.mjs";

const SECOND = 1000;
const MINUTE = 60 * SECOND;

/** Workers that only record what they own. `overlaps` counts partitions that two live ones held at once. */
function createCrew({ seed, partitionCount = 4, useTable = true } = {}) {
  const world = createVirtualWorld(seed);
  const workers = [];
  const live = () => workers.filter((worker) => worker.isAlive);
  const crew = {
    ...world,
    world,
    overlaps: 0,
    acquisitions: 0,
    loads: () => live().map((worker) => worker.owned.size),
    isCovered: () => new Set(live().flatMap((worker) => [...worker.owned])).size === partitionCount,
    isEven: () => crew.isCovered() && Math.max(...crew.loads()) - Math.min(...crew.loads()) <= 1,
    async join({ version, app, drainMs = 20, ...options } = {}) {
      const storageProvider = { partitionCount, useTablePartitionManagement: useTable };
      const env = app ? { DTFX_APP_NAME: app } : {};
      const settings = settingsFrom({ hubName: "Shop", defaultVersion: version, storageProvider }, { env });
      const worker = Object.assign(world.spawn(options), { settings, owned: new Set(), changes: 0 });
      worker.ownership = createOwnership(worker);
      worker.stop = async () => {
        await world.clock.run(worker.ownership.stop(), { withinMs: 5 * MINUTE });
        worker.kill();
      };
      workers.push(worker);
      const listener = {
        acquired(partition) {
          crew.acquisitions++;
          if (live().some((other) => other.owned.has(partition))) crew.overlaps++;
          worker.owned.add(partition);
        },
        async drain(partition) {
          await sleep(worker.system.clock, drainMs);
          worker.owned.delete(partition);
        },
        changed: () => worker.changes++,
        async met() {},
      };
      await world.clock.run(worker.ownership.start(listener));
      return worker;
    },
  };
  return crew;
}

for (const useTable of [true, false]) {
  describe(useTable ? "table leases" : "blob leases", () => {
    test("a lone worker has every partition once started, also after a restart", async () => {
      const crew = createCrew({ useTable });
      const first = await crew.join();
      assert.equal(first.owned.size, 4);
      await first.stop();
      assert.equal(first.owned.size, 0);
      const second = await crew.join();
      assert.equal(second.owned.size, 4);
      second.kill();
      await crew.clock.advance(40 * SECOND);
      assert.equal((await crew.join()).owned.size, 4);
    });

    test("partitions spread evenly as workers join and leave, and then stay put", async () => {
      const crew = createCrew({ useTable, partitionCount: 16 });
      const workers = [];
      for (let count = 0; count < 6; count++) {
        workers.push(await crew.join());
        await crew.until(crew.isEven, 25 * SECOND);
      }
      const { acquisitions } = crew;
      await crew.clock.advance(5 * MINUTE);
      assert.equal(crew.acquisitions, acquisitions);
      for (const worker of workers.slice(1)) {
        await worker.stop();
        await crew.until(crew.isCovered, 2 * SECOND);
        await crew.until(crew.isEven, 25 * SECOND);
      }
      assert.equal(crew.overlaps, 0);
    });

    test("partitions have an owner within 45 s of a kill, whenever it comes", async () => {
      for (let seed = 0; seed < 12; seed++) {
        const crew = createCrew({ useTable, seed });
        const victim = await crew.join();
        for (let others = 0; others < seed % 4; others++) await crew.join();
        await crew.clock.advance(30 * SECOND + seed * 900);
        victim.kill();
        if (seed % 4 === 0) await crew.join();
        await crew.until(crew.isCovered, 42 * SECOND);
        assert.equal(crew.overlaps, 0);
      }
    });

    test("a slow drain keeps its lease to the end", async () => {
      const crew = createCrew({ useTable });
      const slow = await crew.join({ drainMs: 2 * MINUTE });
      await crew.join();
      await crew.clock.advance(20 * SECOND);
      await slow.stop();
      await crew.until(crew.isCovered, 2 * SECOND);
      assert.equal(crew.overlaps, 0);
    });

    test("clocks that are hours apart settle on an even spread", async () => {
      const crew = createCrew({ useTable });
      for (const skewMs of [0, 180 * MINUTE, -180 * MINUTE]) await crew.join({ skewMs });
      await crew.clock.advance(2 * MINUTE);
      const { acquisitions } = crew;
      await crew.clock.advance(10 * MINUTE);
      assert.ok(crew.isEven());
      assert.equal(crew.acquisitions, acquisitions);
    });

    test("outages and lost replies end in an even spread, and a clean stop", async () => {
      for (let seed = 0; seed < 15; seed++) {
        const crew = createCrew({ useTable, seed });
        let faultRate = 0.25;
        const intercept = async (_request, perform) => {
          if (crew.random.fraction() >= faultRate) return perform();
          const kind = crew.random.fraction();
          if (kind > 0.3) await perform();
          if (kind > 0.6) return perform();
          throw new StorageError("unavailable", "No answer");
        };
        const workers = [];
        for (let count = 0; count < 4; count++) workers.push(await crew.join({ intercept }));
        await crew.clock.advance(MINUTE);
        await workers.pop().stop();
        faultRate = 0;
        await crew.clock.advance(80 * SECOND);
        assert.ok(crew.isEven(), `seed ${seed}: ${crew.loads().join()}`);
        for (const worker of workers) await worker.stop();
        assert.equal((await crew.join()).owned.size, 4, `seed ${seed}`);
      }
    });

    test("an offered partition goes to a worker that accepts the version, and stays there", async () => {
      const crew = createCrew({ useTable, partitionCount: 1 });
      const old = await crew.join({ version: "1.0" });
      const current = await crew.join({ version: "2.0" });
      old.ownership.offer(0, ({ version }) => version === "3.0");
      await crew.clock.advance(MINUTE);
      assert.deepEqual(crew.loads(), [1, 0]);
      old.ownership.offer(0, ({ version }) => version === "2.0");
      await crew.until(() => current.owned.has(0), 2 * SECOND);
      await crew.clock.advance(5 * MINUTE);
      assert.equal(crew.acquisitions, 2);
    });

    test("versions that each need a partition take turns with it", async () => {
      const crew = createCrew({ useTable, partitionCount: 1 });
      const workers = [];
      for (const version of ["1", "2", "3"]) workers.push(await crew.join({ version }));
      const secondsHeld = [0, 0, 0];
      for (let second = 0; second < 120; second++) {
        for (const [index, worker] of workers.entries()) {
          worker.ownership.offer(0, ({ version }) => version !== worker.settings.defaultVersion);
          secondsHeld[index] += worker.owned.size;
        }
        await crew.clock.advance(SECOND);
      }
      assert.ok(Math.min(...secondsHeld) >= 25, String(secondsHeld));
      assert.ok(crew.acquisitions <= 25, String(crew.acquisitions));
      assert.equal(crew.overlaps, 0);
    });

    test("Perdure's own leases are not taken for Microsoft's", async () => {
      const crew = createCrew({ useTable });
      assert.equal(await crew.clock.run(microsoftHoldsLeases(await crew.join())), false);
    });
  });
}

test("an idle worker makes under 30 requests a minute, and only two of many keep watch", async () => {
  const crew = createCrew();
  const requestsPerMinute = async () => {
    await crew.clock.advance(MINUTE);
    const before = crew.world.requestCount;
    await crew.clock.advance(10 * MINUTE);
    return (crew.world.requestCount - before) / 10;
  };
  await crew.join();
  assert.ok((await requestsPerMinute()) < 30);
  for (let count = 1; count < 10; count++) await crew.join();
  assert.ok((await requestsPerMinute()) < 10 * 25 + 2 * 60);
});

test("rows have Microsoft's columns, and the table holds nothing but partitions", async () => {
  const crew = createCrew();
  await crew.join({ version: "1.2" });
  const { items } = await crew.storage.table("ShopPartitions").query({ where: [] });
  assert.deepEqual(
    items.map((row) => [row.partitionKey, row.rowKey]),
    ["00", "01", "02", "03"].map((number) => ["", `shop-control-${number}`]),
  );
  const { CurrentOwner, OwnedSince, LastRenewal, ExpiresAt, ...rest } = items[0].columns;
  assert.equal(typeof CurrentOwner, "string");
  assert.ok(OwnedSince <= LastRenewal);
  assert.equal(ExpiresAt - LastRenewal, 30 * SECOND);
  assert.deepEqual(rest, { IsDraining: false, Engine: "Perdure", WorkerVersion: "1.2" });
});

test("one app at a time processes a hub, and makePrimary swaps them", async () => {
  const crew = createCrew();
  const production = await crew.join({ app: "myapp" });
  const staging = await crew.join({ app: "myapp-staging" });
  await crew.clock.advance(10 * MINUTE);
  assert.deepEqual(crew.loads(), [4, 0]);
  assert.deepEqual([production.ownership.isPrimaryApp, staging.ownership.isPrimaryApp], [true, false]);
  const info = await crew.storage.container("shop-applease").get("shop-appleaseinfo");
  assert.equal(JSON.parse(Buffer.from(info.content)).OwnerId, "1312a8a6-0000-0000-0000-000000000000");

  await crew.clock.run(makePrimary(staging));
  await crew.until(() => staging.owned.size === 4, 30 * SECOND);
  assert.deepEqual([production.ownership.isPrimaryApp, staging.ownership.isPrimaryApp], [false, true]);

  await staging.stop();
  await crew.until(() => production.owned.size === 4, 6 * MINUTE + SECOND);
  assert.equal(crew.overlaps, 0);
});

test("live leases of Microsoft's engine are found in the table and on blobs", async () => {
  const { clock, storage, spawn } = createVirtualWorld();
  const hub = { ...spawn(), settings: settingsFrom({ hubName: "Shop" }) };
  const names = hubNames(hub.settings);
  const holds = () => clock.run(microsoftHoldsLeases(hub));
  assert.equal(await holds(), false);

  const table = storage.table(names.partitionsTable);
  await table.create();
  const columns = { CurrentOwner: "machine", ExpiresAt: new Date(clock.now() + 30 * SECOND) };
  await table.write("", { kind: "insert", rowKey: "shop-control-00", columns });
  assert.equal(await holds(), true);
  await clock.advance(31 * SECOND);
  assert.equal(await holds(), false);

  const container = storage.container(names.leasesContainer);
  await container.create();
  await container.put("intent/shop-control-00", Buffer.from('{"Owner":"machine"}'));
  await container.lease("intent/shop-control-00").acquire("11111111-0000-0000-0000-000000000000", 30);
  assert.equal(await holds(), true);
  await clock.advance(31 * SECOND);
  assert.equal(await holds(), false);
});
