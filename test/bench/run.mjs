// The benchmark. README.md in this folder has the method.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Command, InvalidArgumentError } from "commander";
import { buildHarness, hasDotnet } from "../peer/harness.mjs";
import {
  FAILED_IN_LARGE_HUB,
  fillLargeHub,
  runScenario,
  runScript,
  slowActivities,
  startUp,
} from "./measurements.mjs";
import { openResults } from "./results.mjs";
import { withRig } from "./rig.mjs";
import { COMMON_SCENARIOS, ENGINES, SCENARIOS, STYLED_SCENARIOS, STYLES } from "./scenarios.mjs";
import { CASES } from "./virtual/case-list.mjs";

const PARTS = {
  compare: compareEngines,
  styles: compareStyles,
  virtual: measureVirtual,
  startUp: measureStartUp,
  workers: measureWorkers,
  largeHub: measureLargeHub,
  growth: measureGrowth,
};

const options = new Command("npm run bench --")
  .description("Measures Perdure and Microsoft's engine side by side on Azurite.")
  .option("--parts <names>", "what to measure", listOf(oneOf(PARTS)), Object.keys(PARTS))
  .option(
    "--scenarios <names>",
    "for compare, styles and growth",
    listOf(oneOf(SCENARIOS)),
    Object.keys(SCENARIOS),
  )
  .option("--cases <names>", "for virtual", listOf(oneOf(CASES)), Object.keys(CASES))
  .option("--engines <names>", "for compare", listOf(oneOf(ENGINES)), Object.keys(ENGINES))
  .option("--latency <ms,...>", "for compare: what to add to each request", listOf(numberFrom(0)), [0, 10])
  .option("--size <factor>", "multiplies every size but those of virtual", numberFrom(0.001), 1)
  .option("--repeats <count>", "runs of each measurement; 0 only writes the report", numberFrom(0), 3)
  .option("--keep", "count saved runs towards --repeats instead of replacing them")
  .option("--no-build", "use the harness of Microsoft's engine as it was last built")
  .option("--publish", "put the saved figures in docs/performance.md")
  .option("--stock-azurite", "leave Azurite as it is, which slows Microsoft's engine most; use another --out")
  .option("--timeout <seconds>", "gives up a run that takes longer", numberFrom(1), 900)
  .option(
    "--out <folder>",
    "for results.json, results.md and chart.svg",
    fileURLToPath(new URL("results", import.meta.url)),
  )
  .parse()
  .opts();

const results = openResults(options.out);
const rigOptions = { timeoutMs: options.timeout * 1000, tuned: !options.stockAzurite };
const scaled = (size) => Math.ceil(size * options.size);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

for (const part of options.parts) await PARTS[part]();
results.write();
if (options.publish) await results.publish();
console.log(
  `\n${results.tables()}\nSaved in ${join(options.out, "results.md")}, with results.json and chart.svg.`,
);

async function compareEngines() {
  let { engines } = options;
  if (engines.includes("microsoft") && !hasDotnet()) {
    console.log("Microsoft's engine is left out: it needs the .NET SDK, version 10 or later, on the PATH.");
    engines = engines.filter((engine) => engine !== "microsoft");
  }
  if (engines.includes("microsoft") && options.repeats > 0 && options.build) buildHarness();
  for (const delayMs of options.latency) {
    for (const name of options.scenarios) {
      const size = scaled(SCENARIOS[name].size);
      const able = engines.filter((engine) => SCENARIOS[name].engines?.includes(engine) ?? true);
      await onFreshRigs(runScenario, ...able.map((engine) => ({ name, engine, size, delayMs })));
    }
  }
}

/** With no delay added, which would hide a difference. */
async function compareStyles() {
  for (const scenario of options.scenarios.filter((name) => STYLED_SCENARIOS.includes(name))) {
    const size = scaled(SCENARIOS[scenario].size);
    await onFreshRigs(
      (rig, { style }) => runScenario(rig, { name: scenario, engine: "perdure", size, delayMs: 0, style }),
      ...STYLES.map((style) => ({ name: "style", scenario, style, size })),
    );
  }
}

/** One run of each is enough: the clock and the randomness are seeded, so the machine's load does not count. */
function measureVirtual() {
  const subjects = options.cases.flatMap((name) =>
    CASES[name].sizes.map((size) => ({ name: "virtual", case: name, size })),
  );
  const run = (subject) => runScript("virtual/cases.mjs", subject.case, subject.size, rigOptions.timeoutMs);
  return collect(subjects, run, Math.min(options.repeats, 1));
}

/** On memory storage, since Azurite takes longer over each request the more rows it holds. */
async function measureGrowth() {
  for (const scenario of options.scenarios.filter((name) => name in COMMON_SCENARIOS && name !== "latency")) {
    const size = scaled(SCENARIOS[scenario].size);
    const subjects = [1, 10].map((factor) => ({ name: "growth", scenario, size: size * factor }));
    await collect(subjects, (subject) =>
      runScript("perdure/in-memory.mjs", scenario, subject.size, rigOptions.timeoutMs),
    );
  }
}

function measureStartUp() {
  return onFreshRigs(startUp, { name: "startUp" });
}

function measureWorkers() {
  const size = scaled(200);
  return onFreshRigs(slowActivities, ...[1, 2, 4].map((workers) => ({ name: "workers", workers, size })));
}

function measureLargeHub() {
  const size = Math.max(scaled(100_000), FAILED_IN_LARGE_HUB + 1);
  return withRig(rigOptions, (rig) => {
    let filled;
    return collect([{ name: "largeHub", size }], async () => (await (filled ??= fillLargeHub(rig, size)))());
  });
}

function onFreshRigs(measure, ...subjects) {
  return collect(subjects, (subject) => withRig(rigOptions, (rig) => measure(rig, subject)));
}

/** The subjects take turns, so that a slow spell of the machine falls on all of them. */
async function collect(subjects, runOnce, rounds = options.repeats) {
  const runsBySubject = new Map(
    subjects.map((subject) => [subject, options.keep ? [...results.runsOf(subject)] : []]),
  );
  for (let round = 1; round <= rounds; round++) {
    for (const [subject, runs] of runsBySubject) {
      if (runs.length < round) await addRun(subject, runs, runOnce);
    }
  }
}

/** A failed run is reported and saves nothing, and the other measurements go on. */
async function addRun(subject, runs, runOnce) {
  const label = Object.entries(subject)
    .map(([key, value]) => (typeof value === "string" ? value : `${key} ${value}`))
    .join(", ");
  const startedAt = performance.now();
  try {
    runs.push(await runOnce(subject));
    results.save(subject, runs);
    console.log(
      `${label}: run ${runs.length} took ${((performance.now() - startedAt) / 1000).toFixed(1)} s in all`,
    );
  } catch (error) {
    console.error(`${label}: FAILED. ${error.cause?.message ?? error.message}`);
    process.exitCode = 1;
  }
}

function listOf(parse) {
  return (text) => text.split(",").map(parse);
}

function oneOf(choices) {
  return (name) => {
    if (Object.hasOwn(choices, name)) return name;
    throw new InvalidArgumentError(`Choose from ${Object.keys(choices).join(", ")}.`);
  };
}

function numberFrom(least) {
  return (text) => {
    if (text !== "" && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`It must be a number, at least ${least}.`);
  };
}
