import { fileURLToPath } from "node:url";

const FUNCTION_NAME = /^(?!host$)[a-z][\w-]{0,127}$/i;
/** A stack frame outside any named function. The first is at the top level of the file that was being loaded. */
const TOP_LEVEL_FRAME = /^\s*at (?:(?:Object\.)?<anonymous> \()?((?:file:|\/|[a-z]:[\\/]).*):(\d+):\d+\)?$/im;

interface Named {
  readonly name: string;
  readonly callSite?: Error;
}

/** Applies the Functions host's rules, which also keep a name safe to use as a folder. */
export function checkFunctionNames(functions: readonly Named[]): void {
  const seen = new Map<string, Named>();
  for (const candidate of functions) {
    const { name } = candidate;
    if (!FUNCTION_NAME.test(name)) {
      throw new Error(
        `${JSON.stringify(name)} is not a valid function name. Use a letter followed by up to 127 letters, ` +
          `digits, _ or -, and not "host".`,
      );
    }
    const earlier = seen.get(name.toLowerCase());
    if (earlier) {
      throw new Error(
        [
          `Two functions are named "${name}". Names must differ by more than letter case.`,
          ...[earlier, candidate].flatMap(placeOf),
        ].join("\n  "),
      );
    }
    seen.set(name.toLowerCase(), candidate);
  }
}

function placeOf({ name, callSite }: Named): string[] {
  const [, file, line] = TOP_LEVEL_FRAME.exec(callSite?.stack ?? "") ?? [];
  if (file === undefined) return [];
  return [`"${name}" is registered at ${file.startsWith("file:") ? fileURLToPath(file) : file}:${line}`];
}
