import { tolerating } from "#src/storage/errors";
import { BlobAudit } from "./blob-audit.mjs";
import { CancellationAudit } from "./cancellation-audit.mjs";
import { NurseryAudit } from "./nursery-audit.mjs";

const FINAL = new Set(["Completed", "Failed", "Canceled", "Terminated"]);
const OUTCOME = /^(TaskCompleted|TaskFailed|SubOrchestrationInstance(Completed|Failed)|TimerFired)$/;

/** Watches every write that reaches storage, and reports each that breaks a promise the moment it lands. */
export class Audit {
  /** Control messages and work items in their queues, by message id. */
  messages = new Map();
  /** By instance id, the columns of its Instances row. */
  rows = new Map();
  /** By instance id, its committed `ledger` and `length`. */
  heads = new Map();
  /** The ids of instances that are sent messages too old for their marks, or that a schema refuses. */
  mayHaveSetAside = new Set();
  /** Each hears every write, with its process and result, once the checks here have. */
  writeListeners = new Set();
  #sim;
  /** By message id, the latest receipt of each nursery's anchor, and its queue. */
  #anchorReceipts = new Map();
  #written = new Map();
  #executions = new Map();
  #purgedRuns = new Set();
  #sent = new Set();
  #sentByTarget = new Map();
  /** By message id, the text of what was put in a queue to be unreadable. */
  #unreadable = new Map();
  #setAside = new Set();
  #watchers = new Set();
  #isFormatRaised = false;

  constructor(sim) {
    this.#sim = sim;
    this.blobs = new BlobAudit(sim);
    this.cancellations = new CancellationAudit(sim);
    this.nurseries = new NurseryAudit(sim);
  }

  /** Storage in memory applies a request at once, so nothing can come between it and the checks. */
  async watch(processName, request, perform) {
    const result = await perform();
    try {
      if (request.writes) {
        this.#check(processName, request, result);
        for (const hear of this.writeListeners) hear(request, processName, result);
      }
    } catch (error) {
      // The engine would take it for a fault of storage, and try again for ever.
      this.#sim.fail(error);
    }
    return result;
  }

  #check(processName, { resource, operation, args }, result) {
    if (resource.endsWith("-largemessages")) this.blobs.changed(processName, operation, args);
    else if (resource.endsWith("-unreadable")) this.#asideChanged(operation, args);
    else if (resource.endsWith("-wake")) this.#wakesChanged(processName, operation, args);
    else if (/-control-|-workitems/.test(resource))
      this.#queueChanged(processName, resource, operation, args, result);
    else if (resource.endsWith("History")) this.#historyChanged(processName, operation, args);
    else if (resource.endsWith("Instances")) this.#rowChanged(processName, operation, args);
    else if (args[0] === "nursery") this.nurseries.changed(processName, operation, args);
    else if (args[1]?.rowKey === "format" && args[1].kind === "replace") this.#isFormatRaised = true;
  }

  /** Resolves with the instance's row as soon as `matches` holds for it. Costs the simulation no request. */
  rowWhen(instanceId, matches) {
    return new Promise((resolve) => {
      const check = () => {
        const row = this.rows.get(instanceId);
        if (!row || !matches(row)) return;
        this.#watchers.delete(check);
        resolve(row);
      };
      this.#watchers.add(check);
      check();
    });
  }

  finalRow(instanceId) {
    return this.rowWhen(instanceId, (row) => FINAL.has(row.RuntimeStatus));
  }

  /** Every message that has been sent to the instance, repeats included. */
  sentTo(instanceId) {
    return this.#sentByTarget.get(instanceId) ?? [];
  }

  expectSetAside(messageId, text) {
    this.#unreadable.set(messageId, text);
    this.messages.set(messageId, {});
  }

  isPurged(runId) {
    return this.#purgedRuns.has(runId);
  }

  /** Whether some committed row of the execution holds `result`. */
  hasCommitted(executionId, result) {
    return this.#executions.get(executionId)?.rows.some((row) => row.Result === result) ?? false;
  }

  hasHistory(executionId) {
    return this.#executions.has(executionId);
  }

  async hideAnchorOf(nurseryId, seconds) {
    const { resource, id, popReceipt } = this.#anchorReceipts.get(nurseryId) ?? {};
    if (id) await tolerating(this.#sim.storage.queue(resource).hide(id, popReceipt, seconds), "notFound");
  }

  /** The committed rows of its latest execution. */
  historyOf(instanceId) {
    return this.#executions.get(this.heads.get(instanceId).executionId).rows;
  }

  /** The most activities that the instance's history ever had scheduled and not yet finished. */
  mostOpenActivities(instanceId) {
    const rows = this.historyOf(instanceId);
    const change = { TaskScheduled: 1, TaskCompleted: -1, TaskFailed: -1 };
    let open = 0;
    return Math.max(...rows.map(({ EventType }) => (open += change[EventType] ?? 0)));
  }

  #queueChanged(processName, resource, operation, args, result) {
    if (operation === "send") {
      const { body: inline, blob } = JSON.parse(Buffer.from(args[0], "base64").toString());
      const body = inline ?? JSON.parse(this.blobs.text(blob));
      this.messages.set(result.id, body);
      if (blob) this.#sim.reach("a message spills to a blob");
      this.cancellations.sent(body);
      if (body.messages) this.#messagesSent(processName, body);
      else if (body.permits) this.#sent.add(identityOf(body.instanceId, { kind: "dispatch", item: body }));
      this.#sim.trace(processName, "sends", { id: result.id, delay: args[1], body });
    } else if (operation === "delete") {
      const text = this.#unreadable.get(args[0]);
      this.#sim.require(
        !text || this.#setAside.has(text),
        "An unreadable message was deleted and not set aside",
      );
      this.messages.delete(args[0]);
      this.#sim.trace(processName, "deletes", { id: args[0] });
    } else if (operation === "receive" && result.length > 0) {
      this.#sim.trace(processName, "receives", { ids: result.map(({ id }) => id) });
    }
    const nursery = result?.popReceipt && this.messages.get(result.id)?.nursery;
    if (nursery) this.#anchorReceipts.set(nursery.id, { resource, ...result });
  }

  #messagesSent(processName, { to, messages }) {
    this.#sentByTarget.set(to, [...this.sentTo(to), ...messages]);
    for (const message of messages) {
      this.#sent.add(identityOf(to, message));
      if (message.recovers) this.#sim.reach("a returned anchor is recovered");
      if (message.kind === "start" && processName.startsWith("sweep") && this.sentTo(to).length === 1) {
        this.#sim.reach("the sweep sends an abandoned start");
      }
    }
  }

  #asideChanged(operation, [text]) {
    if (operation !== "send") return;
    if ([...this.mayHaveSetAside].some((id) => Buffer.from(text, "base64").includes(`"to":"${id}"`))) return;
    const isExpected = [...this.#unreadable.values()].includes(text);
    this.#sim.require(isExpected, "P1: a message was set aside that is sound, or it was changed on the way");
    this.#setAside.add(text);
    this.#sim.reach("an unreadable message is set aside");
  }

  #wakesChanged(processName, operation, [, delaySeconds]) {
    if (operation === "send" && !delaySeconds && processName.startsWith("sweep") && this.#sim.fleet.isDown) {
      this.#sim.reach("the sweep wakes a sleeping app for a waiting message");
    }
  }

  #historyChanged(processName, operation, [instanceId, changes]) {
    if (operation === "delete") {
      this.#forget(instanceId);
      this.blobs.historyIs(instanceId, []);
      return this.heads.delete(instanceId);
    }
    if (operation === "create") return undefined;
    const written = this.#written.get(instanceId) ?? new Map();
    this.#written.set(instanceId, written);
    for (const { rowKey, columns } of [changes].flat()) {
      written.set(rowKey, columns);
      // The events that open and close an episode may be folded into their neighbours.
      const folded = (offset) =>
        written.set(rowKeyAt(parseInt(rowKey, 16) + offset), { ExecutionId: columns.ExecutionId });
      if (columns?.PerdureEpisodeStart) folded(-1);
      if (columns?.PerdureEpisodeEnd) folded(1);
    }
    const sentinel = written.get("sentinel");
    if (!this.blobs.isEmpty) {
      const rows = Array.from(
        { length: sentinel.PerdureLength },
        (_, position) => written.get(rowKeyAt(position)) ?? {},
      );
      this.blobs.historyIs(instanceId, this.#isStray(instanceId, sentinel) ? [] : [sentinel, ...rows]);
    }
    if (!sentinel.IsCheckpointComplete) {
      if (sentinel.IsCheckpointComplete === undefined) this.#forget(instanceId);
      else this.#sim.reach("a commit takes several transactions");
      return undefined;
    }
    const ledger = this.#ledgerIn(sentinel);
    const before = this.heads.get(instanceId);
    const head = { ledger, executionId: sentinel.ExecutionId, length: sentinel.PerdureLength };
    this.heads.set(instanceId, head);
    this.#sim.trace(processName, "commits", { instanceId, length: head.length, ...ledger, order: undefined });
    if (ledger.run) this.#checkRows(instanceId, head, written);
    if (ledger.run) this.cancellations.committed(before?.ledger.run, ledger.run);
    if (before) this.#checkOutbox(instanceId, before.ledger, ledger);
    this.#noteSituations(before?.ledger, ledger);
    return this.#checkAnchors(instanceId, before?.ledger, ledger);
  }

  /** Nothing fences a first commit, so a slow worker's can land when a purge has taken the run and its blobs. */
  #isStray(instanceId, sentinel) {
    const { commit, run } = this.#ledgerIn(sentinel) ?? {};
    return commit === 1 && (this.#purgedRuns.has(run?.runId) || this.rows.get(instanceId)?.PerdurePurging);
  }

  /** From format 2 on, the ledger is wrapped with its format. */
  #ledgerIn({ PerdureLedger, PerdureLedgerBlobName }) {
    const text = PerdureLedgerBlobName ? this.blobs.text(PerdureLedgerBlobName) : PerdureLedger;
    const stored = text ? JSON.parse(text) : undefined;
    return stored?.ledger ?? stored;
  }

  #noteSituations(before, { commit, outbox, order, run }) {
    const sim = this.#sim;
    if (order.early.length > 0) sim.reach("a message waits for its predecessor");
    if (outbox.length > 256) sim.reach("an outbox holds more than one round of sends");
    if (commit === before?.commit && outbox.length > 0 && outbox.length < before.outbox.length) {
      sim.reach("a wide outbox is taken up where a fault left it");
    }
    if (run?.lockedBy && run.queue.some(({ request }) => request?.signal))
      sim.reach("a signal waits for a lock");
    if (run?.format === 1 && this.#isFormatRaised) sim.reach("an execution outlives its format");
    if (run?.rewinds > 0) sim.reach("a failed instance is rewound");
    if (run?.generation > 0) sim.reach("an id is given to a second run");
  }

  #checkOutbox(instanceId, before, { outbox }) {
    const identities = (outbox) => outbox.map(({ to, message }) => identityOf(to, message));
    const kept = new Set(identities(outbox));
    const isWhole = identities(before.outbox).every(
      (identity) => kept.has(identity) || this.#sent.has(identity),
    );
    this.#sim.require(isWhole, `P1: a message left the outbox of ${instanceId} unsent`);
  }

  /** A run that is begun again after its purge may be stored for a moment, but must never show. */
  #forget(instanceId) {
    for (const [executionId, execution] of this.#executions) {
      if (execution.instanceId === instanceId) this.#executions.delete(executionId);
    }
  }

  #checkRows(instanceId, { ledger, executionId, length }, written) {
    const isFirst = !this.#executions.has(executionId);
    const execution = this.#executions.get(executionId) ?? { instanceId, rows: [], settled: new Set() };
    this.#executions.set(executionId, execution);
    this.#sim.require(length >= execution.rows.length, `P6: the history of ${instanceId} got shorter`);
    for (let position = 0; position < length; position++) {
      const row = written.get(rowKeyAt(position));
      const committed = execution.rows[position];
      if (committed) {
        this.#sim.require(
          row === committed || row.PerdureEventType === "ExecutionCompleted",
          `P3: a committed row of ${instanceId} was replaced`,
        );
        continue;
      }
      this.#sim.require(row?.ExecutionId === executionId, `P6: the history of ${instanceId} has a gap`);
      execution.rows.push(row);
      this.cancellations.rowAdded(instanceId, ledger.run, execution.rows);
      if (!OUTCOME.test(row.EventType) || ledger.run.poisoned) continue;
      const taskId = row.TaskScheduledId ?? row.TimerId;
      this.#sim.require(
        !execution.settled.has(taskId),
        `P2: task ${taskId} of ${instanceId} has two outcomes`,
      );
      execution.settled.add(taskId);
    }
    if (isFirst && !this.#isStray(instanceId, written.get("sentinel")))
      this.nurseries.checkPromotion(instanceId, executionId, execution.rows);
  }

  /** A worker that died right now must leave a message that leads to the tasks it has just taken on. */
  #checkAnchors(instanceId, before, ledger) {
    for (const [anchorId, ranges] of Object.entries(ledger.anchors)) {
      const isNew = ranges.length > 0 && JSON.stringify(ranges) !== JSON.stringify(before?.anchors[anchorId]);
      if (!isNew || this.messages.has(anchorId) || this.#purgedRuns.has(ledger.run.runId)) continue;
      if (this.nurseries.covering(anchorId)) continue;
      const row = this.rows.get(instanceId);
      if (row?.PerdureRunId !== ledger.run.runId || row.PerdurePurging) continue;
      const isBeingRecovered = [...this.messages.values()].some(({ messages }) =>
        messages?.some(
          ({ recovers, stamp }) => recovers === anchorId && !(stamp.from in ledger.order.received),
        ),
      );
      this.#sim.require(isBeingRecovered, `P1: tasks of ${instanceId} are held under a deleted anchor`);
    }
  }

  #rowChanged(processName, operation, [instanceId, write]) {
    const before = this.rows.get(instanceId);
    if (operation === "create") return;
    const columns = operation === "delete" ? undefined : write.columns;
    // Nothing fences a late copy of a purged run's claim either. It must never run, which is checked below.
    const isLateClaim = columns?.PerdureCommit === "0" && this.#purgedRuns.has(columns.PerdureRunId);
    this.blobs.statusIs(instanceId, isLateClaim ? undefined : columns);
    if (operation === "delete") {
      this.#sim.trace(processName, "deletes the row", { instanceId });
      if (before.PerdurePurging) this.#purgedRuns.add(before.PerdureRunId);
      this.rows.delete(instanceId);
      return;
    }
    const row = write.columns;
    this.rows.set(instanceId, row);
    const {
      RuntimeStatus: status,
      PerdureRunId: runId,
      PerdureCommit: commit,
      PerdurePurging: purging,
    } = row;
    this.#sim.trace(processName, "publishes", { instanceId, status, runId, commit, purging });
    if (row.PerdureWaitingFor?.includes("a worker of the app"))
      this.#sim.reach("another app leaves an instance alone");
    const isClaim = commit === "0";
    this.#sim.require(isClaim || !this.#purgedRuns.has(runId), `P2: a purged run of ${instanceId} is back`);
    if (before?.PerdureRunId === runId && (before.PerdureRewinds ?? 0) === (row.PerdureRewinds ?? 0)) {
      this.#sim.require(
        Number(commit) >= Number(before.PerdureCommit),
        `P7: the status of ${instanceId} moved back`,
      );
      this.#sim.require(
        FINAL.has(status) || !FINAL.has(before.RuntimeStatus),
        `P7: ${instanceId} is unfinished again`,
      );
    }
    const ledger = this.heads.get(instanceId)?.ledger;
    this.#sim.require(
      isClaim || purging || this.#written.has(instanceId),
      `P7: ${instanceId} has a status and no history`,
    );
    if (FINAL.has(status) && !purging && ledger?.commit === Number(commit)) {
      const isAllSent = ledger.outbox.every(({ to, message }) => this.#sent.has(identityOf(to, message)));
      this.#sim.require(isAllSent, `P1: ${instanceId} can be purged while it still owes a message`);
    }
    for (const check of this.#watchers) check();
  }
}

function rowKeyAt(position) {
  return position.toString(16).toUpperCase().padStart(16, "0");
}

function identityOf(to, { kind, stamp, parent, executionId, outcome, requestId, serial, item }) {
  return JSON.stringify([
    to,
    kind,
    stamp?.from,
    stamp?.seq,
    parent?.executionId,
    parent?.taskId,
    executionId,
    outcome?.taskId,
    requestId,
    serial ?? item?.permits,
  ]);
}
