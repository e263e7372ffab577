// The commands that check an app or its task hub, and change nothing.
import { Command } from "commander";
import { RequestError } from "../../api/request-error";
import type { Finding } from "../doctor/finding";
import { environmentOption, type EnvironmentOptions } from "../environment-option";
import { EXIT, exit } from "../process-life";
import { counted, print, printJson, withProgress } from "../terminal";

const INDENT = " ".repeat(9);

interface CheckOptions extends EnvironmentOptions {
  readonly json?: boolean;
}

const doctorCommand = new Command("doctor")
  .description("check the settings, storage, roles and the Flex Consumption set-up; changes nothing")
  .addOption(environmentOption())
  .option("--json", "print JSON")
  .action(async ({ json, environment }: CheckOptions) => {
    const { examine } = await import("../doctor/examine.js");
    const findings = await withProgress((report) => examine(process.cwd(), report, { environment }));
    const count = (level: Finding["level"]): number =>
      findings.filter((found) => found.level === level).length;
    const summary = `${counted(count("problem"), "problem")}, ${counted(count("warning"), "warning")}.`;
    await (json ? printJson(findings) : print([...findings.flatMap(linesOf), "", summary]));
    exit(count("problem") > 0 ? EXIT.failed : EXIT.done);
  });

const replayCommand = new Command("replay")
  .description("check that running instances, or a saved history, would continue under the current code")
  .argument("[file]", "a history saved as JSON; without one, every running instance of the hub is replayed")
  .option("--instance <id>", "replay only this instance of the hub")
  .addOption(environmentOption())
  .option("--json", "print the report as JSON")
  .addHelpText(
    "after",
    "\nChanges nothing. Exits with 0 if all would continue, and with 5 if some would not.",
  )
  .action(async (file: string | undefined, options: CheckOptions & { instance?: string }) => {
    if (file !== undefined && options.instance !== undefined)
      throw new RequestError("invalid", "Give a file or --instance, not both.");
    const { checkFile, checkOwnHub, finishWith } = await import("../replay-check.js");
    const checking = file === undefined ? checkOwnHub(options, options.instance) : checkFile(options, file);
    await finishWith(await checking, options);
  });

const takeoverCommand = new Command("takeover")
  .description("check that Perdure could take over the task hub from Microsoft's engine")
  .option("--check", "replay every running instance against the current code, and change nothing")
  .addOption(environmentOption())
  .option("--json", "print the report as JSON")
  .addHelpText("after", "\nExits with 0 if all would continue, and with 5 if some would not.")
  .action(async (options: CheckOptions & { check?: boolean }) => {
    if (!options.check) {
      throw new RequestError(
        "invalid",
        "A takeover happens when the app first starts on Perdure, and is one-way. " +
          'Run "perdure takeover --check" before that.',
      );
    }
    const { checkOwnHub, finishWith } = await import("../replay-check.js");
    const report = await checkOwnHub(options);
    const notes = [
      report.microsoftHoldsLeases
        ? "Microsoft's engine is running on this hub. Stop it before you start Perdure."
        : "Microsoft's engine holds no lease on this hub.",
      report.engine === "perdure"
        ? "Perdure has already opened this hub."
        : "A takeover is one-way: once Perdure has run, Microsoft's engine cannot continue this hub.",
    ];
    await finishWith(report, { ...options, notes });
  });

export const checkCommands = [doctorCommand, replayCommand, takeoverCommand];

function linesOf({ level, check, message, fix }: Finding): string[] {
  const [first, ...rest] = [...message.split("\n"), ...(fix ? [`Fix: ${fix}`] : [])];
  return [`${level.padEnd(INDENT.length)}${check}: ${first}`, ...rest.map((line) => INDENT + line)];
}
