import { readdirSync } from "node:fs";
import { awaiting } from "./topics/common.mjs";

// A topic has some of the app's functions, the workloads that use them, and the situations that they bring about.
const folder = new URL("topics/", import.meta.url);
const TOPICS = await Promise.all(
  readdirSync(folder)
    .toSorted()
    .map((file) => import(new URL(file, folder).href)),
);

export const topicSituations = TOPICS.flatMap(({ situations = [] }) => situations);

const gather = (kind) => Object.assign({}, ...TOPICS.map((topic) => topic[kind]));

const orchestrators = gather("orchestrators");
/** `Task.any` cannot be awaited. */
const canBeAwaited = (code) =>
  code.constructor.name === "GeneratorFunction" && !String(code).includes("Task.any");
const awaitedGenerators = Object.fromEntries(
  Object.entries(orchestrators).flatMap(([name, code]) =>
    canBeAwaited(code) ? [[name, awaiting(code)]] : [],
  ),
);
const entities = gather("entities");
const activities = gather("activities");
const checks = gather("checks");

/** Each drives instances under its own `id` through a client that can fail, and checks what comes of them. */
export const workloads = gather("workloads");
/** Those of limits, schedules and talking to a running instance. They have a draw of their own. */
export const featureWorkloads = gather("featureWorkloads");

const FUNCTIONS = { orchestrator: orchestrators, activity: activities, entity: entities };

const isIn = ({ hasAdded }, kind, name) => name in FUNCTIONS[kind] && (hasAdded || !name.startsWith("added"));

const functionsIn = (release) =>
  Object.entries(FUNCTIONS).flatMap(([kind, byName]) =>
    Object.keys(byName).flatMap((name) => (isIn(release, kind, name) ? [{ kind, name }] : [])),
  );
const [SMALLER_RELEASE, LARGER_RELEASE] = [false, true].map((hasAdded) => functionsIn({ hasAdded }));

/** What a process says of its release. A stranger is another app, whose functions have the same names. */
export function listOf(sim, release) {
  const functions = release.hasAdded ? LARGER_RELEASE : SMALLER_RELEASE;
  const app = release.isStranger ? "stranger" : "ours";
  return { app: sim.isShared ? app : undefined, functions };
}

/** The app's functions as one worker runs them. */
export function programFor(sim, process, workerVersion) {
  const die = () => {
    process.kill();
    return new Promise(() => {});
  };
  const host = { sim, process, die };
  const checkApp = (name) => sim.require(!process.isStranger, `Another app ran ${name}`);
  const code = {
    orchestrator: (name, df) => {
      checkApp(name);
      sim.orchestratorRan(df.version, workerVersion);
      const awaited = sim.awaitsGenerators && awaitedGenerators[name];
      if (awaited) sim.reach("a generator's tasks are awaited");
      return (awaited || orchestrators[name])(df, host);
    },
    entity: async (name, df) => entities[name](df, host),
    activity: async (name, call) => {
      checkApp(name);
      return JSON.stringify(await sim.activityRuns.watch(call, process, () => activities[name](call, host)));
    },
  };
  const lookUp = (kind) => (name) =>
    isIn(process, kind, name) ? (given) => code[kind](name, given) : undefined;
  return {
    list: listOf(sim, process),
    orchestrator: lookUp("orchestrator"),
    entity: lookUp("entity"),
    activity: lookUp("activity"),
    checks: {
      orchestration: (name) => checks.orchestration[name],
      event: (name) => checks.event[name],
      update: () => undefined,
    },
    isPipelined: (name) => name.startsWith("pipelined"),
    ...Object.assign({}, ...TOPICS.map((topic) => topic.programParts?.(host))),
  };
}
