/** Task ids as inclusive ranges, which keeps a wide fan-out small. */
export type IdRanges = readonly (readonly [first: number, last: number])[];

export function toRanges(ids: Iterable<number>): IdRanges {
  const ranges: [number, number][] = [];
  for (const id of ids) {
    const latest = ranges.at(-1);
    if (latest?.[1] === id - 1) latest[1] = id;
    else ranges.push([id, id]);
  }
  return ranges;
}

export function* idsIn(ranges: IdRanges): Generator<number> {
  for (const [first, last] of ranges) for (let id = first; id <= last; id++) yield id;
}

export function someId(ranges: IdRanges, matches: (id: number) => boolean): boolean {
  for (const id of idsIn(ranges)) if (matches(id)) return true;
  return false;
}

/** In order, with those that touch made one. */
export function joined(ranges: IdRanges): IdRanges {
  const result: [number, number][] = [];
  for (const [first, last] of ranges.toSorted(([a], [b]) => a - b)) {
    const latest = result.at(-1);
    if (latest && first <= latest[1] + 1) latest[1] = Math.max(latest[1], last);
    else result.push([first, last]);
  }
  return result;
}
