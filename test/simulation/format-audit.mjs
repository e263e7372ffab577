const names = (text) => new Set(text.trim().split(/\s+/));

// What a worker of Perdure 0.1.0 reads rightly. After each empty line come later additions that it may overlook or
// drop without harm. Anything else needs format 2.

const MESSAGE_KINDS = names(`
  start startChild terminateChild outcome event terminate suspend resume request release response nudge`);
const COLUMNS = names(`
  PerdureAttempt PerdureCommit PerdureEventType PerdureFormat PerdureHasBlobs PerdureLedger PerdureLedgerBlobName
  PerdureLength PerdureLowerCaseName PerdureParent PerdurePurging PerdureRewindReason PerdureRewinds PerdureRowsUsed
  PerdureRunId PerdureSourceInstanceId PerdureTraceParent PerdureWaitingFor PerdureWriteId

  PerdureApp PerdureFirstCommitOf PerdureParsed PerdureParsedBlobName PerdureTakesWorkersVersion
  PerdureCancelled PerdureTags PerdureTimeoutMs PerdureOutcome PerdureUpdateId PerdureUrl PerdureRevision PerdureFirstCreatedTime`);
const LEDGER_FIELDS = names("commit anchors outbox order run");
const ORDER_FIELDS = names("activeMs lastCommitAt received horizon early recheckAt sent");
const OPENING_FIELDS = names("input arrivals notBefore");
const RUN_FIELDS = names(`
  runId generation name version sourceInstanceId traceParent startAt executionId rewinds parent status output
  customStatus waitingFor createdAt updatedAt actionCount opening lost lock end poisoned queue lockedBy
  singleBatchesLeft

  app format putOff`);
const HISTORY_ROW_KEY = /^([0-9A-F]{16}|sentinel)$/;

/**
 * Reads every write as a worker of format 1 would. Until the hub's format rises, that worker must be able to use all
 * of it. Afterwards, one that was idle must still be kept from what it would misread. Whatever
 * such a worker would misread names format 2 on any hub, so that such a worker leaves it alone.
 */
export class FormatAudit {
  #sim;
  #oldWorkerLivesUntil;
  #isRaised = false;

  constructor(sim, oldWorkerLivesUntil) {
    this.#sim = sim;
    this.#oldWorkerLivesUntil = oldWorkerLivesUntil;
  }

  /** Takes a write that has landed. */
  check({ resource, operation, args }) {
    if (operation === "send" && /-control-|-workitems/.test(resource)) return this.#checkMessage(args[0]);
    if (operation !== "write" && operation !== "transact") return undefined;
    const changes = [args[1]].flat().filter(({ columns }) => columns);
    if (resource.endsWith("History")) this.#checkHistory(changes);
    else if (resource.endsWith("Instances")) this.#needsFormat2(unknownColumn(changes[0]));
    else if (/nurser/i.test(args[0])) this.#needsFormat2("a nursery");
    else if (args[0] === "hub" && changes[0]?.columns.FormatVersion > 1) this.#formatRose();
    return undefined;
  }

  #formatRose() {
    const { clock, faults } = this.#sim;
    const hasLapsed = clock.now() + (faults.skewMs ?? 0) >= this.#oldWorkerLivesUntil;
    this.#sim.require(hasLapsed, "The format rose while a worker of format 1 was in the roster");
    this.#isRaised = true;
  }

  #checkMessage(text) {
    const { perdure: format, body, blob } = JSON.parse(Buffer.from(text, "base64").toString());
    if (format > 1 && this.#isRaised) return undefined;
    const { messages = [], nursery } = body ?? JSON.parse(this.#sim.audit.blobs.text(blob));
    if (format > 1) return this.#needsFormat2(!unknownKind(messages) && "a message of a later format");
    return this.#wouldBeMisread(nursery ? "the anchor of a nursery" : unknownKind(messages));
  }

  #checkHistory(changes) {
    const [later] = changes.flatMap((change) =>
      HISTORY_ROW_KEY.test(change.rowKey) ? (unknownColumn(change) ?? []) : `the row ${change.rowKey}`,
    );
    this.#needsFormat2(later);
    const sentinel = changes.find(({ rowKey }) => rowKey === "sentinel")?.columns;
    // An unfinished commit leaves the ledger as it was, and no reader looks at its rows.
    if (!sentinel?.IsCheckpointComplete) return;
    const { PerdureLedger, PerdureLedgerBlobName: blobName } = sentinel;
    const stored = JSON.parse(blobName ? this.#sim.audit.blobs.text(blobName) : PerdureLedger);
    if (stored.ledger) return this.#checkWrapped(stored.ledger);
    this.#wouldBeMisread(later ?? unknownInLedger(stored));
    if (!this.#isRaised && stored.run?.end) this.#sim.reach("a run ends while the hub has format 1");
  }

  #checkWrapped(ledger) {
    if (this.#isRaised) return;
    const { run, outbox, order } = ledger;
    this.#needsFormat2(!unknownInLedger(ledger) && "a wrapped ledger");
    const hasMessage = [...outbox, ...order.early].some(({ message }) => isAboutCancelling(message));
    const involvesCancelling = hasMessage || run?.cancelledBy || run?.cancelled || run?.timeoutMs;
    if (involvesCancelling) this.#sim.reach("a cancellation is stored while the hub has format 1");
  }

  #needsFormat2(what) {
    this.#sim.require(!what || this.#isRaised, `A hub of format 1 was given ${what}`);
  }

  #wouldBeMisread(what) {
    this.#sim.require(!what, `A worker of format 1 would load and misread ${what}`);
  }
}

function unknownColumn({ columns }) {
  const name = Object.keys(columns).find(
    (name) => name.startsWith("Perdure") && columns[name] !== undefined && !COLUMNS.has(name),
  );
  return name && `the column ${name}`;
}

function isAboutCancelling({ kind, timeoutMs }) {
  return kind === "cancel" || kind === "cancelChild" || timeoutMs !== undefined;
}

function unknownKind(messages) {
  const message = messages.find(
    (each) => !MESSAGE_KINDS.has(each.kind) || isAboutCancelling(each) || each.once || each.tags,
  );
  return message && `a message of the kind ${message.kind}`;
}

function unknownInLedger(ledger) {
  const { order, outbox, run } = ledger;
  const unknownField = (part, known) => Object.keys(part ?? {}).find((field) => !known.has(field));
  const field =
    unknownField(ledger, LEDGER_FIELDS) ??
    unknownField(order, ORDER_FIELDS) ??
    unknownField(run, RUN_FIELDS) ??
    unknownField(run?.opening, OPENING_FIELDS);
  if (field) return `the ledger's field ${field}`;
  if (run?.format > 1) return `an execution of format ${run.format}`;
  return unknownKind([...outbox, ...order.early].map(({ message }) => message));
}
