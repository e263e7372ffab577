import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { createAzureStorage } from "#src/storage/azure/azure-storage";
import { systemClock } from "#src/system/clock";
import { silentLogger } from "#src/system/logger";
import { systemRandom } from "#src/system/random";
import { makePrimary } from "#src/ownership/app-lease";
import { createOwnership } from "#src/ownership/create-ownership";
import { microsoftHoldsLeases } from "#src/ownership/microsoft-leases";
import { eventually, uniqueHubName } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { settingsFrom } from "../support/virtual-process.mjs";

const azurite = await startAzurite();
after(() => azurite.stop());

describe("on Azurite", { concurrency: true }, () => {
  for (const useTablePartitionManagement of [true, false]) {
    const kind = useTablePartitionManagement ? "table" : "blob";
    test(`${kind} leases are shared, handed on, and given up to another app`, async (context) => {
      const durableTask = {
        hubName: uniqueHubName(),
        storageProvider: { useTablePartitionManagement },
        appLeaseOptions: { renewInterval: "00:00:01" },
        perdure: { leaseDuration: "00:00:15" },
      };
      const warnings = [];
      const logger = { ...silentLogger, warn: (...entry) => warnings.push(entry) };
      async function join(app) {
        const hub = {
          settings: settingsFrom(durableTask, { env: { DTFX_APP_NAME: app } }),
          system: { clock: systemClock, random: systemRandom, logger },
          storage: createAzureStorage(azurite.connection),
        };
        const [ownership, owned] = [createOwnership(hub), new Set()];
        context.after(() => ownership.stop());
        await ownership.start({
          acquired: (partition) => owned.add(partition),
          drain: async (partition) => void owned.delete(partition),
          changed() {},
          async met() {},
        });
        return { hub, ownership, owned };
      }

      const first = await join("production");
      assert.equal(first.owned.size, 4);
      assert.equal(await microsoftHoldsLeases(first.hub), false);
      const second = await join("production");
      const staging = await join("staging");
      await eventually(() => first.owned.size === 2 && second.owned.size === 2);
      await first.ownership.stop();
      await eventually(() => second.owned.size === 4);
      assert.equal(staging.owned.size, 0);
      await makePrimary(staging.hub);
      await eventually(() => staging.owned.size === 4 && second.owned.size === 0);
      assert.deepEqual(warnings, []);
    });
  }
});
