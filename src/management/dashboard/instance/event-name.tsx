import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useLoad } from "../api/use-poll";
import { readReplay } from "../timeline/use-story";
import { Check, TextBox } from "../ui/controls";
import { Callout } from "../ui/layout";

const NAMES_OFFERED = 12;

/** The app accepts an event of any name, so a mistyped one would look like success. */
export function EventName({ instanceId }: { instanceId: string }): VNode {
  const [name, setName] = useState("");
  // Read once: an event whose answer was lost is no longer awaited, and must still be easy to send again.
  const { value: replay, error } = useLoad((signal) => readReplay(instanceId, signal), []);
  const awaited = replay?.awaitedEvents ?? [];
  const isAwaited = awaited.some((known) => known.toLowerCase() === name.toLowerCase());
  const isKnown = replay && replay.unavailable === undefined;
  return (
    <>
      <TextBox label="Event name" name="name" required value={name} onChange={setName} />
      <p class="offers muted">
        {awaited.length > 0 && "It waits for"}
        {awaited.length === 0 && isKnown && "It waits for no event now."}
        {awaited.slice(0, NAMES_OFFERED).map((known) => (
          <button type="button" onClick={() => setName(known)}>
            {known}
          </button>
        ))}
        {awaited.length > NAMES_OFFERED && "and others"}
      </p>
      {name !== "" && !isAwaited && (
        <Callout
          tone="warning"
          title={isKnown ? "It is not waiting for this name" : "The name has not been checked"}
          role="status"
        >
          <p>
            {replay?.unavailable ?? error?.message} Such an event does nothing until the code waits for it.
          </p>
          <Check key={name} label="Send it anyway" required />
        </Callout>
      )}
    </>
  );
}
