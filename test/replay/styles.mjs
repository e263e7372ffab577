import fc from "fast-check";
import { CanceledError, EntityId } from "#src/api/programming-model";

// The programs of programs.mjs, written out once as a generator and once as async code would have them.

const COUNTER = new EntityId("counter", "one");

function leafTask(df, node, path) {
  const retry = { firstRetryIntervalInMilliseconds: 500, maxNumberOfAttempts: node.attempts };
  switch (node.kind) {
    case "activity":
      return node.attempts ? df.callActivityWithRetry(path, retry) : df.callActivity(path);
    case "child":
      return node.attempts ? df.callSubOrchestratorWithRetry(path, retry) : df.callSubOrchestrator(path);
    case "entity":
      return df.callEntity(COUNTER, path);
    case "timer":
      return df.sleep(node.ms);
    default:
      return df.waitForExternalEvent(node.name, { timeoutMs: node.timeoutMs });
  }
}

const membersOf = (node, path, build) => node.members.map((member, at) => build(member, `${path}/${at}`));
const isFlat = (node) => node.members.every(({ members }) => !members);

function show(value) {
  if (Array.isArray(value)) return value.map(show);
  if (value instanceof Error) return value.message;
  if (value?.status) return { [value.status]: show(value.reason ?? value.value) };
  // The winner of a `Task.any`.
  if (value?.then) return { [value.isFaulted ? "lost" : "won"]: show(value.result) };
  return value?.won === undefined ? (value ?? null) : { won: show(value.won) };
}

/** What the two styles share: the tasks made so far, and a trace of all that the code has seen. */
function scriptOf(df) {
  const leaves = [];
  const trace = [];
  return {
    trace,
    leaf: (node, path) => leaves[leaves.push(leafTask(df, node, path)) - 1],
    note: (value) => {
      trace.push([show(value), df.currentUtcDateTime.getTime(), df.newGuid(), df.random()]);
      df.setCustomStatus(trace.at(-1).slice(1));
    },
    before: (around) => {
      if (around === "signal") df.signalEntity(COUNTER, "signal");
      if (around === "cancel") for (const task of leaves.splice(0)) task.cancel();
    },
  };
}

export const asGenerator = (program) =>
  function* (df) {
    const { trace, leaf, note, before } = scriptOf(df);
    const build = (node, path) => {
      if (!node.members) return leaf(node, path);
      const options = isFlat(node) ? { concurrency: node.concurrency } : undefined;
      return df.Task[node.kind](membersOf(node, path, build), options);
    };
    for (const [index, { task, onError, around }] of program.entries()) {
      before(around);
      try {
        note(yield build(task, `step${index}`));
        if (around !== "lock") continue;
        const lock = yield df.lock(COUNTER);
        try {
          note(yield df.callEntity(COUNTER, `locked${index}`));
        } finally {
          lock.release();
        }
      } catch (error) {
        note(error);
        if (onError === "compensate") yield df.callActivity(`undo${index}`);
        if (onError !== "carry on") throw error;
      }
    }
    return trace;
  };

const COMBINATORS = {
  allSettled: (members) => Promise.allSettled(members),
  any: (members) =>
    Promise.race(members).then(
      (won) => ({ won: won ?? null }),
      (error) =>
        error instanceof CanceledError && !/task/.test(error.message)
          ? Promise.reject(error)
          : { lost: error.message },
    ),
  /** As `Task.all` does, it waits for every member. */
  all(members) {
    const errors = [];
    const watched = members.map((member) =>
      member.catch((error) => Promise.reject(errors[errors.push(error) - 1])),
    );
    return Promise.allSettled(watched).then((outcomes) =>
      errors.length > 0 ? Promise.reject(errors[0]) : outcomes.map(({ value }) => value),
    );
  },
};

async function runSteps(df, { leaf, note, before }, program, prefix, combinators) {
  const build = (node, path) => {
    if (!node.members) return leaf(node, path);
    if (!isFlat(node))
      return combinators[node.kind](membersOf(node, path, (...member) => build(...member).then()));
    const members = membersOf(node, path, build);
    if (node.kind === "any" || !node.concurrency) return combinators[node.kind](members);
    return df.Task[node.kind](members, { concurrency: node.concurrency });
  };
  for (const [index, { task, onError, around }] of program.entries()) {
    before(around);
    try {
      note(await build(task, `${prefix}step${index}`));
      if (around !== "lock") continue;
      const lock = await df.lock(COUNTER);
      try {
        note(await df.callEntity(COUNTER, `locked${index}`));
      } finally {
        lock.release();
      }
    } catch (error) {
      note(error);
      if (onError === "compensate") await df.callActivity(`${prefix}undo${index}`);
      if (onError !== "carry on") throw error;
    }
  }
}

export const asAsync = (program) => async (df) => {
  const script = scriptOf(df);
  await runSteps(df, script, program, "", COMBINATORS);
  return script.trace;
};

/** Programs that run side by side, each begun after some promise jobs, and how the code waits for them. */
export const branchesOf = (programs) =>
  fc.record({
    branches: fc.array(fc.record({ program: programs, delay: fc.nat(3) }), { minLength: 2, maxLength: 3 }),
    join: fc.constantFrom("all", "allSettled", "race", "any", "one by one"),
  });

/** It has no counterpart among generators. */
export const withBranches =
  ({ branches, join }) =>
  async (df) => {
    const script = scriptOf(df);
    const plain = { ...COMBINATORS, all: (members) => Promise.all(members) };
    const running = branches.map(async ({ program, delay }, index) => {
      for (let job = 0; job < delay; job++) await Promise.resolve();
      await runSteps(df, script, program, `branch${index}/`, plain);
    });
    if (join === "one by one") for (const branch of running) await branch;
    else await Promise[join](running);
    return script.trace;
  };
