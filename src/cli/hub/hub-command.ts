import { Command, Option } from "commander";
import { RequestError } from "../../api/request-error";
import type { HubClient } from "../../client/hub-client";
import type { Engine } from "../../hosting/engine";
import { systemClock, waitForAll } from "../../system/clock";
import { environmentOption, type EnvironmentOptions, useAppSettings } from "../environment-option";
import { EXIT, exit } from "../process-life";
import { parseText } from "./parsers";

/** How long a command that has sent something stays to tell the workers and the index. */
const RING_WAIT_MS = 1500;

export interface HubOptions extends EnvironmentOptions {
  readonly hub?: string;
  readonly json?: boolean;
}

/** A command that works straight against storage. */
export function hubCommand(name: string): Command {
  return new Command(name)
    .helpGroup("On the task hub:")
    .option("--hub <name>", "the task hub, in place of the one in host.json", parseText)
    .addOption(environmentOption())
    .option("--json", "print JSON")
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? EXIT.done : EXIT.badUsage));
}

export function idempotencyKeyOption(): Option {
  return new Option("--idempotency-key <key>", "makes the command safe to repeat with the same key");
}

export async function openEngine({ hub, environment }: HubOptions): Promise<Engine> {
  const { joinHub } = await import("../../hosting/outside/join-hub.js");
  if (environment === undefined) return joinHub({ hubName: hub });
  const { readHostJson } = await import("../../config/app-files.js");
  await useAppSettings(process.cwd(), { environment });
  return joinHub({ hubName: hub }, { hostJson: readHostJson(process.cwd()), env: process.env });
}

/** Runs a command's work on an existing hub, and ends the process with the exit code that it gives. */
export async function onHub(
  options: HubOptions,
  work: (client: HubClient, hubName: string) => Promise<number | void>,
): Promise<void> {
  // The reader has had enough, as `head` does.
  process.stdout.on("error", ({ code }: NodeJS.ErrnoException) =>
    process.exit(code === "EPIPE" ? EXIT.done : EXIT.failed),
  );
  const engine = await openEngine(options);
  const code = await work(await engine.hubClient(), engine.address.hubName);
  const { queues, index } = await engine.hub();
  await waitForAll(systemClock, RING_WAIT_MS, [queues.doorbell.rung, index.flush()]);
  exit(code ?? EXIT.done);
}

export function noSuchInstance(instanceId: string, hubName: string): RequestError {
  return new RequestError("notFound", `The task hub ${hubName} has no instance '${instanceId}'.`);
}
