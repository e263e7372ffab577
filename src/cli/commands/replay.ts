import { Command } from "commander";
import { RequestError } from "../../api/request-error";
import { environmentOption, type EnvironmentOptions } from "../environment-option";

interface ReplayOptions extends EnvironmentOptions {
  readonly instance?: string;
  readonly json?: boolean;
}

export const replayCommand = new Command("replay")
  .description("check that running instances, or a saved history, would continue under the current code")
  .argument("[file]", "a history saved as JSON; without one, every running instance of the hub is replayed")
  .option("--instance <id>", "replay only this instance of the hub")
  .addOption(environmentOption())
  .option("--json", "print the report as JSON")
  .addHelpText(
    "after",
    "\nChanges nothing. Exits with 0 if all would continue, and with 5 if some would not.",
  )
  .action(async (file: string | undefined, options: ReplayOptions) => {
    if (file !== undefined && options.instance !== undefined)
      throw new RequestError("invalid", "Give a file or --instance, not both.");
    const { checkFile, checkOwnHub, finishWith } = await import("../replay-check.js");
    const checking = file === undefined ? checkOwnHub(options, options.instance) : checkFile(options, file);
    await finishWith(await checking, options);
  });
