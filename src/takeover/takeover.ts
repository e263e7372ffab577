import { assembleHub, type Hub, type HubFormat, type UnopenedHub } from "../store/hub";
import { hubNames } from "../store/names";
import type { TakeoverContext } from "./context";
import { deriveHead } from "./derive-head";
import { InheritedBlobs } from "./inherited-blobs";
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
