/** How long after the commit that cancels it an activity may still begin, or run unsignalled, when nothing fails. */
const NOTICE_MS = 5000;

const BEGINNINGS = new Set(["TaskScheduled", "SubOrchestrationInstanceCreated"]);
const ENDS = /^(Task|SubOrchestrationInstance)(Completed|Failed)$/;

const WAITS = {
  "a retry's pause is cancelled": /^retry of/,
  "a wait for a timer is cancelled": /^timer/,
  "a wait for an event is cancelled": /^event/,
  "a wait for a lock is cancelled": /^lock/,
  "a wait for cancelled work is cancelled": /^the cancelled/,
  "a suspended run is cancelled": /^resume/,
  "a delayed start is cancelled": /^its start/,
};

export const auditedCancellations = [
  ...Object.keys(WAITS),
  "a local activity is cancelled as it runs",
  "a queued activity is cancelled as it runs",
  "a local activity is cancelled before it begins",
  "a queued activity is cancelled before it begins",
  "a spilled activity is cancelled",
  "a cancellation is carried into the next execution",
  "a child is cancelled before it has started",
];

/**
 * Whatever fails, a run records one cancellation at most, and its history has the end of all earlier work before any
 * clean-up. A second copy of an activity may then still be running, so the rest is checked only where nothing fails.
 */
export class CancellationAudit {
  #sim;
  /** By run id, the History row of its cancellation. */
  #requests = new Map();
  /** The executions that have yet to record the cancellation which the one before them did not hear. */
  #carriedInto = new Set();
  /** By run id or task key, when the commit that stops it landed. */
  #stoppedAt = new Map();
  /** The keys of the tasks that have been in the work-item queue. */
  #queued = new Set();
  /** Every run of an activity that listens to its signal. */
  jobs = [];

  constructor(sim) {
    this.#sim = sim;
  }

  isRecorded(runId) {
    return this.#requests.has(runId);
  }

  wasQueued({ key }) {
    return this.#queued.has(key);
  }

  sent({ to, messages = [], executionId, taskId }) {
    if (taskId !== undefined) this.#queued.add(`${executionId}-${taskId}`);
    if (messages.some(({ kind }) => kind === "cancelChild") && !this.#sim.audit.rows.has(to))
      this.#sim.reach("a child is cancelled before it has started");
  }

  /** `rows` are those of the execution, up to one that has just been committed. */
  rowAdded(instanceId, { runId, executionId }, rows) {
    const sim = this.#sim;
    const row = rows.at(-1);
    const request = this.#requests.get(runId);
    if (row.PerdureEventType === "CancelRequested") {
      const isCarried = this.#carriedInto.delete(executionId);
      sim.require(!request || isCarried, `P2: ${instanceId} has recorded two cancellations`);
      this.#requests.set(runId, row);
    } else if (request && BEGINNINGS.has(row.EventType)) {
      const ended = new Set(
        rows.filter((each) => ENDS.test(each.EventType)).map((end) => end.TaskScheduledId),
      );
      const earlier = rows.slice(0, rows.indexOf(request)).filter((each) => BEGINNINGS.has(each.EventType));
      sim.require(
        earlier.every(({ EventId }) => ended.has(EventId)),
        `${instanceId} scheduled work before its cancelled work had ended`,
      );
    } else if (row.Reason?.endsWith("canceled before it began.")) {
      const isQueued = this.#queued.has(`${executionId}-${row.TaskScheduledId}`);
      sim.reach(`a ${isQueued ? "queued" : "local"} activity is cancelled before it begins`);
      const isRecovered = sim.audit.sentTo(instanceId).some(({ recovers }) => recovers);
      if (isQueued && !isRecovered && sim.settings.localActivities)
        sim.reach("a spilled activity is cancelled");
    }
  }

  committed(before, { runId, executionId, opening, cancelledBy, cancelled = [], status }) {
    if (cancelledBy && opening && before?.runId === runId && before.executionId !== executionId) {
      this.#carriedInto.add(executionId);
      this.#sim.reach("a cancellation is carried into the next execution");
    }
    if (cancelledBy && before?.runId === runId && !before.cancelledBy) {
      for (const [situation, wait] of Object.entries(WAITS))
        if (before.waitingFor.some((each) => wait.test(each))) this.#sim.reach(situation);
    }
    if (cancelledBy && status !== "Suspended") this.#noteStop(runId);
    for (const each of cancelled)
      for (const [first, last] of each.ids)
        for (let id = first; id <= last; id++) this.#noteStop(`${each.executionId}-${id}`);
  }

  async watchJob({ instanceId, runId, idempotencyKey, attempt, signal }, process, perform) {
    const sim = this.#sim;
    // Only a first attempt's key names its task.
    const key = attempt === 1 ? idempotencyKey : undefined;
    const job = { instanceId, runId, key, signal, process, isRunning: true };
    this.jobs.push(job);
    const stoppedAt = Math.min(...[runId, key].map((each) => this.#stoppedAt.get(each) ?? Infinity));
    sim.require(
      !sim.isFaultFree || sim.clock.elapsed() - stoppedAt <= NOTICE_MS,
      `An activity of ${instanceId} began long after it was cancelled`,
    );
    if (stoppedAt < Infinity) this.#expectSignal(job);
    try {
      return await perform();
    } finally {
      job.isRunning = false;
      if (signal.reason?.name === "CanceledError")
        sim.reach(`a ${this.wasQueued(job) ? "queued" : "local"} activity is cancelled as it runs`);
    }
  }

  /** The ids of an instance's descendants begin with its own. */
  checkCleanUp(instanceId) {
    const sim = this.#sim;
    const running = this.jobs.find((job) => job.instanceId.startsWith(instanceId) && this.#counts(job));
    sim.require(!running, `${instanceId} began its clean-up while ${running?.instanceId} was still at work`);
  }

  /** One that has outlasted a polite stop has been handed to another worker. */
  #counts({ isRunning, process }) {
    const { clock, isFaultFree, settings } = this.#sim;
    const isHandedBack = clock.elapsed() >= (process.stoppedAt ?? Infinity) + settings.shutdownTimeoutMs;
    return isFaultFree && isRunning && process.isAlive && !isHandedBack;
  }

  #noteStop(what) {
    if (this.#stoppedAt.has(what)) return;
    this.#stoppedAt.set(what, this.#sim.clock.elapsed());
    for (const job of this.jobs) if (job.runId === what || job.key === what) this.#expectSignal(job);
  }

  #expectSignal(job) {
    const sim = this.#sim;
    sim.clock.after(NOTICE_MS, () =>
      sim.require(
        job.signal.aborted || !this.#counts(job),
        `A cancelled activity of ${job.instanceId} got no signal`,
      ),
    );
  }
}
