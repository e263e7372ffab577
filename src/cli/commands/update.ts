import { UpdateFailedError, UpdateTimeoutError } from "../../api/update";
import { fromJson } from "../../api/values";
import { escapeUnprintable } from "../../hosting/console-logger";
import { hubCommand, type HubOptions, onHub } from "../hub/hub-command";
import { type InputOptions, readInput, withInputOptions } from "../hub/input-options";
import { parseDuration, parseText } from "../hub/parsers";
import { EXIT } from "../process-life";
import { printJson } from "../terminal";

interface UpdateOptions extends HubOptions, InputOptions {
  readonly updateId?: string;
  readonly timeout?: number;
}

export const updateCommand = withInputOptions(hubCommand("update"))
  .description("send an update to an instance, and print its result as JSON")
  .argument("<instance-id>")
  .argument("<update>", "the update's name", parseText)
  .option("--update-id <id>", "a repeat under the same id only gives the first answer", parseText)
  .option("--timeout <duration>", "how long to wait for the answer (default: 30s)", parseDuration)
  .action(async (id: string, name: string, options: UpdateOptions) => {
    const { updateId, timeout: timeoutMs } = options;
    const input = await readInput(options);
    await onHub(options, async ({ updates }) => {
      try {
        await printJson(fromJson(await updates.send(id, { name, input, updateId, timeoutMs })) ?? null);
        return EXIT.done;
      } catch (error) {
        if (!(error instanceof UpdateFailedError || error instanceof UpdateTimeoutError)) throw error;
        console.error(`perdure: ${escapeUnprintable(error.message)}`);
        return error instanceof UpdateFailedError ? EXIT.instanceFailed : EXIT.stillRunning;
      }
    });
  });
