import { Command } from "commander";
import type { Finding } from "../doctor/finding";
import { environmentOption, type EnvironmentOptions } from "../environment-option";
import { EXIT } from "../exit-codes";
import { exit } from "../process-life";
import { counted, print, printJson, withProgress } from "../terminal";

const INDENT = " ".repeat(9);

export const doctorCommand = new Command("doctor")
  .description("check the settings, storage, roles and the Flex Consumption set-up; changes nothing")
  .addOption(environmentOption())
  .option("--json", "print JSON")
  .action(async ({ json, environment }: EnvironmentOptions & { json?: boolean }) => {
    const { examine } = await import("../doctor/examine.js");
    const findings = await withProgress((report) => examine(process.cwd(), report, { environment }));
    const count = (level: Finding["level"]): number =>
      findings.filter((found) => found.level === level).length;
    const summary = `${counted(count("problem"), "problem")}, ${counted(count("warning"), "warning")}.`;
    await (json ? printJson(findings) : print([...findings.flatMap(linesOf), "", summary]));
    exit(count("problem") > 0 ? EXIT.failed : EXIT.done);
  });

function linesOf({ level, check, message, fix }: Finding): string[] {
  const [first, ...rest] = [...message.split("\n"), ...(fix ? [`Fix: ${fix}`] : [])];
  return [`${level.padEnd(INDENT.length)}${check}: ${first}`, ...rest.map((line) => INDENT + line)];
}
