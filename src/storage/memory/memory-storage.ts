import { ByName } from "../by-name";
import type { Storage } from "../port";
import { Account, type MemoryStorageOptions, type Resource } from "./account";
import type { StorageDump } from "./dump";
import { MemoryContainer } from "./memory-container";
import { MemoryQueue } from "./memory-queue";
import { MemoryTable } from "./memory-table";

export interface MemoryStorage extends Storage {
  dump(): StorageDump;
}

/** A storage account in memory, with Azure's limits. A request takes effect at once and takes no time. */
export function createMemoryStorage(options: MemoryStorageOptions): MemoryStorage {
  const { contents = { tables: {}, containers: {}, queues: {} } } = options;
  const account = new Account(options, contents.issuedIds ?? 0);
  const tables = new ByName((name) => new MemoryTable(name, account));
  const containers = new ByName((name) => new MemoryContainer(name, account));
  const queues = new ByName((name) => new MemoryQueue(name, account));

  for (const [name, rows] of Object.entries(contents.tables)) tables.get(name).restore(rows);
  for (const [name, blobs] of Object.entries(contents.containers)) containers.get(name).restore(blobs);
  for (const [name, messages] of Object.entries(contents.queues)) queues.get(name).restore(messages);

  return {
    table: tables.get,
    container: containers.get,
    queue: queues.get,
    dump: () => ({
      tables: dumpAll(tables.all()),
      containers: dumpAll(containers.all()),
      queues: dumpAll(queues.all()),
      issuedIds: account.issuedIds,
    }),
  };
}

function dumpAll<Content>(resources: (Resource & { dump(): Content })[]): Record<string, Content> {
  return Object.fromEntries(resources.filter(({ exists }) => exists).map((one) => [one.name, one.dump()]));
}
