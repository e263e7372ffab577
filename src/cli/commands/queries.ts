// The commands that read instances.
import { Option } from "commander";
import type { InstanceStatus } from "../../client/statuses";
import { isHold } from "../../model/holds";
import { type FilterOptions, pagesOf, toFilter, withFilterOptions } from "../hub/filter-options";
import { hubCommand, type HubOptions, noSuchInstance, onHub } from "../hub/hub-command";
import { historyLines, isoTime, statusJson, statusLines, summaryJson } from "../hub/instance-views";
import { parseCount } from "../hub/parsers";
import { print, printJson, remark, table } from "../terminal";

const HEADING = ["STATUS", "CREATED", "FINISHED", "NAME", "VERSION", "INSTANCE", "ERROR OR HOLD"];

interface ListOptions extends HubOptions, FilterOptions {
  readonly order: "newest" | "id";
  readonly limit?: number;
}

const listCommand = withFilterOptions(hubCommand("list"))
  .description("list instances, newest first")
  .addOption(new Option("--order <order>", "how to sort them").choices(["newest", "id"]).default("newest"))
  .option("--limit <count>", "stop after this many", parseCount)
  .action((options: ListOptions) =>
    onHub(options, (client) => {
      // Each page is printed as it arrives, so that a hub of any size fits in memory.
      const pages = pagesOf(client, { ...toFilter(options), order: options.order }, options.limit);
      return options.json ? listAsJson(pages) : listAsText(pages);
    }),
  );

async function listAsText(pages: AsyncIterable<InstanceStatus[]>): Promise<void> {
  let isFirst = true;
  for await (const page of pages) {
    if (page.length === 0) continue;
    const rows = page.map((status) => [
      status.runtimeStatus,
      isoTime(status.createdAt) ?? "",
      isoTime(status.completedAt) ?? "-",
      status.name,
      status.version ?? "-",
      status.instanceId,
      status.error ?? status.waitingFor.find(isHold) ?? "",
    ]);
    await print(table([HEADING, ...rows]).slice(isFirst ? 0 : 1));
    isFirst = false;
  }
  if (isFirst) remark("No instances match.");
}

async function listAsJson(pages: AsyncIterable<InstanceStatus[]>): Promise<void> {
  // The last item so far is held back, since only the next shows whether it needs a comma.
  let held: string | undefined;
  for await (const page of pages) {
    if (page.length === 0) continue;
    const items = page.map((status) => `  ${JSON.stringify(summaryJson(status))}`);
    const opening = held === undefined ? "[" : `${held},`;
    held = items.pop();
    await print([opening, ...items.map((item) => `${item},`)]);
  }
  await print(held === undefined ? ["[]"] : [held, "]"]);
}

const showCommand = hubCommand("show")
  .description("show one instance")
  .argument("<instance-id>")
  .option("--history", "with its events; saved with --json, perdure replay can check them")
  .action((instanceId: string, options: HubOptions & { history?: boolean }) =>
    onHub(options, async (client, hubName) => {
      const status = await client.status(instanceId, { whole: true });
      if (!status) throw noSuchInstance(instanceId, hubName);
      const events = options.history ? ((await client.history(instanceId))?.events ?? []) : undefined;
      if (options.json) return printJson({ ...statusJson(status), events });
      return print([...statusLines(status), ...(events ? ["", ...historyLines(events)] : [])]);
    }),
  );

export const queryCommands = [listCommand, showCommand];
