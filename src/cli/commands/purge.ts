import type { HubClient } from "../../client/hub-client";
import { isFinal } from "../../model/instance-record";
import {
  actOnMany,
  type BulkOptions,
  checkTarget,
  mayGoAhead,
  refuse,
  withBulkOptions,
} from "../hub/bulk-action";
import { hubCommand, noSuchInstance, onHub } from "../hub/hub-command";
import { EXIT } from "../process-life";
import { counted, print, printJson, withProgress } from "../terminal";

export const purgeCommand = withBulkOptions(hubCommand("purge"), "purge")
  .description("delete one instance, or the finished ones among several or that match")
  .option("--recursive", "with one id: also its sub-orchestrations")
  .action((ids: string[], options: BulkOptions) => {
    const instanceId = checkTarget("purge", ids, options);
    if (instanceId !== undefined)
      return onHub(options, (client, hubName) => purgeOne(client, hubName, instanceId, options));
    if (options.recursive) refuse("--recursive goes with one id.");
    return actOnMany("purge", ids, options);
  });

async function purgeOne(
  client: HubClient,
  hubName: string,
  instanceId: string,
  options: BulkOptions,
): Promise<number> {
  const status = await client.status(instanceId, { input: false, output: false });
  if (status && !isFinal(status.runtimeStatus)) {
    const question = `'${instanceId}' is ${status.runtimeStatus}. End it and delete it?`;
    if (!options.yes && !(await mayGoAhead(question))) return EXIT.cancelled;
  }
  // Even without a status, there may be an interrupted purge to finish.
  const deleted = await withProgress((report) => {
    report(`Purging '${instanceId}'`);
    return client.purge(instanceId, { recursive: options.recursive, runId: status?.runId });
  });
  if (deleted === 0) throw noSuchInstance(instanceId, hubName);
  await (options.json
    ? printJson({ instancesDeleted: deleted })
    : print([`Deleted ${counted(deleted, "instance")}.`]));
  return EXIT.done;
}
