import { quote } from "./configuration-error";
import { findSection, type Section } from "./host-configuration";

/** The Functions host's levels, by their numbers in .NET. */
export const SEVERITY = { trace: 0, debug: 1, info: 2, warn: 3, error: 4, critical: 5, none: 6 } as const;
export const SEVERITY_NAMES = ["Trace", "Debug", "Information", "Warning", "Error", "Critical", "None"];

export interface LogRule {
  /** In lower case: the start of a category, or its start and end around a `*`. Empty for `default`. */
  readonly pattern: string;
  readonly lowest: number;
}

/** Which entries each category shows, by the rules of .NET's logging. */
export class LogLevels {
  /** The first that matches applies. */
  readonly rules: readonly LogRule[];

  constructor(rules: readonly LogRule[] = []) {
    this.rules = rules.toSorted(
      ({ pattern: a }, { pattern: b }) => b.length - a.length || (a.toUpperCase() < b.toUpperCase() ? -1 : 1),
    );
  }

  /** The lowest severity that `category` shows. */
  lowestIn(category: string): number {
    const name = category.toLowerCase();
    const rule = this.rules.find(({ pattern }) => {
      const [start = "", end = ""] = pattern.split("*");
      return name.startsWith(start) && name.endsWith(end);
    });
    return rule?.lowest ?? SEVERITY.info;
  }
}

/** Reads `logging.logLevel`. A key that can have no effect gives a warning. */
export function readLogLevels(hostConfiguration: Section): { levels: LogLevels; warnings: string[] } {
  const rules: LogRule[] = [];
  const warnings: string[] = [];
  for (const [key, section] of findSection(hostConfiguration, "logging.logLevel")?.children ?? []) {
    warnings.push(...[...section.children.values()].flatMap(nestedKeyWarnings));
    if (!section.value) continue;
    const lowest = severityOf(section.value);
    if (lowest === undefined) {
      const choices = SEVERITY_NAMES.join(", ");
      warnings.push(`${section.label} is ignored: it is ${quote(section.value)}, not one of ${choices}.`);
    } else if (key.indexOf("*") !== key.lastIndexOf("*")) {
      warnings.push(`${section.label} is ignored: a category may have only one *.`);
    } else {
      rules.push({ pattern: key === "default" ? "" : key, lowest });
    }
  }
  for (const sink of findSection(hostConfiguration, "logging")?.children.values() ?? []) {
    const own = findSection(sink, "logLevel");
    if (own) warnings.push(`${own.label} is ignored for what Perdure writes. Use logging.logLevel.`);
  }
  return { levels: new LogLevels(rules), warnings };
}

/** .NET takes a level's number as well as its name. */
function severityOf(text: string): number | undefined {
  const given = text.trim().toLowerCase();
  const found = SEVERITY_NAMES.findIndex((name, number) => [name.toLowerCase(), `${number}`].includes(given));
  return found < 0 ? undefined : found;
}

/** .NET joins nested keys with colons, which no category has. */
function nestedKeyWarnings({ label, value, children }: Section): string[] {
  const own = value ? [`${label} is ignored, as by the host: write a category as one key, with dots.`] : [];
  return [...own, ...[...children.values()].flatMap(nestedKeyWarnings)];
}
