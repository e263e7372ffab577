import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Query } from "../api/paths";
import { keepFilter } from "../frame/visit";
import type { Choices } from "./controls";

const TYPING_PAUSE_MS = 250;

/** In minutes. */
export const PERIODS: Choices = [
  ["", "Any time"],
  ["5", "Last 5 minutes"],
  ["60", "Last hour"],
  ["1440", "Last day"],
  ["10080", "Last week"],
];

export interface FilterState<Filter> {
  /** What the controls show. */
  readonly typed: Filter;
  /** What the list and the address show. It follows once the typing pauses. */
  readonly applied: Filter;
  readonly change: (changes: Partial<Filter>) => void;
}

export function useFilter<Filter extends Query>(section: string, initial: Filter): FilterState<Filter> {
  const [typed, setTyped] = useState(initial);
  const [applied, setApplied] = useState(typed);
  useLayoutEffect(() => {
    const timer = setTimeout(() => setApplied(typed), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  useLayoutEffect(() => keepFilter(section, applied), [applied]);
  return { typed, applied, change: (changes) => setTyped((before) => ({ ...before, ...changes })) };
}

/** Reads the named parameters of an address. Those that are absent are empty. */
export function textsOf<Name extends string>(
  query: URLSearchParams,
  names: readonly Name[],
): Record<Name, string> {
  return Object.fromEntries(names.map((name) => [name, query.get(name) ?? ""])) as Record<Name, string>;
}

/** What is no period is passed on as it is, for the API to refuse. */
export function periodStart(minutes: string, now: number): string {
  return /^\d{1,8}$/.test(minutes) ? new Date(now - Number(minutes) * 60_000).toISOString() : minutes;
}

export function FilterBar({ children }: { children: ComponentChildren }): VNode {
  return (
    <form class="filters" role="search" onSubmit={(event) => event.preventDefault()}>
      {children}
    </form>
  );
}
