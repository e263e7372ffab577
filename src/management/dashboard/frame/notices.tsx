import type { VNode } from "preact";
import { Shared, useShared } from "../shared";

const GOOD_NEWS_MS = 5000;

interface Notice {
  readonly text: string;
  /** Good news goes by itself, trouble when it is dismissed, and a notice of work when that ends. */
  readonly kind: "good" | "trouble" | "working";
}

const notices = new Shared<readonly Notice[]>([]);

/** Notices outlast the page that they came from. Gives a function that removes this one. */
export function notify(kind: Notice["kind"], text: string): () => void {
  const notice = { kind, text };
  notices.set([...notices.value, notice]);
  if (kind === "good") setTimeout(() => remove(notice), GOOD_NEWS_MS);
  return () => remove(notice);
}

function remove(notice: Notice): void {
  notices.set(notices.value.filter((other) => other !== notice));
}

export function Notices(): VNode {
  return (
    <div class="notices" role="status" aria-label="Notices" aria-atomic="false">
      {useShared(notices).map((notice) => (
        <p key={notice} class={`notice ${notice.kind}`}>
          <span>{notice.text}</span>
          {notice.kind === "trouble" && <button onClick={() => remove(notice)}>Dismiss</button>}
        </p>
      ))}
    </div>
  );
}
