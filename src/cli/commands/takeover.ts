import { Command } from "commander";
import { RequestError } from "../../api/request-error";
import { environmentOption, type EnvironmentOptions } from "../environment-option";

export const takeoverCommand = new Command("takeover")
  .description("check that Perdure could take over the task hub from Microsoft's engine")
  .option("--check", "replay every running instance against the current code, and change nothing")
  .addOption(environmentOption())
  .option("--json", "print the report as JSON")
  .addHelpText("after", "\nExits with 0 if all would continue, and with 5 if some would not.")
  .action(async (options: EnvironmentOptions & { check?: boolean; json?: boolean }) => {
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
