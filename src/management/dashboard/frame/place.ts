import { useLayoutEffect, useState } from "preact/hooks";
import { visit } from "./visit";

// Where the user was on a page is kept for each entry of the tab's history, so that Back and a reload return to it.

const USER_MOVES = ["wheel", "touchstart", "pointerdown", "keydown"];

history.scrollRestoration = "manual";

/** Like `useState`, for a value that is JSON. */
export function usePlace<Value>(name: string, initial: Value): [Value, (value: Value) => void] {
  const [item] = useState(() => itemName(name));
  const [value, setValue] = useState(() => recall(item, initial));
  function set(changed: Value): void {
    setValue(changed);
    remember(item, changed);
  }
  return [value, set];
}

/** Scrolls back as soon as the page is long enough, unless the user moves first. */
export function useScrollPlace(): void {
  useLayoutEffect(() => {
    const item = itemName("scroll");
    const top = recall(item, 0);
    const left = new AbortController();
    const options = { signal: left.signal, passive: true };
    const growth = new ResizeObserver(restore);
    let isRestored = false;
    function finish(): void {
      isRestored = true;
      growth.disconnect();
    }
    function restore(): void {
      scrollTo(0, top);
      if (scrollY >= top - 1) finish();
    }
    growth.observe(document.body);
    restore();
    for (const move of USER_MOVES) addEventListener(move, finish, options);
    for (const event of ["scroll", "click", "pagehide"])
      addEventListener(event, () => isRestored && remember(item, scrollY), options);
    return () => {
      left.abort();
      growth.disconnect();
    };
  }, []);
}

function itemName(name: string): string {
  return `perdure-place ${visit.value.entry} ${name}`;
}

function recall<Value>(item: string, otherwise: Value): Value {
  const json = sessionStorage.getItem(item);
  return json === null ? otherwise : (JSON.parse(json) as Value);
}

function remember(item: string, value: unknown): void {
  try {
    sessionStorage.setItem(item, JSON.stringify(value));
  } catch {
    // The tab's storage is full, and only the place is lost.
  }
}
