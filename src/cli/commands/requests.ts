// The commands that store a request to an instance, which takes effect when a worker reads it.
import type { Command } from "commander";
import { RequestError } from "../../api/request-error";
import type { HubClient } from "../../client/hub-client";
import type { WithKey } from "../../client/hub-requests";
import { actOnMany, type BulkOptions, checkTarget, withBulkOptions } from "../hub/bulk-action";
import { hubCommand, type HubOptions, idempotencyKeyOption, onHub } from "../hub/hub-command";
import { type InputOptions, readInput, withInputOptions } from "../hub/input-options";
import { parseText } from "../hub/parsers";
import { print, printJson } from "../terminal";
import { updateCommand } from "./update";

interface ReasonOptions extends HubOptions {
  readonly reason?: string;
}

const raiseCommand = withInputOptions(hubCommand("raise"))
  .description("raise an event on an instance")
  .argument("<instance-id>")
  .argument("<event>", "the event's name", parseText)
  .addOption(idempotencyKeyOption())
  .action(
    async (
      id: string,
      event: string,
      { idempotencyKey, ...options }: HubOptions & InputOptions & WithKey,
    ) => {
      const input = await readInput(options);
      await request("raise", id, options, (client) =>
        client.raiseEvent(id, event, input, { idempotencyKey }),
      );
    },
  );

const cancelCommand = commandForMany(
  "cancel",
  "given to its code, and becomes the instance's output",
).description("stop an instance's work and its sub-orchestrations, and let its code clean up");

const terminateCommand = commandForMany("terminate", "becomes the instance's output")
  .description("end an instance without running more of its code")
  .option("--recursive", "also its sub-orchestrations");

const suspendCommand = commandWithReason("suspend")
  .description("pause an instance; its events and results are kept")
  .action((id: string, { reason, ...options }: ReasonOptions) =>
    request("suspend", id, options, (client) => client.suspend(id, reason)),
  );

const resumeCommand = commandWithReason("resume")
  .description("continue a suspended instance")
  .action((id: string, { reason, ...options }: ReasonOptions) =>
    request("resume", id, options, (client) => client.resume(id, reason)),
  );

const rewindCommand = commandForMany("rewind", "recorded in its history")
  .description("retry a failed instance from the step that failed")
  .option("--force", "even if that forgets what it did after the failure, such as its compensation")
  .addOption(idempotencyKeyOption());

export const requestCommands = [
  raiseCommand,
  updateCommand,
  cancelCommand,
  terminateCommand,
  suspendCommand,
  resumeCommand,
  rewindCommand,
];

function commandWithReason(name: string): Command {
  return hubCommand(name).argument("<instance-id>").option("--reason <text>", "recorded in its history");
}

/** Takes one id, several, or filters. */
function commandForMany(name: "cancel" | "terminate" | "rewind", reasonHelp: string): Command {
  return withBulkOptions(hubCommand(name), name)
    .option("--reason <text>", reasonHelp)
    .action((ids: string[], { idempotencyKey, ...options }: BulkOptions & WithKey) => {
      const id = checkTarget(name, ids, options);
      if (id === undefined && idempotencyKey !== undefined)
        throw new RequestError("invalid", "--idempotency-key goes with one instance id.");
      if (id === undefined) return actOnMany(name, ids, options);
      const { reason, recursive, force } = options;
      return request(name, id, options, (client) =>
        client[name](id, reason, { recursive, force, idempotencyKey }),
      );
    });
}

function request(
  name: string,
  instanceId: string,
  options: HubOptions,
  send: (client: HubClient) => Promise<unknown>,
): Promise<void> {
  return onHub(options, async (client) => {
    await send(client);
    if (options.json) return printJson({ instanceId, accepted: name });
    return print([`The ${name} request for '${instanceId}' is stored. A worker will act on it.`]);
  });
}
