import { LogLevels, SEVERITY } from "../config/log-levels";
import { DURABLE_LOG, type LogFields, type Logger, type LogLevel, type LogSource } from "../system/logger";
import { asHostLine, type ConsoleLine, consoleFilterNotice, escapeCharacter } from "./host-console";

const PLAIN_VALUE = /^[\w.:/@+-]+$/;
/** Whatever could end a line, drive a terminal or reorder the text around it. */
const UNPRINTABLE = /[\p{Control}\p{Bidi_Control}\u2028\u2029]/gu;

export interface ConsoleOptions {
  /** Whether it is the Functions host that reads the console. */
  readonly underHost?: boolean;
}

export function createConsoleLogger(levels = new LogLevels(), { underHost }: ConsoleOptions = {}): Logger {
  function write(level: LogLevel, message: string, fields?: LogFields): void {
    const lines = formatEntry(level, message, fields);
    // Further lines of a message, such as a stack, are indented so that none can pass for an entry.
    print(underHost ? asHostLine(level, lines, levels) : { level, text: lines.join("\n    ") });
  }
  const writer =
    (level: LogLevel): Logger[LogLevel] =>
    (message, fields, source = usualSource(fields)) => {
      if (SEVERITY[source.level ?? level] >= levels.lowestIn(source.category)) write(level, message, fields);
    };

  const notice = underHost && consoleFilterNotice(levels);
  if (notice) write(notice.level, notice.text);
  return { debug: writer("debug"), info: writer("info"), warn: writer("warn"), error: writer("error") };
}

/** The host keeps what it says about a function, such as that it failed, in that function's category. */
function usualSource(fields: LogFields | undefined): LogSource {
  return fields?.function === undefined ? DURABLE_LOG : { category: `Function.${fields.function}` };
}

function formatEntry(level: LogLevel, message: string, fields: LogFields = {}): string[] {
  const [firstLine, ...moreLines] = message.split(/\r?\n/);
  const pairs = Object.entries(fields)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${PLAIN_VALUE.test(String(value)) ? value : JSON.stringify(value)}`);
  const head = [new Date().toISOString(), level.padEnd(5), firstLine, ...pairs].join(" ");
  return [head, ...moreLines].map(escapeUnprintable);
}

function print({ level, text }: ConsoleLine): void {
  if (SEVERITY[level] < SEVERITY.warn) console.log(text);
  else console.error(text);
}

export function escapeUnprintable(line: string): string {
  return line.replace(UNPRINTABLE, escapeCharacter);
}
