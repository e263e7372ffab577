import assert from "node:assert/strict";
import { idsIn } from "#src/model/id-ranges";
import { pageKey, pageOf, PLACES_PER_PAGE } from "#src/model/line-pages";

const audits = new WeakMap();

export function limitAuditOf(sim) {
  if (!audits.has(sim)) audits.set(sim, new LimitAudit(sim));
  return audits.get(sim);
}

/** Counts what runs and what begins under each limit, by the simulation's own clock. */
class LimitAudit {
  #sim;
  /** By message id, each work item under a limit and who has received it. */
  #items = new Map();
  #running = new Set();
  #beginnings = new Map();
  /** By the instance ids of limited orchestrations, the limit that each is under. */
  #jobs = new Map();

  /** By limit and row key, the pages of the lines as they were last written. */
  #pages = new Map();

  constructor(sim) {
    this.#sim = sim;
    sim.audit.writeListeners.add((request, processName, result) => {
      if (request.resource.endsWith("-workitems")) this.#queueChanged(request, processName, result);
      else if (request.resource.endsWith("History")) this.#countJobs(request.args[0]);
      if (request.operation === "transact" && request.args[0].startsWith("@@limit@"))
        this.#countLine(...request.args);
    });
    sim.atEnd(async () => {
      await sim.quiet();
      for (const [id, { ledger }] of sim.audit.heads)
        if (id.startsWith("@@limit@"))
          assert.deepEqual(ledger.run.holders, [], `${id} never got a permit back`);
    });
  }

  began(name, { limit, periodMs }) {
    const now = this.#sim.clock.elapsed();
    const recent = [...(this.#beginnings.get(name) ?? []).filter((time) => time > now - periodMs), now];
    this.#beginnings.set(name, recent);
    if (recent.length === limit) this.#sim.reach("a rate limit is used to the full");
    this.#sim.require(recent.length <= limit, `${recent.length} began under ${name} within ${periodMs} ms`);
  }

  async whileRunning(name, { limit }, { idempotencyKey, attempt }, process, work) {
    const run = { name, step: `${idempotencyKey}/${attempt}`, process };
    this.#running.add(run);
    const count = [...this.#running].filter((each) => each.name === name && this.#counts(each)).length;
    if (count === limit) this.#sim.reach("a concurrency limit is used to the full");
    this.#sim.require(count <= limit, `${count} activities ran at once under ${name}`);
    try {
      return await work();
    } finally {
      this.#running.delete(run);
    }
  }

  watchJobs(instanceIds, limit) {
    for (const id of instanceIds) this.#jobs.set(id, { instanceIds, limit });
  }

  /** Nothing tells a worker that has lost its message from one that has died, so its run is given up. */
  #counts({ step, process }) {
    const isLost = ({ step: ofItem, receivers }) =>
      ofItem === step && receivers.slice(0, -1).includes(process.name);
    return process.isAlive && ![...this.#items.values()].some(isLost);
  }

  #queueChanged({ operation }, processName, result) {
    if (operation === "send") {
      const { executionId, firstTaskId, attempt, permits } = this.#sim.audit.messages.get(result.id);
      const step = `${executionId}-${firstTaskId}/${attempt}`;
      if (permits) this.#items.set(result.id, { step, receivers: [] });
    } else if (operation === "receive") {
      for (const { id } of result) this.#items.get(id)?.receivers.push(processName);
    }
  }

  #countLine(instanceId, changes) {
    for (const { rowKey, columns } of changes)
      this.#pages.set(`${instanceId} ${rowKey}`, columns?.PerdureText);
    const { first, end, size, withdrawn = [] } = this.#sim.audit.heads.get(instanceId).ledger.run.line;
    const gone = new Set(idsIn(withdrawn));
    let count = 0;
    for (let page = pageOf(first); page < pageOf(end); page++) {
      const entries = JSON.parse(this.#pages.get(`${instanceId} side-${pageKey(page)}`) ?? "[]");
      const stands = (place) => place >= first && !gone.has(place);
      count += entries.filter((entry, index) => entry.id && stands(page * PLACES_PER_PAGE + index)).length;
    }
    this.#sim.require(count === size, `${instanceId} says that ${size} wait, but ${count} do`);
  }

  #countJobs(instanceId) {
    const { instanceIds = [], limit } = this.#jobs.get(instanceId) ?? {};
    const running = instanceIds.filter((id) => {
      const { ledger, length } = this.#sim.audit.heads.get(id) ?? {};
      // One that has been rewound has a history while it waits.
      const isWaiting = ledger?.run?.rewinds > 0 && ledger.run.admission?.state === "waiting";
      return length > 0 && ledger.run && !ledger.run.end && !isWaiting;
    });
    this.#sim.require(
      !(running.length > limit),
      `${running.join(" and ")} ran at once under a limit of ${limit}`,
    );
  }
}
