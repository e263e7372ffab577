import { tolerating } from "../storage/errors";
import type { Queue, Table } from "../storage/port";
import { formatRow, insertFormat } from "./format";
import type { Hub } from "./hub";

interface Resource {
  readonly name: string;
  readonly kind: "table" | "queue";
  readonly probe: () => Promise<unknown>;
  readonly create: () => Promise<void>;
}

/** The tables and queues that hold the hub's work and do not exist. Only reads. */
export async function missingResources({ storage, trackingStorage, names }: Hub): Promise<Resource[]> {
  const tables = [names.historyTable, names.instancesTable].map((name) => trackingStorage.table(name));
  const queues = [...names.controlQueues, names.workItemQueue].map((name) => storage.queue(name));
  const resources = [...tables.map(ofTable), ...queues.map(ofQueue)];
  const found = await Promise.all(resources.map(exists));
  return resources.filter((_, index) => !found[index]);
}

/** Creates what is missing. Unless the hub `isNew`, that is a loss. */
export async function createMissingResources(hub: Hub, { isNew = false } = {}): Promise<void> {
  const missing = await missingResources(hub);
  await Promise.all(
    missing.map(async (resource) => {
      // Written first: once the resource exists, nothing else shows that it was lost.
      if (!isNew) await noteLoss(hub, resource);
      await resource.create();
    }),
  );
  if (!isNew && missing.length > 0) hub.events.emit("lost");
}

/** Several processes notice one loss, and must not begin its recovery again once the resource is back. */
async function noteLoss({ notes, system }: Hub, resource: Resource): Promise<void> {
  const { kind, name } = resource;
  const earlier = await tolerating(notes.read("lostResource", name), "notFound");
  if (await exists(resource)) return;
  const cause = `The ${kind} ${name} was deleted, with all that it held, and is made anew.`;
  system.logger.error(cause);
  await notes.replace("lostResource", name, { name, cause, foundAt: system.clock.now() }, earlier);
}

async function exists({ probe }: Resource): Promise<boolean> {
  const answered = probe().then(() => true);
  return (await tolerating(answered, "notFound")) ?? false;
}

/** Without its format record, the next process to open the hub would take it for one of Microsoft's. */
export async function restoreFormatRecord(hub: Hub): Promise<void> {
  const { names, format, notes, system } = hub;
  if (await formatRow(hub)) return;
  const cause = `The table ${names.notesTable} was deleted or emptied, and is made anew. The hub has a new key.`;
  system.logger.error(cause);
  // A crash after this loses only the report.
  await insertFormat(hub, format.isTakenOver);
  const loss = { name: names.notesTable, cause, foundAt: system.clock.now(), isRecovered: true };
  await notes.set("lostResource", loss.name, loss);
}

function ofTable(table: Table): Resource {
  return { name: table.name, kind: "table", probe: () => table.get("@", ""), create: () => table.create() };
}

function ofQueue(queue: Queue): Resource {
  return { name: queue.name, kind: "queue", probe: () => queue.length(), create: () => queue.create() };
}
