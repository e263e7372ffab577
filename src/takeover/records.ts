import type { InstanceRecord } from "../model/instance-record";
import { kindOf } from "../model/run";
import type { Row } from "../storage/port";
import { readJson, readText } from "../store/columns";
import { readParent } from "../store/event-rows";
import { readRecord } from "../store/instance-rows";
import { eventRowKey } from "../store/keys";
import type { TakeoverContext } from "./context";

export const START_POSITION = 1;
const START_MESSAGE = /\/message-\w+-ExecutionStarted\.json\.gz$/;

/** Reads an Instances row, and finds what Microsoft's engine keeps elsewhere: the parent, and some inputs. */
export async function completeRecord(
  { hub, historyTable }: TakeoverContext,
  row: Row,
): Promise<InstanceRecord> {
  const record = readRecord(row);
  if (!record.inherited || kindOf(record.instanceId) === "entity") return record;
  // The column stays when a checkpoint later fills `Input`.
  const inputBlob = readText(row.columns.InputBlobName);
  const input =
    row.columns.Input === "" && inputBlob ? hub.largeValues.container.url(inputBlob) : record.input;
  // Older releases leave this column out, even for a child.
  if (row.columns.ParentInstanceId === "") return { ...record, input };
  const start = (await historyTable.get(row.partitionKey, eventRowKey(START_POSITION)))?.columns;
  const parent =
    start?.ExecutionId === record.executionId ? readParent(readJson(start.ParentInstance)) : undefined;
  return { ...record, input, parent };
}

/** The row of a start with a large input points at the whole start message. */
export function valueIn(blobName: string, text: string): string | undefined {
  if (!START_MESSAGE.test(blobName)) return text;
  return (
    (JSON.parse(text) as { TaskMessage: { Event: { Input: string | null } } }).TaskMessage.Event.Input ??
    undefined
  );
}

/** Microsoft's Instances row may point at the history's copy of a large input or of tags. Our names are longer. */
export function isSharedBlob(blobName: string): boolean {
  return /-(ExecutionStarted|Input|Tags)-[\dA-F]{8}-(Input|Tags)\.json\.gz$/.test(blobName);
}
