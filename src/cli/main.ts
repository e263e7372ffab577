#!/usr/bin/env node
import { Command } from "commander";
import { beforeCommand } from "./before-command";
import { buildCommand } from "./commands/build";
import { devCommand } from "./commands/dev";
import { doctorCommand } from "./commands/doctor";
import { handlerCommand } from "./commands/handler";
import { initCommand } from "./commands/init";
import { keyCommand } from "./commands/key";
import { listCommand } from "./commands/list";
import { purgeCommand } from "./commands/purge";
import { raiseCommand } from "./commands/raise";
import { replayCommand } from "./commands/replay";
import { resumeCommand } from "./commands/resume";
import { rewindCommand } from "./commands/rewind";
import { showCommand } from "./commands/show";
import { startCommand } from "./commands/start";
import { startNewCommand } from "./commands/start-new";
import { suspendCommand } from "./commands/suspend";
import { takeoverCommand } from "./commands/takeover";
import { terminateCommand } from "./commands/terminate";
import { exitWithError } from "./process-life";

// Each command imports what it needs only when it runs, so that none pays for the others.
const { version } = require("../../../package.json") as { version: string };

new Command("perdure")
  .description("Durable Functions with the engine inside your app. Commands act on the app in this folder.")
  .version(version)
  .hook("preAction", (_, command) => beforeCommand(command.name()))
  .addCommand(initCommand)
  .addCommand(devCommand)
  .addCommand(startCommand)
  .addCommand(buildCommand)
  .addCommand(handlerCommand)
  .addCommand(doctorCommand)
  .addCommand(replayCommand)
  .addCommand(takeoverCommand)
  .addCommand(keyCommand)
  .addCommand(listCommand)
  .addCommand(showCommand)
  .addCommand(startNewCommand)
  .addCommand(raiseCommand)
  .addCommand(terminateCommand)
  .addCommand(suspendCommand)
  .addCommand(resumeCommand)
  .addCommand(rewindCommand)
  .addCommand(purgeCommand)
  .parseAsync()
  .catch(exitWithError);
