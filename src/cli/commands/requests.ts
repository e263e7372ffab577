// The commands that store a request to one instance, which takes effect when a worker reads it.
import type { Command } from "commander";
import { RequestError } from "../../api/request-error";
import type { HubClient } from "../../client/hub-client";
import { hubCommand, type HubOptions, onHub } from "../hub/hub-command";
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
  .action(async (id: string, event: string, options: HubOptions & InputOptions) => {
    const input = await readInput(options);
    await request("raise", id, options, (client) => client.raiseEvent(id, event, input));
  });

const cancelCommand = commandWithReason("cancel", "another way to give the reason")
  .description("stop an instance's work and its sub-orchestrations, and let its code clean up")
  .argument("[reason]", "given to its code, and becomes the instance's output")
  .action((id: string, given: string | undefined, { reason, ...options }: ReasonOptions) => {
    if (given !== undefined && reason !== undefined)
      throw new RequestError("invalid", "Give the reason after the id or with --reason, not both.");
    return request("cancel", id, options, (client) => client.cancel(id, given ?? reason));
  });

const terminateCommand = commandWithReason("terminate", "becomes the instance's output")
  .description("end an instance without running more of its code")
  .option("--recursive", "also its sub-orchestrations")
  .action((id: string, { reason, recursive, ...options }: ReasonOptions & { recursive?: boolean }) =>
    request("terminate", id, options, (client) => client.terminate(id, reason, { recursive })),
  );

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

const rewindCommand = commandWithReason("rewind")
  .description("retry a failed instance from the step that failed")
  .option("--force", "even if that forgets what it did after the failure, such as its compensation")
  .action((id: string, { reason, force, ...options }: ReasonOptions & { force?: boolean }) =>
    request("rewind", id, options, (client) => client.rewind(id, reason, { force })),
  );

export const requestCommands = [
  raiseCommand,
  updateCommand,
  cancelCommand,
  terminateCommand,
  suspendCommand,
  resumeCommand,
  rewindCommand,
];

function commandWithReason(name: string, reasonHelp = "recorded in its history"): Command {
  return hubCommand(name).argument("<instance-id>").option("--reason <text>", reasonHelp);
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
