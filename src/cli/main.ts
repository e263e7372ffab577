#!/usr/bin/env node
import { existsSync } from "node:fs";
import { Command } from "commander";
import { firstCopy } from "../entry/first-copy";
import { refuseV3Library } from "../registration/v3-model";
import { appCommands } from "./commands/app";
import { checkCommands } from "./commands/checks";
import { entitiesCommand } from "./commands/entities";
import { keyCommand } from "./commands/key";
import { purgeCommand } from "./commands/purge";
import { queryCommands } from "./commands/queries";
import { requestCommands } from "./commands/requests";
import { schedulesCommand } from "./commands/schedules";
import { startNewCommand } from "./commands/start-new";
import { watchCommand } from "./commands/watch";
import { exitWithError } from "./process-life";
import { remark } from "./terminal";

/** These run what will be deployed, even if it is behind its sources. */
const OF_COMPILED_CODE = ["start", "build"];
/** These only look at the code, so they also serve someone who has run nothing but `perdure dev`. */
const OF_CURRENT_CODE = ["doctor", "replay", "takeover"];

// Each command imports what it needs only when it runs, so that none pays for the others.
const { version } = require("../../../package.json") as { version: string };

const program = new Command("perdure")
  .description("Durable Functions with the engine inside your app. Commands act on the app in this folder.")
  .version(version)
  .hook("preAction", (_, command) => beforeCommand(command.name()));
const hubCommands = [
  keyCommand,
  ...queryCommands,
  watchCommand,
  startNewCommand,
  ...requestCommands,
  purgeCommand,
  entitiesCommand,
  schedulesCommand,
];
for (const command of [...appCommands, ...checkCommands, ...hubCommands]) program.addCommand(command);
program.parseAsync().catch(exitWithError);

async function beforeCommand(name: string): Promise<void> {
  // An app that is bundled then registers its functions with this copy.
  firstCopy();
  const mayBeBehind = [...OF_COMPILED_CODE, ...OF_CURRENT_CODE].includes(name);
  if (mayBeBehind || name === "dev" || name === "handler") refuseV3Library();
  if (!mayBeBehind || !existsSync("tsconfig.json")) return;

  const { checkCompiledCode } = await import("./dev/compiled-code.js");
  const warning = await checkCompiledCode(process.cwd(), { mayUseSources: OF_CURRENT_CODE.includes(name) });
  if (warning) remark(`perdure: ${warning}`);
}
