import type { UnopenedHub } from "../store/format";
import type { Hub } from "../store/hub";
import { hubNames } from "../store/names";
import type { Takeover } from "../store/takeover-seam";
import type { TakeoverContext } from "./context";
import { deriveHead } from "./derive-head";
import { InheritedBlobs } from "./inherited-blobs";
import { outlineReader } from "./outline";
import { completeRecord, isSharedBlob, valueIn } from "./records";
import { Stamps } from "./stamps";
import { Tags } from "./tags";
import { Translator } from "./translator";

// Nothing is converted up front. An instance gets its ledger when it is read, and a message becomes ours when
// it is received, so a hub of any size starts at once and a crash leaves no conversion half done.

export { checkLayout, checkStopped } from "./preconditions";

/** `hub` is first called once the hub is whole, since its stores hold what this returns. */
export function createTakeover(hub: () => Hub, unopened: UnopenedHub): Takeover {
  const { settings, trackingStorage } = unopened;
  const names = hubNames(settings);
  const stamps = new Stamps(hub);
  const tags = new Tags(trackingStorage.table(names.instancesTable));
  const historyTable = tags.keptIn(trackingStorage.table(names.historyTable));
  const context = (): TakeoverContext => ({
    hub: hub(),
    stamps,
    tags,
    historyTable,
    readOutline: outlineReader(historyTable, hub().largeValues),
  });
  const translator = new Translator(context);
  return {
    largeValuesContainer: new InheritedBlobs(unopened),
    historyTable,
    begin: () => stamps.fixOrigin(),
    deriveHead: (stored) => deriveHead(context(), stored),
    completeRecord: (row) => {
      tags.notice(row);
      return completeRecord(historyTable, hub().largeValues, row);
    },
    tagsOfNewRun: (draft) => tags.ofNewRun(draft),
    valueIn,
    isSharedBlob,
    translate: (message, schema) => translator.translate(message, schema),
  };
}
