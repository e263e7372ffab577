import { quote } from "./configuration-error";
import { findSection, type Section } from "./host-configuration";
import { IGNORED_KEYS, isHarmless } from "./inherited-keys";
import { type Keys, readKeys, sourcesAt } from "./read-keys";
import { type DurableTaskKey, durableTaskSchema, type DurableTaskValues } from "./schema";
import { countsAtOlderPaths, currentPaths, namesOf, OLDER_SECTION, olderPaths, SECTION } from "./spellings";

export type DurableTaskKeys = Keys<DurableTaskValues>;

const KEYS = Object.keys(durableTaskSchema.shape) as DurableTaskKey[];
const LEAST_SIMILARITY = 0.55;

/** Reads the `durableTask` section, with a warning for each key that has no effect. */
export function readDurableTaskKeys(root: Section): DurableTaskKeys {
  // Only a 1.x host.json has no version.
  const isVersion1 = findSection(root, "version") === undefined;
  const pathsOf = (key: string): string[] => [
    ...currentPaths(key),
    ...(isVersion1 || countsAtOlderPaths(key) ? olderPaths(key) : []),
  ];
  const keys = readKeys(root, durableTaskSchema, pathsOf, (fault, others) => {
    // The default would also take the place of a good value that the bad one overrules.
    if (sourcesAt(root, pathsOf(fault.key)).length > 1) return false;
    return (!isVersion1 && olderPaths(fault.key).includes(fault.path)) || isHarmless(fault, others);
  });
  const older = isVersion1 ? [] : KEYS.flatMap((key) => warnOfOlderPaths(root, keys, key));
  const unknown = [SECTION, OLDER_SECTION]
    .flatMap((path) => findSection(root, path) ?? [])
    .flatMap((section) => warnOfUnknownKeys(section, KEYS.flatMap(namesOf)));
  const ignored = IGNORED_KEYS.filter(
    ({ key, when }) => keys.isSet(key) && (when?.(keys.values) ?? true),
  ).map(({ key, because }) => `${keys.label(key)} is ignored: ${because}.`);
  return { ...keys, warnings: [...keys.warnings, ...older, ...unknown, ...ignored] };
}

function warnOfOlderPaths(root: Section, keys: DurableTaskKeys, key: DurableTaskKey): string[] {
  return sourcesAt(root, olderPaths(key)).flatMap(({ section: { label } }) => {
    if (!countsAtOlderPaths(key)) {
      return `${label} is ignored, as by Durable Functions 2 and 3. To use it, move it to ${SECTION}.${key}.`;
    }
    // One that is faulty or overruled has had its warning.
    if (!keys.isSet(key) || keys.label(key) !== label) return [];
    return (
      `${label} takes effect, though Durable Functions 2 and 3 skip it. Remove it if the app comes from ` +
      `them, and otherwise move it to ${SECTION}.${key}.`
    );
  });
}

/** One warning for each key under `section` that is not among the dotted paths in `known`. */
function warnOfUnknownKeys(section: Section, known: readonly string[]): string[] {
  const leaves = new Set(known.map((path) => path.toLowerCase()));
  const branches = new Set(known.flatMap(parentsOf));
  const foldedBranches = new Set([...branches].map((path) => path.toLowerCase()));

  function visit(parent: Section, prefix: string): string[] {
    if (parent.value && parent.children.size === 0) {
      return [`${parent.label} is ${quote(parent.value)}, but must be an object. It is ignored.`];
    }
    return [...parent.children].flatMap(([name, child]) => {
      if (name.includes(".")) return `${child.label} is ignored: write nested objects, not a key with dots.`;
      if (leaves.has(prefix + name)) return [];
      if (foldedBranches.has(prefix + name)) return visit(child, `${prefix}${name}.`);
      const nearest = nearestKey(name, [...known, ...branches]);
      return `${child.label} is not a known setting and is ignored.${nearest ? ` Did you mean ${nearest}?` : ""}`;
    });
  }
  return visit(section, "");
}

function parentsOf(path: string): string[] {
  return [...path.matchAll(/\./g)].map((dot) => path.slice(0, dot.index));
}

/** Compares last names only, so that it finds a key in the wrong section as well as a misspelt one. */
function nearestKey(name: string, paths: readonly string[]): string | undefined {
  const written = letterPairs(name);
  const scored = paths.map((path) => {
    const candidate = letterPairs(path.slice(path.lastIndexOf(".") + 1).toLowerCase());
    const shared = [...candidate].filter((pair) => written.has(pair)).length;
    return { path, similarity: (2 * shared) / (written.size + candidate.size) };
  });
  const [best] = scored.toSorted((a, b) => b.similarity - a.similarity);
  return best && best.similarity >= LEAST_SIMILARITY ? best.path : undefined;
}

function letterPairs(word: string): Set<string> {
  return new Set(Array.from({ length: word.length + 1 }, (_, at) => ` ${word} `.slice(at, at + 2)));
}
