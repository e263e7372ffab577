import { type LogLevels, SEVERITY, SEVERITY_NAMES } from "../config/log-levels";
import { DISPATCH_LOG, DURABLE_LOG, type LogLevel, STORAGE_LOG } from "../system/logger";

// The Functions host takes a worker's own log entries only during an invocation, so the console is all that durable
// functions have. The host makes an entry of each line, always in one category, which it filters once more. A line on
// stdout is information. One on stderr is a warning if it holds "warn", and else an error if it holds "error".
const CONSOLE_CATEGORY = "Host.Function.Console";

export interface ConsoleLine {
  readonly level: LogLevel;
  readonly text: string;
}

/**
 * Makes an entry one line, which the host reads at the right level. One that the host would drop passes as a warning
 * if that is enough. None passes as an error, which would set off alerts.
 */
export function asHostLine(level: LogLevel, lines: readonly string[], levels: LogLevels): ConsoleLine {
  const text = lines.join("\\n");
  if (level === "error") return { level, text: text.replace(/(?<=w)a(?=rn)/gi, escapeCharacter) };
  if (level === "warn" || levels.lowestIn(CONSOLE_CATEGORY) !== SEVERITY.warn) return { level, text };
  return { level: "warn", text: `${text} sentAs=warning` };
}

/** Says what to change if host.json asks for entries that the host's filter for the console holds back. */
export function consoleFilterNotice(levels: LogLevels): ConsoleLine | undefined {
  const passing = levels.lowestIn(CONSOLE_CATEGORY);
  if (passing <= Math.max(lowestAskedFor(levels), SEVERITY.info)) return undefined;
  const isRaised = passing === SEVERITY.warn;
  return {
    level: isRaised ? "warn" : "error",
    text:
      `The host gets Perdure's log as ${CONSOLE_CATEGORY}, whose level is ${SEVERITY_NAMES[passing]}, so lower ` +
      `entries that other categories ask for ${isRaised ? "are sent as warnings" : "are lost"}. ` +
      `Add "${CONSOLE_CATEGORY}": "Information" to logging.logLevel in host.json.`,
  };
}

function lowestAskedFor(levels: LogLevels): number {
  const engine = [DURABLE_LOG, DISPATCH_LOG, STORAGE_LOG].map(({ category }) => category);
  const ofFunctions = levels.rules.filter(({ pattern }) => pattern.startsWith("function."));
  return Math.min(
    ...[...engine, "Function.*.User"].map((category) => levels.lowestIn(category)),
    ...ofFunctions.map(({ lowest }) => lowest),
  );
}

export function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}
