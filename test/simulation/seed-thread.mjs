import { setFlagsFromString } from "node:v8";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { startCoverage } from "./coverage.mjs";
import { useLightAbortSignals } from "./light-abort.mjs";
import { mutate } from "./mutations.mjs";

const LONGEST_TEXT_IN_A_TRACE = 200;
/** A loop that sets no timer never meets the limit on virtual time. */
const LONGEST_SEED_SECONDS = 30;

/** Collects garbage seldom, and keeps the code that only a few seeds run. A new thread reads these. */
const V8_FLAGS = ["--min-semi-space-size=32", "--heap-growing-percent=600", "--no-flush-bytecode"];
const resourceLimits = { maxYoungGenerationSizeMb: 96 };

/** A thread with its own copy of the engine, which can be mutated. It runs one seed at a time. */
export class SeedThread {
  #worker;
  #answer;

  /** `options` are `{ without, only, trace, coverage }`. */
  constructor(options) {
    this.options = options;
  }

  /** Gives `{ reached }` or `{ failure }`, or neither for a seed that `only` passes over. An error that nothing catches ends the thread, and fails its seed. */
  async run(seed, only = this.options.only) {
    const giveUp = setTimeout(() => {
      void this.#worker.removeAllListeners("message").terminate();
      this.#worker = undefined;
      this.#answer({
        failure: describe(new Error(`It still ran after ${LONGEST_SEED_SECONDS} s of real time.`)),
      });
    }, LONGEST_SEED_SECONDS * 1000);
    return this.#ask({ seed, only }).finally(() => clearTimeout(giveUp));
  }

  /** By file, which characters never ran. */
  async takeCoverage() {
    return (await this.#ask({})).coverage;
  }

  async close() {
    await this.#worker?.terminate();
  }

  #ask(question) {
    this.#worker ??= new Worker(new URL(import.meta.url), { workerData: this.options, resourceLimits })
      .on("message", (message) =>
        typeof message === "string" ? console.log(message) : this.#answer(message),
      )
      .on("error", (error) => {
        this.#worker = undefined;
        this.#answer({ failure: describe(error) });
      });
    this.#worker.postMessage(question);
    return new Promise((resolve) => (this.#answer = resolve));
  }
}

function describe(error) {
  return { summary: String(error?.message ?? error).split("\n")[0], stack: error?.stack };
}

function trace(ms, who, what, fields) {
  const shorten = (_, value) =>
    typeof value === "string" && value.length > LONGEST_TEXT_IN_A_TRACE
      ? `${value.slice(0, LONGEST_TEXT_IN_A_TRACE)}… (${value.length} characters)`
      : value;
  parentPort.postMessage(`${ms} ${who} ${what} ${fields ? JSON.stringify(fields, shorten) : ""}`);
}

async function serve(options) {
  useLightAbortSignals();
  if (options.without) mutate(options.without);
  const takeCoverage = options.coverage && (await startCoverage());
  const { simulate } = await import("./simulation.mjs");
  parentPort.on("message", async ({ seed, only }) => {
    if (seed === undefined) return parentPort.postMessage({ coverage: await takeCoverage() });
    const result = await simulate(seed, options.trace ? trace : undefined, only).then(
      (reached) => ({ reached }),
      (error) => ({ failure: describe(error) }),
    );
    return parentPort.postMessage(result);
  });
}

if (isMainThread) for (const flag of V8_FLAGS) setFlagsFromString(flag);
else await serve(workerData);
