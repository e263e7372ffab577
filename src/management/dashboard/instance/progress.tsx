import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { usePoll } from "../api/use-poll";
import type { Instance } from "../instances/status";
import { countOf } from "../ui/format";
import { Card } from "../ui/layout";
import { Moment } from "../ui/moment";
import { LINES_KEPT, readOn, type Stream } from "./progress-stream";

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
