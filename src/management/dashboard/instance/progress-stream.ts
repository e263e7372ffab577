import { parseExactly, showExactly } from "../api/exact-json";
import { instancePath } from "../api/paths";
import { ifFound, send } from "../api/request";

export const LINES_KEPT = 200;
/** In characters. A longer line loses its start. */
const LONGEST_LINE = 4000;

interface Entry {
  readonly position: number;
  readonly value: unknown;
  readonly time: string;
  readonly activity?: { readonly name: string; readonly attempt: number; readonly delivery: unknown };
}

/** An entry, or a run of texts from one delivery of an activity, such as a model's tokens. */
interface Line extends Entry {
  readonly text: string;
}

export interface Stream {
  readonly lines: readonly Line[];
  readonly total: number;
  readonly lastEventId?: string;
  /** `Message` says why, if that was before the run's end. */
  readonly end?: { readonly Message?: string };
}

/** Not an `EventSource`, which cannot send the key in a header. A buffered answer ends once it has anything. */
export async function readOn(instanceId: string, stream: Stream, signal: AbortSignal): Promise<Stream> {
  let { total, lastEventId } = stream;
  const options = { query: { buffered: true }, lastEventId, signal };
  const answer = await ifFound(send("GET", instancePath(instanceId, "/progress"), options));
  const lines = [...stream.lines];
  let end: Stream["end"] = answer ? undefined : {};
  for (const event of answer?.text.split("\n\n") ?? []) {
    // Not `.` or `$`, which stop at the line separators that JSON may hold.
    const field = (name: string): string | undefined =>
      new RegExp(`(?:^|\n)${name}: ([^\n]*)`).exec(event)?.[1];
    const data = field("data");
    if (data === undefined) continue;
    if (field("event") === "end") end = JSON.parse(data) as Stream["end"];
    else {
      append(lines, parseExactly(data) as Entry);
      total++;
      lastEventId = field("id");
    }
  }
  return { lines: lines.slice(-LINES_KEPT), total, lastEventId, end };
}

function append(lines: Line[], entry: Entry): void {
  const { value, activity } = entry;
  const last = lines.at(-1);
  const text = typeof value === "string" ? value : showExactly(value);
  const continues =
    activity &&
    last?.activity?.delivery === activity.delivery &&
    typeof value === "string" &&
    typeof last?.value === "string";
  if (continues) lines[lines.length - 1] = { ...last, text: shortened(last.text + text) };
  else lines.push({ ...entry, text: shortened(text) });
}

function shortened(text: string): string {
  return text.length > LONGEST_LINE ? `…${text.slice(-LONGEST_LINE)}` : text;
}
