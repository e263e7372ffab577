import { Command, Option } from "commander";
import type { DevOptions } from "../dev/supervisor";
import { parseCount } from "../hub/parsers";
import { runUntilSignal } from "../process-life";
import { startCommand } from "./start";

export const devCommand = startCommand.options
  .reduce((command, option) => command.addOption(option), new Command("dev"))
  .description("run the app from its sources, and restart it when a file is saved")
  .option("--main <glob>", "the function files, if tsconfig.json does not lead from package.json's to them")
  .addOption(new Option("--inspect [port]", "let a debugger attach").preset("9229").argParser(parseCount))
  .action(async (options: DevOptions) => {
    const { startDev } = await import("../dev/supervisor.js");
    await runUntilSignal(
      startDev(process.cwd(), options),
      "Stopping. Work that is cut short will run again.",
    );
  });
