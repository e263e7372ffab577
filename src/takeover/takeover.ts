import type { HistoryEvent } from "../model/history";
import type { InstanceRecord } from "../model/instance-record";
import { kindOf } from "../model/run";
import { readNumber } from "../store/columns";
import type { Head } from "../store/history-store";
import { assembleHub, type Hub, type HubFormat, type UnopenedHub } from "../store/hub";
import { hubNames } from "../store/names";
import type { TakeoverContext } from "./context";
import { entityLedger } from "./entity-ledger";
import { InheritedBlobs } from "./inherited-blobs";
import { orchestrationLedger } from "./orchestration-ledger";
import { readOutline } from "./outline";
import { completeRecord, isSharedBlob, valueIn } from "./records";
import { Stamps } from "./stamps";
import { Tags } from "./tags";
import { Translator } from "./translator";

// Nothing is converted up front. An instance gets its ledger when it is read, and a message becomes ours when
// it is received, so a hub of any size starts at once and a crash leaves no conversion half done.

export { checkLayout, checkStopped } from "./preconditions";

/** The stores ask the takeover about what they read, and it answers with the help of those same stores. */
export function assembleTakenOverHub(unopened: UnopenedHub, format: HubFormat): Hub {
  const { settings, trackingStorage } = unopened;
  const names = hubNames(settings);
  const stamps = new Stamps(unopened);
  const tags = new Tags(trackingStorage.table(names.instancesTable));
  const historyTable = tags.keptIn(trackingStorage.table(names.historyTable));
  const hub = assembleHub(unopened, format, {
    largeValuesContainer: new InheritedBlobs(unopened),
    historyTable,
    begin: () => stamps.fixOrigin(),
    deriveHead: (stored) => deriveHead(context, stored),
    completeRecord: (row) => {
      tags.notice(row);
      return completeRecord(context, row);
    },
    tagsOfNewRun: (draft) => tags.ofNewRun(draft),
    valueIn,
    isSharedBlob,
    translate: (message, schema) => translator.translate(message, schema),
  });
  const context: TakeoverContext = { hub, stamps, tags, historyTable };
  const translator = new Translator(context);
  return hub;
}

/** Gives the head that Perdure would have stored, had it written this history. */
async function deriveHead(context: TakeoverContext, stored: Head): Promise<Head> {
  const { instanceId } = stored;
  // A first commit of ours that takes several transactions stores the length before it stores the ledger.
  const longest = readNumber(stored.columns.PerdureLength) ?? Number.MAX_SAFE_INTEGER;
  const [rows, record] = await Promise.all([
    readOutline(context, stored, longest),
    context.hub.instances.get(instanceId),
  ]);
  const events = rows.slice(0, committedLength(rows, stored, record));
  const started = events.find((event) => event.type === "ExecutionStarted");
  if (!started) return { ...stored, length: 0 };
  const source = { ...context, instanceId, events, started, record };
  const ledger = await (kindOf(instanceId) === "entity" ? entityLedger(source) : orchestrationLedger(source));
  return { ...stored, length: events.length, ledger };
}

/** Leaves out an episode that was cut short. Its messages were not deleted, so it is run again. */
function committedLength(
  rows: readonly HistoryEvent[],
  head: Head,
  record: InstanceRecord | undefined,
): number {
  const length = rows.findLastIndex(({ type }) => type === "OrchestratorCompleted") + 1;
  // After `continueAsNew` there is nothing to go back to, and these rows are only the start and carried events.
  const hasReplacedAnother = record?.status === "Running" && record.executionId !== head.executionId;
  return length === 0 && hasReplacedAnother ? rows.length : length;
}
