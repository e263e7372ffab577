import { RequestError } from "../../api/request-error";
import type { HubClient } from "../../client/hub-client";
import type { InstanceFilter } from "../../model/instance-filter";
import { FINAL_STATUSES, isFinal } from "../../model/instance-record";
import { type FilterOptions, pagesOf, toFilter, withFilterOptions } from "../hub/filter-options";
import { hubCommand, type HubOptions, noSuchInstance, onHub } from "../hub/hub-command";
import { EXIT } from "../process-life";
import { confirm, counted, print, printJson, remark, withProgress } from "../terminal";

interface PurgeOptions extends HubOptions, FilterOptions {
  readonly all?: boolean;
  readonly recursive?: boolean;
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

export const purgeCommand = withFilterOptions(hubCommand("purge"))
  .description("delete one instance, or the finished instances that match")
  .argument("[instance-id]")
  .option("--all", "every finished instance")
  .option("--recursive", "with an id: also its sub-orchestrations")
  .option("--dry-run", "with filters or --all: only count")
  .option("-y, --yes", "do not ask")
  .action((instanceId: string | undefined, options: PurgeOptions) => {
    checkUsage(instanceId, options);
    return onHub(options, (client, hubName) =>
      instanceId === undefined
        ? purgeMatches(client, hubName, options)
        : purgeOne(client, hubName, instanceId, options),
    );
  });

function checkUsage(instanceId: string | undefined, options: PurgeOptions): void {
  const hasFilter = Object.values(toFilter(options)).some((value) => value !== undefined);
  const hasId = instanceId !== undefined;
  const unfinished = options.status?.find((status) => !isFinal(status));
  if ([hasId, hasFilter, options.all].filter(Boolean).length !== 1)
    refuse("Give an id, or filters, or --all.");
  if (hasId && options.dryRun) refuse("--dry-run goes with filters or --all.");
  if (!hasId && options.recursive) refuse("--recursive goes with an id.");
  if (unfinished)
    refuse(`Filters purge only finished instances. Cancel or terminate the ${unfinished} ones first.`);
}

async function purgeOne(
  client: HubClient,
  hubName: string,
  instanceId: string,
  options: PurgeOptions,
): Promise<number> {
  const status = await client.status(instanceId, { input: false, output: false });
  if (status && !isFinal(status.runtimeStatus)) {
    const question = `'${instanceId}' is ${status.runtimeStatus}. End it and delete it?`;
    if (!options.yes && !(await mayGoAhead(question))) return EXIT.cancelled;
  }
  // Even without a status, there may be an interrupted purge to finish.
  const deleted = await withProgress((report) => {
    report(`Purging '${instanceId}'`);
    return client.purge(instanceId, { recursive: options.recursive });
  });
  if (deleted === 0) throw noSuchInstance(instanceId, hubName);
  await printDeleted(deleted, options);
  return EXIT.done;
}

async function purgeMatches(client: HubClient, hubName: string, options: PurgeOptions): Promise<number> {
  const filter = { ...toFilter(options), runtimeStatus: options.status ?? FINAL_STATUSES };
  if (options.dryRun || !options.yes) {
    const matches = await countMatches(client, filter);
    const what = `${counted(matches, "finished instance")} from the task hub ${hubName}`;
    if (options.dryRun) {
      await (options.json ? printJson({ instancesMatched: matches }) : print([`Would delete ${what}.`]));
      return EXIT.done;
    }
    if (matches === 0) return printDeleted(0, options).then(() => EXIT.done);
    if (!(await mayGoAhead(`Delete ${what}?`))) return EXIT.cancelled;
  }

  const interrupted = new AbortController();
  process.once("SIGINT", () => interrupted.abort());
  const { signal } = interrupted;
  const deleted = await withProgress((report) =>
    client.purgeMany(filter, { signal, onProgress: (count) => report(`Deleted ${count} so far`) }),
  );
  await printDeleted(deleted, options);
  if (signal.aborted) remark("Interrupted. Run the same command to carry on.");
  return signal.aborted ? EXIT.cancelled : EXIT.done;
}

function countMatches(client: HubClient, filter: InstanceFilter): Promise<number> {
  return withProgress(async (report) => {
    let count = 0;
    for await (const page of pagesOf(client, filter)) report(`Counted ${(count += page.length)} so far`);
    return count;
  });
}

async function mayGoAhead(question: string): Promise<boolean> {
  if (!process.stdin.isTTY) refuse(`${question} There is no terminal to ask on, so add --yes.`);
  const agreed = await confirm(question);
  if (!agreed) remark("Nothing was deleted.");
  return agreed;
}

function printDeleted(instancesDeleted: number, { json }: HubOptions): Promise<void> {
  return json
    ? printJson({ instancesDeleted })
    : print([`Deleted ${counted(instancesDeleted, "instance")}.`]);
}

function refuse(message: string): never {
  throw new RequestError("invalid", message);
}
