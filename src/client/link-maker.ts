import type { HttpManagementPayload } from "../api/client";
import type { Clock } from "../system/clock";
import type { OpenHubClient } from "./hub-client";
import type { HubAddress, LinkedRun } from "./hub-requests";
import { runDigest } from "./link-runs";
import { managementLinks } from "./presentation/links";
import { type Addressed, requestOrigin } from "./presentation/origin";

export interface LinkSetup {
  readonly hub: HubAddress;
  readonly open: OpenHubClient;
  readonly clock: Clock;
  readonly links: {
    /** Of the management API. A request's own origin replaces the one given here. */
    readonly baseUrl: string;
    readonly useForwardedHost: boolean;
    /** The hub's key, which signs links. It is read for each of them. */
    readonly key: string;
  };
}

/** Without a `runId` the links hold the time, since making them cannot wait for storage. */
export function makeLinks(
  setup: LinkSetup,
  request: Addressed | undefined,
  instanceId: string,
  runId: string | undefined,
): HttpManagementPayload {
  const { hub, links } = setup;
  const base = new URL(links.baseUrl);
  const origin = request?.url ? requestOrigin(request, links.useForwardedHost) : base.origin;
  const baseUrl = origin + base.pathname.replace(/\/$/, "");
  const run: LinkedRun =
    runId === undefined ? runByTime(setup, instanceId) : { by: "digest", digest: runDigest(runId) };
  return managementLinks(baseUrl, links.key, { hub, instanceId, run });
}

function runByTime({ hub, open, clock }: LinkSetup, instanceId: string): LinkedRun {
  const issuedAt = Math.floor(clock.now());
  const note = async (): Promise<void> => (await open(hub)).noteLink(instanceId, issuedAt);
  // A hub that cannot be opened, or an id that no instance can have, is reported to whoever follows the link.
  note().catch(() => {});
  return { by: "time", issuedAt };
}
