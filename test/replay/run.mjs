import assert from "node:assert/strict";
import { OpenTasks } from "#src/model/open-tasks";
import { finished } from "#src/model/paused";
import { restoreExecution } from "#src/replay/execution";
import { describeFailure } from "#src/replay/failures";

export const START = Date.UTC(2024, 0, 1);
export const DAY = 86_400_000;
export const OPTIONS = {
  maxActions: 100_000,
  defaultVersion: undefined,
  defaultHttpPollingIntervalMs: 30_000,
};

export const after = (df, ms) => df.createTimer(new Date(df.currentUtcDateTime.getTime() + ms));
export const raised = (name, value) => ({ type: "EventRaised", name, input: JSON.stringify(value) });
export const started = (fields) => ({
  type: "ExecutionStarted",
  instanceId: "order-1",
  executionId: "run1",
  name: "checkout",
  input: undefined,
  ...fields,
});

/** What arrives when `action` succeeds, or its timer fires. */
export function success(action, value) {
  const { id: taskId, fireAt } = action;
  const result = JSON.stringify(value);
  if (action.type === "TimerCreated") return { type: "TimerFired", taskId, fireAt };
  if (action.type === "EventSent") return raised(JSON.parse(action.input).id, { result });
  return { type: action.type.replace(/Scheduled|Created/, "Completed"), taskId, result };
}

export function failure(action, error = new Error(`task ${action.id} failed`)) {
  const details = describeFailure(error);
  if (action.type === "EventSent") {
    const response = { result: JSON.stringify(error.message), exceptionType: "Error", failure: details };
    return raised(JSON.parse(action.input).id, response);
  }
  const type = action.type.replace(/Scheduled|Created/, "Failed");
  return { type, taskId: action.id, reason: error.message, failure: details };
}

/** An action in a few words, such as `0 charge` or `1 timer 5000`. */
function brief(action) {
  if (action.type === "TimerCreated") return `${action.id} timer ${action.fireAt - action.timestamp}`;
  if (action.type !== "EventSent") return `${action.id} ${action.name}`;
  const { op, lockset } = JSON.parse(action.input);
  return `${action.id} ${lockset ? "lock" : (op ?? action.name)} ${action.instanceId}`;
}

const comparable = (episode) =>
  JSON.parse(JSON.stringify(episode, (key, value) => (key === "stackTrace" ? undefined : value)));

/**
 * An execution driven by hand, with its history kept as the engine keeps it. Every episode is also run on
 * a cold replay of that history, which must give the same result.
 */
export class Run {
  now = START;
  history = [];
  actions = new Map();

  /** `orchestrator` takes `df`. With `history`, the run takes that up instead of starting. */
  constructor(orchestrator, { options, history, ...start } = {}) {
    this.options = { ...OPTIONS, ...options };
    if (history) this.history = [...history];
    for (const row of this.history) if ("id" in row) this.actions.set(row.id, row);
    this.begun = this.drive(this.#begin(orchestrator, history ? undefined : started(start)));
  }

  /** Gives each step what it yields. With a generator for an orchestrator, that is never paused. */
  drive(steps) {
    let next = steps.next();
    while (!next.done) next = steps.next(next.value);
    return this;
  }

  /** The latest episode's actions, in brief. */
  get asked() {
    return this.episode.actions.map(brief);
  }

  get output() {
    assert.equal(this.episode.ending?.kind, "completed", JSON.stringify(this.episode));
    return JSON.parse(this.episode.ending.result ?? "null");
  }

  get failure() {
    assert.equal(this.episode.ending?.kind, "failed", JSON.stringify(this.episode));
    return this.episode.ending.failure;
  }

  deploy(orchestrator) {
    this.orchestrator = orchestrator;
    this.execution = this.restore();
    return this;
  }

  restore() {
    return restoreExecution(this.orchestrator, this.history, this.options);
  }

  /** As in the engine, the history says which tasks are open, and the code which timers it has cancelled. */
  openActions(execution = this.execution) {
    const { tasks, entityRequests } = new OpenTasks(this.history);
    const isOpen = ({ type, id, name, input }) =>
      type === "EventSent" ? name === "op" && entityRequests.has(JSON.parse(input).id) : tasks.has(id);
    const ids = [...this.actions.values()].filter(isOpen).map(({ id }) => id);
    return ids.sort((a, b) => a - b).flatMap((id) => execution.openAction(id) ?? []);
  }

  openAction(id, execution) {
    return this.openActions(execution).find((action) => action.id === id);
  }

  complete(id, value) {
    const action = this.actions.get(id);
    this.now = Math.max(this.now, action.fireAt ?? 0);
    return this.step(success(action, value));
  }

  fail(id, error) {
    return this.step(failure(this.actions.get(id), error));
  }

  raise(name, value) {
    return this.step(raised(name, value));
  }

  step(...arrivals) {
    return this.drive(this.#step(arrivals));
  }

  rewind() {
    return this.drive(this.#rewind());
  }

  *#begin(orchestrator, start) {
    this.orchestrator = orchestrator;
    this.execution = yield this.restore();
    if (start) yield* this.#step([start]);
  }

  *#step(arrivals) {
    const cold = yield this.restore();
    const earlier = [...this.history];
    const { format } = this.options;
    this.#record({ type: "OrchestratorStarted", ...(format && earlier.length === 0 && { format }) });
    yield* this.#finishEpisode(cold, arrivals, earlier);
  }

  *#rewind() {
    const data = (yield this.restore()).planRewind("fixed");
    this.#record({ type: "OrchestratorStarted" }, { type: "GenericEvent", data });
    this.execution = yield this.restore();
    yield* this.#finishEpisode(yield this.restore(), []);
  }

  *#finishEpisode(cold, events, earlier) {
    const arrivals = events.map((event) => ({ timestamp: this.now, ...event }));
    this.episode = yield this.execution.advance(this.now, arrivals);
    if (this.episode.needsReplay) {
      this.execution = yield restoreExecution(this.orchestrator, earlier, this.options);
      this.episode = yield this.execution.advance(this.now, arrivals);
    }
    assert.deepEqual(comparable(yield cold.advance(this.now, arrivals)), comparable(this.episode));
    const { actions, ending } = this.episode;
    for (const action of actions) {
      assert.ok(!this.actions.has(action.id), `id ${action.id} was used twice`);
      this.actions.set(action.id, action);
    }
    this.#record(...arrivals, ...actions.map(asStored));
    const status = ending?.kind === "failed" ? "Failed" : "Completed";
    if (ending) this.#record({ type: "ExecutionCompleted", id: this.history.length, status });
    this.#record({ type: "OrchestratorCompleted" });
  }

  #record(...events) {
    for (const event of events) this.history.push({ timestamp: this.now, ...event });
  }
}

/** For an orchestrator of either style. */
export class AsyncRun extends Run {
  static async start(orchestrator, options) {
    return new AsyncRun(orchestrator, options).begun;
  }

  async step(...arrivals) {
    return super.step(...arrivals);
  }

  async rewind() {
    return super.rewind();
  }

  async drive(steps) {
    let next = steps.next();
    while (!next.done) next = steps.next(await finished(next.value));
    return this;
  }
}

function asStored(action) {
  return action.type === "EventSent"
    ? action
    : { ...action, input: undefined, timeoutMs: undefined, rewinds: undefined };
}

/** A history of Microsoft's engine, from the rows of each episode. */
export function microsoftHistory(...episodes) {
  return episodes
    .flatMap((rows) => [
      { type: "OrchestratorStarted", format: 0 },
      ...rows,
      { type: "OrchestratorCompleted" },
    ])
    .map((row) => ({ timestamp: START, ...row }));
}
