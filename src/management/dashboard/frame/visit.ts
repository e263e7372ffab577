import { type Query, withQuery } from "../api/paths";
import { randomId } from "../random-id";
import { Shared } from "../shared";

/** One stay on a page. Every navigation begins another, even to the same address. */
export interface Visit {
  readonly id: string;
  /** Names the entry in the tab's history, and so is the same after Back or a reload. */
  readonly entry: string;
  /** The address after `#/`, split at its slashes. */
  readonly parts: readonly string[];
  readonly query: URLSearchParams;
}

export const visit = new Shared(arrive());
addEventListener("popstate", () => visit.set(arrive()));

/** By section, the address of its list as it was last filtered. */
const lastLists = new Map<string, string>();

function arrive(): Visit {
  const entry = typeof history.state === "string" ? history.state : randomId();
  history.replaceState(entry, "");
  // Not parsed as a URL, which would fold away an id such as `..`.
  const [path = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  return {
    id: randomId(),
    entry,
    parts: path.split("/").map(decode),
    query: new URLSearchParams(query.join("?")),
  };
}

/** An id such as `100%` may have been typed into the address as it is. */
function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function addressOf(parts: readonly string[], query?: Query): string {
  return withQuery(`#/${parts.map(encodeURIComponent).join("/")}`, query);
}

export function listAddress(section: string): string {
  return lastLists.get(section) ?? addressOf([section]);
}

/** Puts a list's filter in the address, without a new visit. */
export function keepFilter(section: string, filter: Query): void {
  const address = addressOf([section], filter);
  lastLists.set(section, address);
  if (history.state === visit.value.entry) history.replaceState(history.state, "", address);
}

export function go(address: string): void {
  location.assign(address);
}
