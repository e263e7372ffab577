import { Option } from "commander";
import { parseTags } from "../../api/tags";
import type { HubClient } from "../../client/hub-client";
import type { WithKey } from "../../client/hub-requests";
import { isFinal } from "../../model/instance-record";
import { hubCommand, type HubOptions, idempotencyKeyOption, onHub } from "../hub/hub-command";
import { type InputOptions, readInput, withInputOptions } from "../hub/input-options";
import { statusJson, statusLines } from "../hub/instance-views";
import { collect, parseDeadline, parseDuration, parseFutureTime, parseText } from "../hub/parsers";
import { EXIT } from "../process-life";
import { print, printJson, withProgress } from "../terminal";

const POLLING_INTERVAL_MS = 1000;

interface StartNewOptions extends HubOptions, InputOptions, WithKey {
  readonly id?: string;
  readonly instanceVersion?: string;
  readonly at?: number;
  readonly deadline?: number;
  readonly tag?: readonly string[];
  readonly wait?: boolean;
  readonly timeout?: number;
}

export const startNewCommand = withInputOptions(hubCommand("start-new"))
  .description("start an instance of an orchestration, and print its id")
  .argument("<orchestration>")
  .option("--id <instance-id>", "in place of a random id", parseText)
  .option("--instance-version <version>", "in place of host.json's defaultVersion", parseText)
  .option("--at <time>", "start later: at a time, or after a delay such as 15m", parseFutureTime)
  .option(
    "--deadline <duration>",
    "cancel and fail the instance if it runs for longer, such as 1h",
    parseDeadline,
  )
  .option("--tag <key=value>", "a tag to find it by; repeat it for more", collect)
  .addOption(idempotencyKeyOption())
  .option("--wait", "wait for the end, and show the instance")
  .addOption(
    new Option("--timeout <duration>", "wait no longer than this, such as 30s; the instance goes on")
      .argParser(parseDuration)
      .implies({ wait: true }),
  )
  .action(async (name: string, options: StartNewOptions) => {
    const input = await readInput(options);
    const tags = parseTags(options.tag ?? []);
    await onHub(options, async (client) => {
      const { id, instanceVersion: version, at: startAt, deadline: timeoutMs } = options;
      let runId: string | undefined;
      const onStarted = (started: string): void => void (runId = started);
      const instanceId = await client.start({
        name,
        instanceId: id,
        input,
        version,
        startAt,
        timeoutMs,
        tags,
        idempotencyKey: options.idempotencyKey,
        onStarted,
      });
      if (options.wait) return awaitEnd(client, instanceId, runId, options);
      await (options.json ? printJson({ instanceId }) : print([instanceId]));
      return EXIT.done;
    });
  });

async function awaitEnd(
  client: HubClient,
  instanceId: string,
  runId: string | undefined,
  options: StartNewOptions,
): Promise<number> {
  const { json, timeout: timeoutMs = Infinity } = options;
  const status = await withProgress((report) => {
    report(`Waiting for '${instanceId}' to finish`);
    return client.waitForEnd(instanceId, { timeoutMs, intervalMs: POLLING_INTERVAL_MS, runId });
  });
  await (json ? printJson(statusJson(status)) : print(statusLines(status)));
  if (!isFinal(status.runtimeStatus)) return EXIT.stillRunning;
  return status.runtimeStatus === "Completed" ? EXIT.done : EXIT.instanceFailed;
}
