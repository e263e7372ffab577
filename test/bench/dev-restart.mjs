// How long `perdure dev` takes from a save to serving the new code, in the app that `perdure init` makes.
//   npm run bench:dev [-- <saves of each kind>]
import { availableParallelism, loadavg } from "node:os";
import { setTimeout as delay } from "node:timers/promises";
import { link, startDev, write } from "../cli/dev-app.mjs";
import { runPerdure, temporaryFolder } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";

const SAVES = Number(process.argv[2] ?? 10);
/** As a person would leave, and enough for the next process to have been prepared. */
const PAUSE_MS = 2000;

const PROBES = `
  import { app as functions } from "@azure/functions";
  import { app } from "perdure";
  import { edition } from "../edition";

  functions.http("edition", { handler: () => ({ body: edition }) });
  functions.http("stream", {
    handler: () => ({ body: new ReadableStream({ start: (stream) => stream.enqueue(Buffer.from(".")) }) }),
  });
  // Each holds on until the code has changed.
  const work = app.activity("work", {
    async handler({ since, blocks }: { since: string; blocks: boolean }) {
      if (since !== edition) return;
      console.log("working since " + since + ".");
      if (blocks) for (;;);
      await new Promise(() => {});
    },
  });
  app.orchestration("job", function* ({ df }) { yield* work(df.getInput() as never); });
`;

const azurite = await startAzurite();
const root = temporaryFolder();
await runPerdure(root, ["init"]);
link(root, "perdure", "@azure/functions", "tsx");
let edition = 0;
const save = () => write(root, { "src/edition.ts": `export const edition: string = "${++edition}";` });
save();
write(root, { "src/functions/probes.ts": PROBES });
const dev = await startDev(root, azurite);
await dev.serves("/api/edition", String(edition));

async function beginJob(blocks) {
  const id = `job-${edition}`;
  const body = JSON.stringify({ since: String(edition), blocks });
  // A blocked process may never answer.
  fetch(`${dev.origin}/api/durabletask/orchestrators/job/${id}`, { method: "POST", body }).catch(() => {});
  await dev.waitForOutput(new RegExp(`working since ${edition}\\.`));
  return id;
}

const SITUATIONS = {
  idle: () => {},
  "an open stream": () =>
    void fetch(`${dev.origin}/api/stream`)
      .then((open) => open.text())
      .catch(() => {}),
  "a long activity": () => beginJob(false),
  "a blocked event loop": () => beginJob(true),
  "saved again at once": () => {},
};

const spread = (times) => {
  const sorted = times.map(Math.round).toSorted((a, b) => a - b);
  return sorted.length > 0 ? `${sorted[sorted.length >> 1]} (${sorted[0]} to ${sorted.at(-1)})` : "";
};

const rows = {};
for (const [situation, arrange] of Object.entries(SITUATIONS)) {
  const [served, finished] = [[], []];
  for (let run = 0; run < SAVES; run++) {
    const job = await arrange();
    if (situation !== "saved again at once") await delay(PAUSE_MS);
    const savedAt = performance.now();
    save();
    await dev.serves("/api/edition", String(edition));
    served.push(performance.now() - savedAt);
    if (!job) continue;
    while (!/Completed/.test(await dev.get(`/api/durabletask/instances/${job}`))) await delay(20);
    finished.push(performance.now() - savedAt);
  }
  rows[situation] = {
    "served, ms": spread(served),
    "instance finished, ms": spread(finished),
    load: loadavg()[0].toFixed(1),
  };
}
console.log(
  `Median and range of ${SAVES} saves, on Node ${process.version} and ${availableParallelism()} cores:`,
);
console.table(rows);
await dev.stop();
await azurite.stop();
