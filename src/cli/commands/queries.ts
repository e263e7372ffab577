// The commands that read instances.
import type { InstanceStatus } from "../../client/hub-requests";
import { type FilterOptions, pagesOf, toFilter, withFilterOptions } from "../hub/filter-options";
import { hubCommand, type HubOptions, noSuchInstance, onHub } from "../hub/hub-command";
import { historyLines, isoTime, statusJson, statusLines, summaryJson } from "../hub/instance-views";
import { parseCount } from "../hub/parsers";
import { print, printJson, remark, table } from "../terminal";

const HEADING = ["STATUS", "CREATED", "NAME", "VERSION", "INSTANCE"];

interface ListOptions extends HubOptions, FilterOptions {
  readonly limit?: number;
}

/** Takes each page as it arrives, so that a hub of any size fits in memory. */
interface Listing {
  add(page: readonly InstanceStatus[]): Promise<void>;
  end(): Promise<void>;
}

export const listCommand = withFilterOptions(hubCommand("list"))
  .description("list instances, in id order")
  .option("--limit <count>", "stop after this many", parseCount)
  .action((options: ListOptions) =>
    onHub(options, async (client) => {
      const listing = options.json ? jsonListing() : textListing();
      for await (const page of pagesOf(client, toFilter(options), options.limit)) {
        if (page.length > 0) await listing.add(page);
      }
      await listing.end();
    }),
  );

function textListing(): Listing {
  let isFirst = true;
  return {
    async add(page) {
      const rows = page.map(({ runtimeStatus, createdAt, name, version = "-", instanceId }) => [
        runtimeStatus,
        isoTime(createdAt) ?? "",
        name,
        version,
        instanceId,
      ]);
      await print(table([HEADING, ...rows]).slice(isFirst ? 0 : 1));
      isFirst = false;
    },
    async end() {
      if (isFirst) remark("No instances match.");
    },
  };
}

function jsonListing(): Listing {
  // The last item so far is held back, since only the next shows whether it needs a comma.
  let held: string | undefined;
  return {
    async add(page) {
      const items = page.map((status) => `  ${JSON.stringify(summaryJson(status))}`);
      const opening = held === undefined ? "[" : `${held},`;
      held = items.pop();
      await print([opening, ...items.map((item) => `${item},`)]);
    },
    end: () => print(held === undefined ? ["[]"] : [held, "]"]),
  };
}

export const showCommand = hubCommand("show")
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
