import { Command } from "commander";
import { runUntilHostEnds } from "../process-life";

export const handlerCommand = new Command("handler")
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
