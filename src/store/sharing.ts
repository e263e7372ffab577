import type { Deployment } from "./catalogue";
import type { Hub } from "./hub";

// Two apps that name no hub get the same one. This tells another app from another release of the same app.

const RECENT_MS = 24 * 3600_000;

/** One warning for each other app that has used the hub lately, as far as the catalogue has been read. */
export function sharingWarnings(hub: Hub): string[] {
  const { catalogue, settings } = hub;
  const { own } = catalogue;
  const others = catalogue.known.filter((other) => own && isRecent(hub, other) && isAnotherApp(own, other));
  return Array.from(
    new Set(others.map(({ app }) => (app ? `another app, ${JSON.stringify(app)}` : "another app"))),
    (other) =>
      `This app shares the task hub ${settings.hubName} with ${other}. They slow each other down, and see ` +
      "each other's instances and entities. Give each its own extensions.durableTask.hubName in host.json. " +
      `If this app has only been renamed, set that to ${settings.hubName}.`,
  );
}

/** Whether it has used the hub within the last day. */
export function isRecent({ system }: Hub, { seenAt }: Deployment): boolean {
  return system.clock.now() - seenAt < RECENT_MS;
}

/** Whether the other app has not chosen this hub either, and so is no standby for this one. */
export function isSharedByAccident({ catalogue: { own, known } }: Hub): boolean {
  return own !== undefined && known.some((other) => areNamedApart(own, other));
}

function areNamedApart(own: Deployment, other: Deployment): boolean {
  return own.app !== undefined && other.app !== undefined && own.app !== other.app;
}

function isAnotherApp(own: Deployment, other: Deployment): boolean {
  if (own.app === undefined && other.app === undefined) return false;
  if (areNamedApart(own, other)) return true;
  const haveFunctions = own.functions.size > 0 && other.functions.size > 0;
  return haveFunctions && !Array.from(own.functions).some((key) => other.functions.has(key));
}
