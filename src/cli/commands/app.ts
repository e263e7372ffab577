// The commands that create, build and run an app.
import { Command, InvalidArgumentError, Option } from "commander";
import type { DevOptions } from "../dev/protocol";
import { parseCount } from "../hub/parsers";
import { exit, runUntilHostEnds, runUntilSignal } from "../process-life";
import { print } from "../terminal";

const initCommand = new Command("init")
  .description("create a TypeScript app with an orchestration, a starter and a test")
  .argument("[folder]", "where to create it", ".")
  .option("--from <spec>", "where npm is to install Perdure from, such as a git URL")
  .action(async (folder: string, { from }: { from?: string }) => {
    const { createApp } = await import("../new-app.js");
    const files = createApp(folder, from);
    await print([
      "Created:",
      ...files.map((file) => `  ${file}`),
      "",
      folder === "." ? "Next:" : `Next, in ${folder}:`,
      "  npm install",
      "  npm test",
      "  npm run dev",
    ]);
  });

const startCommand = new Command("start")
  .description("run the app without the Functions host")
  .option("--port <number>", "the port to listen on; 0 picks a free one", parsePort, 7071)
  .option("--host <address>", "the address to listen on", "127.0.0.1")
  .showHelpAfterError("To start an instance of an orchestration, use: perdure start-new <orchestration>")
  .action(async (options: { port: number; host: string }) => {
    const { startStandalone } = await import("../../hosting/standalone/standalone.js");
    await runUntilSignal(startStandalone(process.cwd(), options));
  });

const devCommand = startCommand.options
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

const buildCommand = new Command("build")
  .description("write the function.json folders that the Functions host needs for a custom handler")
  .action(async () => {
    const { useLocalSettings } = await import("../../hosting/app-config.js");
    const { buildFunctionFolders } = await import("../../hosting/handler/build.js");
    useLocalSettings(process.cwd());
    const { written, removed, total } = await buildFunctionFolders(process.cwd());
    console.log(
      `${total} function folders are up to date (${written.length} written, ${removed.length} removed).`,
    );
    exit(0);
  });

const handlerCommand = new Command("handler")
  .description("serve the app as a custom handler; the Functions host runs this")
  .action(async () => {
    const port = Number(process.env.FUNCTIONS_CUSTOMHANDLER_PORT);
    if (!port) {
      throw new Error(
        'FUNCTIONS_CUSTOMHANDLER_PORT is not set. Use "func start" or "perdure start" to run the app.',
      );
    }
    const { startCustomHandler } = await import("../../hosting/handler/custom-handler.js");
    await runUntilHostEnds(startCustomHandler(process.env.FUNCTIONS_APP_ROOT_PATH ?? process.cwd(), port));
  });

export const appCommands = [initCommand, devCommand, startCommand, buildCommand, handlerCommand];

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError("It must be a whole number from 0 to 65535.");
}
