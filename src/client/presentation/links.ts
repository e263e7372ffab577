import { createHmac } from "node:crypto";
import type { HttpManagementPayload } from "../../api/client";
import type { Clock } from "../../system/clock";
import type { OpenHubClient } from "../hub-client";
import type { HubAddress, LinkedRun } from "../hub-requests";
import { runDigest } from "../link-runs";
import { type Addressed, requestOrigin } from "./origin";

export type LinkAction =
  "status" | "raiseEvent" | "cancel" | "terminate" | "rewind" | "purge" | "restart" | "suspend" | "resume";

/** What all the links of one payload share. */
export interface LinkScope {
  readonly hub: HubAddress;
  readonly instanceId: string;
  readonly run: LinkedRun;
}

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

/** Stands in for the hub's key, for one action on one run. It does not reveal the key. */
export function linkToken(key: string, { hub, instanceId, run }: LinkScope, action: LinkAction): string {
  const instance = [hub.hubName.toLowerCase(), hub.connectionName.toLowerCase(), instanceId];
  const sign = (scope: string[]): string =>
    createHmac("sha256", key).update(JSON.stringify(scope)).digest("base64url");
  // All the links of such a payload have the same token, so it cannot be held to one action.
  if (run.by === "idAlone") return sign(["instance", ...instance]);
  const prefix = run.by === "digest" ? `r${run.digest}` : `t${run.issuedAt}`;
  return `${prefix}.${sign(["link", ...instance, prefix, action])}`;
}

/** What a token claims. Only making the token again shows that the claim is true. */
export function claimedRun(token: string): LinkedRun {
  const [, digest, time] = /^(?:r([\da-f]+)|t(\d+))\./.exec(token) ?? [];
  if (digest !== undefined) return { by: "digest", digest };
  return time === undefined ? { by: "idAlone" } : { by: "time", issuedAt: Number(time) };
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

/** `baseUrl` is that of the management API, without a final slash. */
export function managementLinks(baseUrl: string, key: string, scope: LinkScope): HttpManagementPayload {
  const { hub, instanceId } = scope;
  // A URL parser would fold dots away, and leave a link to something else.
  const exact = [".", "..", "$"].includes(instanceId) && { id: instanceId };
  const instance = `${baseUrl}/instances/${exact ? "$" : encodeURIComponent(instanceId)}`;
  const query = (action: LinkAction): string =>
    new URLSearchParams({
      ...exact,
      taskHub: hub.hubName,
      connection: hub.connectionName,
      code: linkToken(key, scope, action),
    }).toString();
  const withReason = (action: LinkAction): string => `${instance}/${action}?reason={text}&${query(action)}`;
  return {
    id: instanceId,
    statusQueryGetUri: `${instance}?${query("status")}`,
    sendEventPostUri: `${instance}/raiseEvent/{eventName}?${query("raiseEvent")}`,
    cancelPostUri: withReason("cancel"),
    terminatePostUri: withReason("terminate"),
    rewindPostUri: withReason("rewind"),
    purgeHistoryDeleteUri: `${instance}?${query("purge")}`,
    restartPostUri: `${instance}/restart?${query("restart")}`,
    suspendPostUri: withReason("suspend"),
    resumePostUri: withReason("resume"),
  };
}

export function checkStatusHeaders(statusUrl: string): Record<string, string> {
  return { "Content-Type": "application/json", Location: statusUrl, "Retry-After": "10" };
}
