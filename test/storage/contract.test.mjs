import { after, before, describe } from "node:test";
import { createAzureStorage } from "#src/storage/azure/azure-storage";
import { createMemoryStorage } from "#src/storage/memory/memory-storage";
import { sleep, systemClock } from "#src/system/clock";
import { seededRandom } from "#src/testing/seeded-random";
import { DrivenClock } from "../support/driven-clock.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { containerContract } from "./contract/containers.mjs";
import { queueContract } from "./contract/queues.mjs";
import { tableContract } from "./contract/tables.mjs";

let namesTaken = 0;

/** `fresh` gives a new, empty queue, table or container, and `missing` one that was never created. */
function contract(getStorage, wait) {
  const subject = (kind) => {
    const missing = () => getStorage()[kind](`${kind}${++namesTaken}`);
    const fresh = async () => {
      const resource = missing();
      await resource.create();
      return resource;
    };
    return { missing, fresh, wait };
  };
  describe("queues", () => queueContract(subject("queue")));
  describe("tables", () => tableContract(subject("table")));
  describe("containers", () => containerContract(subject("container")));
}

for (const unruly of [false, true]) {
  describe(unruly ? "memory storage with shuffled messages and short pages" : "memory storage", () => {
    const clock = new DrivenClock();
    const options = { clock, random: seededRandom(1), shuffleMessages: unruly, shortPages: unruly };
    const storage = createMemoryStorage(options);
    contract(
      () => storage,
      (durationMs) => clock.advance(durationMs),
    );
  });
}

describe("Azure storage on Azurite", () => {
  let azurite;
  let storage;
  before(async () => {
    azurite = await startAzurite({ checkApiVersion: true });
    storage = createAzureStorage(azurite.connection);
  });
  after(() => azurite.stop());
  contract(
    () => storage,
    (durationMs) => sleep(systemClock, durationMs),
  );
});
