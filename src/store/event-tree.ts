import { createHash } from "node:crypto";
import type { BacklogChange, BacklogEvent } from "../model/event-backlog";
import type { SideRow } from "../model/history";
import type { Random } from "../system/random";

// A backlog is a B-tree of side rows, sorted by event name and then position. A row is written once, under a new key,
// so a change replaces the rows on its way to the root, and takes effect when the ledger names the new root.

/** In characters. Each execution writes one page of each level again. */
const LEAF_LENGTH = 4096;
const BRANCH_LENGTH = 1536;
/** A longer event has a row of its own, so that changes to its neighbours do not copy it. */
const LONGEST_EVENT_IN_A_LEAF = 2048;
const LONGEST_PLAIN_NAME = 40;

interface Place {
  readonly key: string;
  readonly position: number;
}

type Content = Pick<BacklogEvent, "timestamp" | "name" | "input" | "parsed">;

type Entry = Place & (Content | { readonly row: string });

/** Its place is that of the first entry under it, and `oldest` the lowest position there. */
interface Branch extends Place {
  readonly row: string;
  readonly oldest: number;
}

type Page = { readonly entries: readonly Entry[] } | { readonly branches: readonly Branch[] };

export type TreeRow = Page | Content;

/** Yields the key of each row that it needs, and is given the row. */
export type Search<Found> = Generator<string, Found, TreeRow>;

export function* findEvents(root: string, name: string, from: number, count: number): Search<BacklogEvent[]> {
  const key = keyOf(name);
  const found: BacklogEvent[] = [];
  function* visit(row: string): Search<void> {
    const page = (yield row) as Page;
    if ("branches" in page) {
      for (const branch of page.branches.slice(branchFor(page.branches, { key, position: from })))
        if (found.length < count && branch.key <= key) yield* visit(branch.row);
      return;
    }
    for (const entry of page.entries) {
      if (found.length === count || entry.key !== key || entry.position < from) continue;
      const { timestamp, name, input, parsed } = "row" in entry ? ((yield entry.row) as Content) : entry;
      found.push({
        type: "EventRaised",
        timestamp,
        name,
        input,
        backlogPosition: entry.position,
        ...(parsed && { parsed }),
      });
    }
  }
  yield* visit(root);
  return found;
}

/** An entry to add, or the place of one to remove. */
type Edit = Place & { readonly added?: Entry };

/** Works out the rows that one change puts and removes. */
export class TreeRewrite {
  readonly put: SideRow[] = [];
  readonly remove: string[] = [];

  constructor(
    private readonly read: (row: string) => Promise<TreeRow>,
    private readonly random: Random,
    private readonly change: BacklogChange,
  ) {}

  /** Gives the new root, or undefined if no event is left. */
  async apply(root: string | undefined): Promise<string | undefined> {
    const { taken, added } = this.change;
    const edits: Edit[] = [
      ...taken.map(placeOf),
      ...added.map((event) => ({ added: this.entryFor(event), ...placeOf(event) })),
    ];
    const top = root === undefined ? this.editedLeaf([], edits) : await this.edited(root, edits);
    let branches = "branches" in top ? top.branches : this.write(top);
    while (branches.length > 1) branches = this.write({ branches });
    return branches[0]?.row;
  }

  private async edited(row: string, edits: readonly Edit[]): Promise<Page> {
    const page = (await this.read(row)) as Page;
    this.remove.push(row);
    if ("entries" in page) return this.editedLeaf(page.entries, edits);
    const shares = page.branches.map((): Edit[] => []);
    for (const edit of edits) shares[branchFor(page.branches, edit)]?.push(edit);
    const replacements = page.branches.map(async (branch, index) => {
      const share = shares[index] ?? [];
      const isUntouched = share.length === 0 && branch.oldest >= this.change.droppedUpTo;
      return isUntouched ? [branch] : this.write(await this.edited(branch.row, share));
    });
    return { branches: (await Promise.all(replacements)).flat() };
  }

  private editedLeaf(old: readonly Entry[], edits: readonly Edit[]): Page {
    const edited = new Set(edits.map(({ position }) => position));
    const entries = edits.flatMap(({ added }) => added ?? []);
    for (const entry of old) {
      if (entry.position >= this.change.droppedUpTo && !edited.has(entry.position)) entries.push(entry);
      else if ("row" in entry) this.remove.push(entry.row);
    }
    return { entries: entries.sort(byPlace) };
  }

  private entryFor(event: BacklogEvent): Entry {
    const { timestamp, name, input, parsed } = event;
    const content = { timestamp, name, input, parsed };
    const fits = name.length + (input?.length ?? 0) + (parsed?.length ?? 0) <= LONGEST_EVENT_IN_A_LEAF;
    return Object.assign(placeOf(event), fits ? content : { row: this.store(content) });
  }

  /** As many rows as its length calls for, which may be none. */
  private write(page: Page): Branch[] {
    return "entries" in page
      ? evenParts(page.entries, LEAF_LENGTH).map((entries) => branchTo(this.store({ entries }), entries))
      : evenParts(page.branches, BRANCH_LENGTH).map((branches) =>
          branchTo(this.store({ branches }), branches),
        );
  }

  private store(row: TreeRow): string {
    const key = `backlog-${this.random.id().slice(-16)}`;
    this.put.push({ key, text: JSON.stringify(row) });
    return key;
  }
}

/** A digest is longer than any plain name, so the two cannot meet. */
function keyOf(name: string): string {
  const key = name.toLowerCase();
  return key.length <= LONGEST_PLAIN_NAME ? key : createHash("sha256").update(key, "utf16le").digest("hex");
}

function placeOf({ name, backlogPosition }: BacklogChange["taken"][number]): Place {
  return { key: keyOf(name), position: backlogPosition };
}

function byPlace(a: Place, b: Place): number {
  if (a.key === b.key) return a.position - b.position;
  return a.key < b.key ? -1 : 1;
}

/** The index of the branch under which `place` belongs. */
function branchFor(branches: readonly Branch[], place: Place): number {
  return Math.max(
    branches.findLastIndex((branch) => byPlace(branch, place) <= 0),
    0,
  );
}

function branchTo(row: string, items: readonly (Entry | Branch)[]): Branch {
  const { key, position } = items[0] as Place;
  const oldest = Math.min(...items.map((item) => ("oldest" in item ? item.oldest : item.position)));
  return { key, position, row, oldest };
}

/** Parts of about the same length. Filling each in turn would leave a full page, which the next entry splits again. */
function evenParts<Item>(items: readonly Item[], longest: number): Item[][] {
  const lengths = items.map((item) => JSON.stringify(item).length);
  const total = lengths.reduce((sum, length) => sum + length, 0);
  const share = total / Math.ceil(total / longest);
  const parts: Item[][] = [];
  let offset = 0;
  for (const [index, item] of items.entries()) {
    (parts[Math.floor(offset / share)] ??= []).push(item);
    offset += lengths[index] ?? 0;
  }
  return parts.filter((part) => part !== undefined);
}
