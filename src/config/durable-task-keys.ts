import { findSection, type Section } from "./host-configuration";
import { IGNORED_KEYS, isHarmless } from "./inherited-keys";
import { type Keys, readKeys, sourcesAt } from "./read-keys";
import { type DurableTaskKey, durableTaskSchema, type DurableTaskValues } from "./schema";
import { countsAtOlderPaths, currentPaths, namesOf, OLDER_SECTION, olderPaths, SECTION } from "./spellings";
import { warnOfUnknownKeys } from "./unknown-keys";

export type DurableTaskKeys = Keys<DurableTaskValues>;

const KEYS = Object.keys(durableTaskSchema.shape) as DurableTaskKey[];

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
