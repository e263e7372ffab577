const MOST_CAUGHT_UP = 100;
const ON_TIME_MS = 5000;

/** The simulation's expressions all say "every n seconds", so the audit needs no cron library to know their times. */
export const everySeconds = (seconds) => `*/${seconds} * * * * *`;

function timesOf({ cron }, after, upTo) {
  const periodMs = Number(/\d+/.exec(cron)[0]) * 1000;
  const first = Math.floor(after / periodMs) + 1;
  const count = Math.floor(upTo / periodMs) - first + 1;
  return Array.from({ length: Math.max(count, 0) }, (_, index) => (first + index) * periodMs);
}

/** Holds each commit of one schedule, and each run that it starts, to the schedule's promises. */
export class ScheduleAudit {
  /** As last committed. */
  state;
  /** By number, each run that it has set out to start. */
  firings = new Map();
  /** A worker whose code lacks it has taken a step of it. */
  wasRemoved = false;
  #sim;
  #id;
  #commit = 0;
  #lastTime = 0;
  /** By instance id, the id of the run that has shown in its status. */
  #runIds = new Map();
  /** By instance id, when its end was committed. */
  #endedAt = new Map();

  constructor(sim, name) {
    this.#sim = sim;
    this.#id = `@@schedule@${name.toLowerCase()}`;
    sim.audit.writeListeners.add(({ resource, args: [instanceId] }) => {
      if (!/History$|Instances$/.test(resource)) return;
      if (instanceId === this.#id) this.#scheduleChanged();
      else if (instanceId?.startsWith(`${name}-`)) this.#runChanged(instanceId);
    });
  }

  #require(condition, violation) {
    this.#sim.require(condition, `${this.#id} ${violation}`);
  }

  #runChanged(instanceId) {
    const { audit, clock } = this.#sim;
    if (audit.heads.get(instanceId)?.ledger.run?.end && !this.#endedAt.has(instanceId))
      this.#endedAt.set(instanceId, clock.elapsed());
    const { PerdureRunId: runId, PerdureCommit: commit = "0" } = audit.rows.get(instanceId) ?? {};
    if (commit === "0") return;
    this.#require((this.#runIds.get(instanceId) ?? runId) === runId, `ran ${instanceId} twice`);
    this.#runIds.set(instanceId, runId);
  }

  #scheduleChanged() {
    const { commit = 0, run, outbox } = this.#sim.audit.heads.get(this.#id)?.ledger ?? {};
    if (commit <= this.#commit) return;
    this.#commit = commit;
    const after = JSON.parse(run.customStatus);
    const before = this.state;
    this.state = after;
    this.wasRemoved ||= after.removedAt !== undefined;
    const fired = outbox.flatMap((outbound) => this.#newFiring(outbound, after));
    if (!before) return;
    this.#require(after.cursor >= before.cursor, "moved its cursor back");
    if (after.isPaused || after.removedAt) this.#require(fired.length === 0, "fired while paused or removed");
    else if (before.isPaused) this.#checkResumption(fired, before, after);
    else this.#checkTimes(fired, before, after, run);
  }

  /** Gives its time, if it is new and was not asked for by hand. */
  #newFiring({ to, message: { kind, parent } }, { definition }) {
    if (kind !== "startChild" || this.firings.has(parent.taskId)) return [];
    const { clock, faults } = this.#sim;
    const time = Date.parse(parent.executionId);
    const unfinished = [...this.firings.values()].find(({ instanceId }) => !this.#endedAt.has(instanceId));
    this.firings.set(parent.taskId, { instanceId: to, time });
    if (!/\dT\d+Z$/.test(to)) return [];
    this.#require(time > this.#lastTime, `fired ${parent.executionId} twice, or out of order`);
    this.#require(time <= clock.now() + (faults.skewMs ?? 0), `fired ${parent.executionId} early`);
    this.#require(
      definition.overlap === "allow" || !unfinished,
      `started ${to} during ${unfinished?.instanceId}`,
    );
    this.#lastTime = time;
    return [time];
  }

  #checkResumption(fired, before, { cursor, missed }) {
    // A request that seemed to fail can land after its repeat, and still be the first to be read.
    const resumes = this.#sim.audit.sentTo(this.#id).filter(({ request }) => request?.to === "resume");
    const askedAt = resumes.map(({ stamp }) => stamp.seq / 1000);
    const resumedAt = Math.min(...askedAt, cursor - 2 * (this.#sim.faults.skewMs ?? 0));
    this.#require(
      [...fired, ...missed].every((time) => time >= resumedAt || before.missed.includes(time)),
      "fired a time of its pause",
    );
  }

  /** Each time that the cursor passes is run, waits its turn, or is left out for a reason that the options give. */
  #checkTimes(fired, before, after, { updatedAt: decidedAt, news }) {
    const { catchUp, overlap } = after.definition;
    const reported = (reason) => news.filter(({ what }) => what === reason).map(({ time }) => time);
    const passed = timesOf(before.definition, before.cursor, after.cursor);
    const wasDown = decidedAt - passed[0] > ON_TIME_MS;
    const times = [...before.missed, ...passed];
    const count = catchUp === "all" ? MOST_CAUGHT_UP : wasDown ? 1 : Math.max(passed.length, 1);
    // One report stands for all the missed times that are left out.
    const owed = times.slice(-count - 1);
    const skipped = reported("overlapped");
    const dealtWith = [...reported("missed"), ...fired, ...after.missed, ...skipped];
    const mayWait = wasDown || before.missed.includes(times.slice(-count)[0]);
    this.#require(
      (mayWait ? skipped : after.missed).length === 0,
      "mistook a missed time for a punctual one, or the reverse",
    );
    this.#require(reported("missed").length === Number(times.length > count), "left out the wrong times");
    this.#require(
      String(dealtWith) === String(owed),
      `owed the times [${owed.join()}], and dealt with [${dealtWith.join()}]`,
    );
    if (passed.length > 1 && fired.length > 0) this.#sim.reach("a schedule catches up");
    if (skipped.length === 0) return;
    this.#sim.reach("a schedule skips a time for an unfinished run");
    // Under faults, a step can be decided long before its commit lands.
    const sinceMs = this.#sim.isFaultFree ? this.#sim.clock.elapsed() - 2000 : 0;
    const wasBusy = [...this.firings.values()].some(
      ({ instanceId }) => (this.#endedAt.get(instanceId) ?? Infinity) > sinceMs,
    );
    this.#require(overlap === "skip" && wasBusy, "skipped a time though no run was unfinished");
  }
}
