import type { Environment } from "./app-settings";
import type { DurableTaskKeys } from "./durable-task-keys";
import type { Section } from "./host-configuration";
import { resolveHubName } from "./hub-name";
import { readKeys } from "./read-keys";
import { durableTaskSchema } from "./schema";
import { currentPaths } from "./spellings";

const ADDRESS = { hubName: true, "storageProvider.connectionName": true } as const;

/** Where Durable Functions 2 and 3 keep this app's hub, given that they skip some of its keys. */
export interface MicrosoftsHub {
  readonly hubName: string;
  readonly connectionName: string;
  /** The labels of those keys. */
  readonly skipped: readonly string[];
}

/** Undefined if they read the same keys as Perdure, or could not start without the others. */
export function findMicrosoftsHub(
  root: Section,
  keys: DurableTaskKeys,
  env: Environment,
): MicrosoftsHub | undefined {
  try {
    const theirs = readKeys(root, durableTaskSchema.pick(ADDRESS), currentPaths);
    const hubNameOf = ({ values }: Pick<typeof theirs, "values">): string =>
      resolveHubName(values.hubName, "hubName", env);
    const hubName = hubNameOf(theirs);
    const connectionName = theirs.values["storageProvider.connectionName"];
    const skipped = [
      !isSame(hubName, hubNameOf(keys)) && keys.label("hubName"),
      !isSame(connectionName, keys.values["storageProvider.connectionName"]) &&
        keys.label("storageProvider.connectionName"),
    ].filter((label) => label !== false);
    return skipped.length > 0 ? { hubName, connectionName, skipped } : undefined;
  } catch {
    return undefined;
  }
}

function isSame(one: string, other: string): boolean {
  return one.toLowerCase() === other.toLowerCase();
}
