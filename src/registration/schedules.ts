import { A_TIMEOUT, isTimeout } from "../api/arguments";
import type { ScheduleOptions } from "../api/schedule";
import type { StandardSchema } from "../api/schema";
import { fromJson, toJson } from "../api/values";
import { type Schedule, SCHEDULE_NAME, type ScheduleTable } from "../model/schedule-state";
import { nextTime, type Timing } from "../model/timetable";
import { type DurableFunction, durableFunctions } from "./registry";

const OPTIONS = ["orchestration", "cron", "timeZone", "input", "overlap", "catchUp", "timeoutMs"];
const MOST_SCHEDULES = 1000;
/** A catch-up commits a hundred copies at once. */
const MOST_INPUT_BYTES = 64 * 1024;
const LONGEST_CRON = 1024;

/** By name in lower case. */
export const registeredSchedules = new Map<string, Schedule>();

export function registerSchedule<Input>(name: string, options: ScheduleOptions<Input>): void {
  checkName(name);
  const label = `The schedule "${name}"`;
  const { cron, timeZone = "UTC", overlap = "skip", catchUp = "latest", timeoutMs } = options ?? {};
  const given = options?.orchestration;
  const orchestration = typeof given === "string" ? given : given?.functionName;
  if (typeof orchestration !== "string" || typeof cron !== "string") {
    throw new TypeError(
      `${label} needs an orchestration and a cron expression, as in ` +
        `app.schedule("${name}", { orchestration, cron: "0 0 2 * * *" }).`,
    );
  }
  const unknown = Object.keys(options).find((key) => !OPTIONS.includes(key));
  if (unknown) throw new TypeError(`${label} has "${unknown}", which is none of ${OPTIONS.join(", ")}.`);
  checkTiming(label, { cron, timeZone });
  checkChoice(label, "overlap", overlap, ["skip", "allow"]);
  checkChoice(label, "catchUp", catchUp, ["latest", "all", "none"]);
  if (timeoutMs !== undefined && !isTimeout(timeoutMs))
    throw new TypeError(`${label} has "timeoutMs", which must be ${A_TIMEOUT}.`);
  const input = toJson(options.input, `The input of the schedule "${name}"`);
  if (Buffer.byteLength(input ?? "") > MOST_INPUT_BYTES)
    throw new RangeError(`${label} has an input of more than 64 KiB. Let an activity fetch it.`);
  const definition = { name, orchestration, cron, timeZone, overlap, catchUp };
  registeredSchedules.set(name.toLowerCase(), { definition, input, timeoutMs });
}

/** For an app whose files have all loaded. A schedule whose orchestration is disabled is left out. */
export function schedulesFor(enabled: readonly DurableFunction[]): ScheduleTable {
  const table = new Map<string, Schedule>();
  for (const [key, registered] of registeredSchedules) {
    const { name, orchestration } = registered.definition;
    const isTarget = (each: DurableFunction): boolean =>
      each.kind === "orchestration" && each.name.toLowerCase() === orchestration.toLowerCase();
    const target = enabled.find(isTarget);
    if (!target && !durableFunctions.some(isTarget))
      throw new Error(
        `The schedule "${name}" names "${orchestration}", which is not an orchestration of this app.`,
      );
    if (target?.input) checkInput(registered, target.input);
    if (target) table.set(key, registered);
  }
  return table;
}

function checkName(name: unknown): void {
  if (typeof name !== "string" || !SCHEDULE_NAME.test(name)) {
    throw new TypeError(
      `${JSON.stringify(name)} is not a valid name for a schedule. Use a letter followed by up to 127 letters, digits, _ or -.`,
    );
  }
  if (registeredSchedules.has(name.toLowerCase()))
    throw new Error(`Two schedules are named "${name}". Names must differ by more than letter case.`);
  if (registeredSchedules.size >= MOST_SCHEDULES)
    throw new RangeError(`An app can have ${MOST_SCHEDULES} schedules, and "${name}" is one more.`);
}

function checkTiming(label: string, timing: Timing): void {
  const { cron, timeZone } = timing;
  if (!isTimeZone(timeZone)) {
    throw new RangeError(
      `${label} has the time zone ${JSON.stringify(timeZone)}, which is not an IANA name such as "Europe/Oslo".`,
    );
  }
  if (cron.length > LONGEST_CRON)
    throw new RangeError(`${label} has a cron expression of more than ${LONGEST_CRON} characters.`);
  const what = `${label} has the cron expression ${JSON.stringify(cron)}`;
  let first: number | undefined;
  try {
    first = nextTime(timing, 0);
  } catch (cause) {
    throw new TypeError(`${what}, which is invalid. ${(cause as Error).message}`, { cause });
  }
  if (first === undefined) throw new RangeError(`${what}, which no date matches.`);
}

function isTimeZone(timeZone: unknown): boolean {
  try {
    return typeof timeZone === "string" && Boolean(new Intl.DateTimeFormat("en", { timeZone }));
  } catch {
    return false;
  }
}

function checkChoice(label: string, option: string, value: string, choices: readonly string[]): void {
  if (choices.includes(value)) return;
  const listed = choices.map((choice) => `"${choice}"`).join(" or ");
  throw new TypeError(`${label} has "${option}", which must be ${listed}.`);
}

/** Start-up cannot wait for an async schema. Like any other, that judges the input as each run starts. */
function checkInput({ definition, input }: Schedule, schema: StandardSchema): void {
  const verdict = schema["~standard"].validate(fromJson(input));
  if ("then" in verdict) return void verdict.then(undefined, () => {});
  if (!verdict.issues) return;
  throw new TypeError(
    `The input of the schedule "${definition.name}" does not match the schema of "${definition.orchestration}": ` +
      Array.from(verdict.issues, ({ message }) => message).join("; "),
  );
}
