import type { z } from "zod";
import { ConfigurationError, quote } from "./configuration-error";
import { findSection, listItems, type Section } from "./host-configuration";
import { hoursCountAsDays } from "./time-span";

/** The checked values of a schema's keys, and where each was written. */
export interface Keys<Values> {
  readonly values: Values;
  readonly warnings: readonly string[];
  isSet(key: keyof Values & string): boolean;
  /** The key as its author spelled it, for messages. */
  label(key: keyof Values & string): string;
}

/** A value, or an item of a list, that the schema does not allow. */
export interface Fault<Values> {
  readonly key: keyof Values & string;
  readonly path: string;
  /** Undefined for an object or a list. */
  readonly text: string | undefined;
}

interface Source {
  readonly path: string;
  readonly section: Section;
}

/**
 * Reads each key of `schema` from the paths that `pathsOf` gives for it. An app setting beats host.json,
 * and otherwise the earlier path wins. Throws one error that lists every bad value, except those that
 * `forgives` picks: they are left out, with a warning.
 */
export function readKeys<Schema extends z.ZodObject>(
  root: Section,
  schema: Schema,
  pathsOf: (key: string) => readonly string[],
  forgives: (fault: Fault<z.output<Schema>>, others: z.output<Schema>) => boolean = () => false,
): Keys<z.output<Schema>> {
  const warnings: string[] = [];
  const sources = new Map<string, Source>();
  for (const key of Object.keys(schema.shape)) {
    const [source, ...shadowed] = sourcesAt(root, pathsOf(key));
    if (!source) continue;
    const { label, value = "" } = source.section;
    warnings.push(...shadowed.map(({ section }) => `${section.label} is ignored. ${label} takes its place.`));
    if (contentOf(source.section) !== undefined) sources.set(key, source);
    if (hoursCountAsDays(value)) {
      warnings.push(
        `${label} is ${value}, whose first number counts days, as it is above 23. Write one day as 1.00:00:00.`,
      );
    }
  }

  const contents = (without?: ReadonlySet<Section>): object =>
    Object.fromEntries([...sources].map(([key, { section }]) => [key, contentOf(section, without)]));
  const result = schema.safeParse(contents());
  const faults = (result.error?.issues ?? []).flatMap(({ path: [name, index], message }) => {
    const key = String(name);
    const source = sources.get(key);
    const section =
      source && typeof index === "number" ? listItems(source.section)?.[index] : source?.section;
    if (!source || !section) return [];
    const problem = `${section.label} is ${describe(section)}, but must be ${message}.`;
    return { key, path: source.path, text: section.value?.trim(), section, problem };
  });
  const faulty = new Set(faults.map(({ section }) => section));
  const values = result.data ?? schema.parse(contents(faulty));
  const fatal = faults.filter((fault) => !forgives(fault, values));
  if (fatal.length > 0) throw new ConfigurationError(...fatal.map(({ problem }) => problem));

  const usedSection = (key: string): Section | undefined => {
    const section = sources.get(key)?.section;
    return section && !faulty.has(section) ? section : undefined;
  };
  return {
    values,
    warnings: [...warnings, ...faults.map(({ problem }) => `${problem} It is ignored.`)],
    isSet: (key) => usedSection(key) !== undefined,
    label: (key) => usedSection(key)?.label ?? pathsOf(key)[0] ?? key,
  };
}

/** Those of the paths at which something is written, the strongest first. */
export function sourcesAt(root: Section, paths: readonly string[]): Source[] {
  return paths
    .flatMap((path) => {
      const section = findSection(root, path);
      return section && (section.overridden === true || contentOf(section) !== undefined)
        ? { path, section }
        : [];
    })
    .toSorted((a, b) => Number(b.section.overridden ?? false) - Number(a.section.overridden ?? false));
}

/** Blank text counts as absent, so that an empty app setting restores a default. */
function contentOf(section: Section, without?: ReadonlySet<Section>): unknown {
  if (without?.has(section)) return undefined;
  if (section.value !== undefined) return section.value.trim() || undefined;
  if (section.children.size === 0) return undefined;
  return (
    listItems(section)
      ?.filter((item) => !without?.has(item))
      .map((item) => item.value?.trim()) ?? {}
  );
}

function describe(section: Section): string {
  if (section.value !== undefined) return quote(section.value);
  return listItems(section) ? "a list" : "an object";
}
