import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { parseExactly, showExactly } from "../api/exact-json";
import { instancePath } from "../api/paths";
import { ifFound, send } from "../api/request";
import { usePoll } from "../api/use-poll";
import type { Instance } from "../instances/status";
import { countOf } from "../ui/format";
import { Card } from "../ui/layout";
import { Moment } from "../ui/moment";

const LINES_KEPT = 200;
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

interface Stream {
  readonly lines: readonly Line[];
  readonly total: number;
  readonly lastEventId?: string;
  /** `Message` says why, if that was before the run's end. */
  readonly end?: { readonly Message?: string };
}

/** The values that a run has emitted. Nothing is drawn for one that has emitted none. */
export function Progress({ instance }: { instance: Instance }): VNode | null {
  const last = useRef<Stream>({ lines: [], total: 0 });
  const { value, error } = usePoll(
    async (signal) => (last.current = await readOn(instance.instanceId, last.current, signal)),
    (stream) => (stream.end ? Infinity : 250),
    // A rewind adds to a stream that had ended.
    [instance.details.completedAt],
  );
  const log = useRef<HTMLOListElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) log.current?.scrollTo(0, log.current.scrollHeight);
  }, [value?.total]);
  if (!value?.total) return null;
  return (
    <Card title="Progress">
      <ol
        ref={log}
        class="progress-log"
        tabIndex={0}
        onScroll={({ currentTarget: list }) =>
          (isAtEnd.current = list.scrollHeight - list.scrollTop - list.clientHeight < 8)
        }
      >
        {value.lines.map(({ position, time, activity, text }) => (
          <li key={position}>
            <Moment at={time} isBrief />
            <span>
              {activity
                ? `${activity.name}${activity.attempt > 1 ? `, attempt ${activity.attempt}` : ""}`
                : instance.name}
            </span>
            <code>{text}</code>
          </li>
        ))}
      </ol>
      <p class="muted">
        {countOf(value.total, "value")}
        {value.lines.length === LINES_KEPT && ", of which these are the latest"}.{" "}
        {error?.message ?? value.end?.Message}
      </p>
    </Card>
  );
}

/** Not an `EventSource`, which cannot send the key in a header. A buffered answer ends once it has anything. */
async function readOn(instanceId: string, stream: Stream, signal: AbortSignal): Promise<Stream> {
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
