// The storage floor: a process that makes the storage calls that Perdure's design needs for a workload,
// with rows and messages of about the real size, and runs no engine.
import { createAzureStorage } from "#src/storage/azure/azure-storage";
import { inTurn, repeat, serveJobs } from "../jobs.mjs";
import { Index } from "./index.mjs";
import { Instance } from "./instance.mjs";
import { Nursery } from "./nursery.mjs";
import { completed, ended, episode, marker, raised, scheduled, started } from "./rows.mjs";

const HIDE_SECONDS = 300;

const storage = createAzureStorage({
  settingName: "AzureWebJobsStorage",
  connectionString: process.env.AzureWebJobsStorage,
});
const tables = {
  history: storage.table("FloorHistory"),
  instances: storage.table("FloorInstances"),
  own: storage.table("FloorPerdure"),
  index: storage.table("FloorPerdureIndex"),
};
const queue = storage.queue("floor-control");
await Promise.all([...Object.values(tables), queue].map((resource) => resource.create()));
const nursery = new Nursery(tables.own);
await nursery.write();
const index = new Index(tables.index);

const send = (messages, hideSeconds) => queue.send("m".repeat(100 + 230 * messages), hideSeconds);
const remove = ({ id, popReceipt }) => queue.delete(id, popReceipt);
const times = (length, kind) => Array.from({ length }, () => kind);

/** The rows of each episode of a chain. */
const chainEpisodes = ({ id }, steps) =>
  Array.from({ length: steps + 1 }, (_, step) =>
    episode(id, step === 0 ? started : completed, step === steps ? ended : scheduled),
  );

/** It lives in the nursery until it ends, and touches no queue. */
async function shortRun(steps) {
  const instance = new Instance(tables);
  await Promise.all([instance.writeStatus(), nursery.save(instance.id, 0)]);
  for (let step = 1; step < steps; step++) await nursery.save(instance.id, step);
  await instance.commit(chainEpisodes(instance, steps).flat());
  await instance.writeStatus();
  index.enter();
  nursery.forget(instance.id);
}

/** It leaves the nursery so early that only its anchor, a hidden message, is counted. */
async function longRun(run) {
  const instance = new Instance(tables);
  const [anchor] = await Promise.all([send(1, HIDE_SECONDS), instance.writeStatus()]);
  await run(instance);
  await instance.writeStatus();
  // The result is known by now, and nobody waits for this.
  void remove(anchor);
}

/** Sends a job's messages in envelopes of `inFlight`, while `apply(count)` commits whatever has arrived. */
async function stream({ size, inFlight }, { beforeSend, apply }) {
  const envelopes = Math.ceil(size / inFlight);
  const sending = repeat({ size: envelopes, inFlight: 1 }, async () => {
    await beforeSend?.();
    await send(Math.min(inFlight, size));
  });
  const deletes = [];
  while (deletes.length < envelopes) {
    const arrived = await queue.receive(32, HIDE_SECONDS);
    if (arrived.length === 0) continue;
    await apply(Math.min(arrived.length * inFlight, size - deletes.length * inFlight));
    deletes.push(...arrived.map(remove));
  }
  await Promise.all([sending, ...deletes]);
}

const workloads = {
  orchestrations: (job) => repeat(job, () => shortRun(5)),
  latency: (job) => inTurn(job, () => shortRun(3)),
  chain: ({ size }) =>
    longRun(async (instance) => {
      for (const rows of chainEpisodes(instance, size)) await instance.commit(rows);
    }),
  pipelined: ({ size }) => longRun((instance) => instance.commit(chainEpisodes(instance, size).flat())),
  fanOut: ({ size }) =>
    longRun(async (instance) => {
      await instance.commit(episode(instance.id, started, times(size, scheduled)));
      await instance.commit(episode(instance.id, times(size, completed), ended));
    }),
  events: (job) =>
    longRun(async (instance) => {
      await instance.commit(episode(instance.id, started));
      await stream(job, {
        beforeSend: () => instance.readStatus(),
        apply: (count) => instance.commit(episode(instance.id, times(count, raised))),
      });
    }),
  async signals(job) {
    const entity = new Instance(tables);
    await entity.readHistory();
    async function apply() {
      const rows = [marker, started, marker].map((kind) => kind(entity.id));
      await entity.commit(rows, { fromRow: 0 });
      await entity.writeStatus();
    }
    await stream(job, { apply });
    await entity.readStatus();
  },
};

serveJobs((job) => workloads[job.workload](job));
