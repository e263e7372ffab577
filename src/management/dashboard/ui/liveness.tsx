import type { VNode } from "preact";
import type { Poll } from "../api/use-poll";
import { Callout } from "./layout";
import { Moment } from "./moment";

/** Says whether the page is keeping up with the hub. */
export function Live({ poll }: { poll: Poll<unknown> }): VNode | null {
  if (poll.readAt === undefined) return null;
  const isLive = !poll.error && !poll.isLate;
  return (
    <span class="live" data-tone={isLive ? "good" : "warning"}>
      {isLive ? "Live" : "Out of date"}
    </span>
  );
}

export function ReadTrouble({ poll: { error, isLate, readAt } }: { poll: Poll<unknown> }): VNode | null {
  if (!error && !isLate) return null;
  return (
    <Callout tone={error ? "bad" : "warning"} title={error ? "Could not read" : "No answer yet"} role="alert">
      {error?.message ?? "The app or its storage is slow."}{" "}
      {readAt !== undefined && (
        <>
          What you see is from <Moment at={readAt} isBrief />.
        </>
      )}
    </Callout>
  );
}
