import { quote } from "./configuration-error";
import type { Section } from "./host-configuration";

const LEAST_SIMILARITY = 0.55;

/** One warning for each key under `section` that is not among the dotted paths in `known`. */
export function warnOfUnknownKeys(section: Section, known: readonly string[]): string[] {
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
