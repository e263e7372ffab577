import { type Command, InvalidArgumentError } from "commander";
import { parseTags } from "../../api/tags";
import { checkFilter } from "../../client/filter-arguments";
import type { InstanceQuery } from "../../client/hub-listing";
import type { HubClient } from "../../client/hub-client";
import type { InstanceFilter } from "../../model/instance-filter";
import type { InstanceStatus } from "../../client/statuses";
import { RUNTIME_STATUSES, type RuntimeStatus } from "../../model/instance-record";
import { MAX_PAGE_ROWS } from "../../storage/limits";
import { collect, parsePastTime, parseText } from "./parsers";

export interface FilterOptions {
  readonly name?: string;
  readonly instanceVersion?: string;
  readonly status?: RuntimeStatus[];
  readonly prefix?: string;
  readonly createdAfter?: number;
  readonly createdBefore?: number;
  readonly finishedAfter?: number;
  readonly finishedBefore?: number;
  readonly unversioned?: boolean;
  readonly tag?: string[];
  readonly onHold?: boolean;
  readonly error?: string;
}

export function withFilterOptions(command: Command): Command {
  return command
    .option("--name <orchestration>", "only instances of this orchestration", parseText)
    .option("--instance-version <version>", "only instances of this version", parseText)
    .option("--unversioned", "only instances that have no version")
    .option("--status <statuses>", "only these statuses, such as running,failed", parseStatuses)
    .option("--prefix <text>", "only ids that start with this", parseText)
    .option("--tag <key=value>", "only instances with this tag; repeat it for more", collect)
    .option("--on-hold", "only instances that wait for a worker or a repair")
    .option("--error <text>", "only failed instances whose error has this text", parseText)
    .option("--created-after <time>", "a time such as 2030-01-31T12:00Z, or an age such as 7d", parsePastTime)
    .option("--created-before <time>", "a time or an age", parsePastTime)
    .option("--finished-after <time>", "a time or an age", parsePastTime)
    .option("--finished-before <time>", "a time or an age", parsePastTime);
}

export function toFilter(options: FilterOptions): InstanceFilter {
  return checkFilter({
    name: options.name,
    version: options.instanceVersion,
    runtimeStatus: options.status,
    instanceIdPrefix: options.prefix,
    createdFrom: options.createdAfter,
    createdTo: options.createdBefore,
    completedFrom: options.finishedAfter,
    completedTo: options.finishedBefore,
    noVersion: options.unversioned,
    tags: options.tag && parseTags(options.tag),
    onHold: options.onHold,
    errorContains: options.error,
  });
}

/** The first `most` matches, without inputs and outputs. A page may be empty. */
export async function* pagesOf(
  client: HubClient,
  filter: InstanceQuery,
  most = Infinity,
): AsyncGenerator<InstanceStatus[]> {
  let continuation: string | undefined;
  let wanted = most;
  do {
    const pageSize = Math.min(wanted, MAX_PAGE_ROWS);
    const page = await client.listing.query({
      ...filter,
      pageSize,
      continuation,
      input: false,
      output: false,
    });
    yield page.items;
    wanted -= page.items.length;
    continuation = page.continuation;
  } while (continuation !== undefined && wanted > 0);
}

function parseStatuses(text: string, earlier: RuntimeStatus[] = []): RuntimeStatus[] {
  const named = text.split(",").map((name) => {
    const status = RUNTIME_STATUSES.find((known) => known.toLowerCase() === name.trim().toLowerCase());
    if (status) return status;
    throw new InvalidArgumentError(`The statuses are ${RUNTIME_STATUSES.join(", ")}.`);
  });
  return [...earlier, ...named];
}
