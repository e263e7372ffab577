import type { HubClient, OpenHubClient } from "../client/hub-client";
import { chooseHub, type HubAddress, type LinkedRun } from "../client/hub-requests";
import { requestOrigin } from "../client/presentation/origin";
import type { Logger } from "../system/logger";
import type { HealthJson } from "./json/health";
import { Query } from "./query";
import { routePath } from "./route-path";

export interface ManagementSetup {
  /** As in `/api/durabletask`, without a final slash. */
  readonly basePath: string;
  /** The app's own hub. */
  readonly hub: HubAddress;
  readonly open: OpenHubClient;
  /** The hub's key. It opens every route, and signs the links. */
  readonly key: () => Promise<string>;
  /** Lets programs and pages on this machine in without a key. */
  readonly localDevelopment: boolean;
  /** Narrows that to the hubs of some connections. */
  readonly isKeylessOn?: (connectionName: string) => boolean;
  readonly useForwardedHost: boolean;
  readonly logger: Logger;
  /** Of the app's functions. */
  readonly namesOf: (kind: "orchestration" | "activity" | "entity") => readonly string[];
  readonly health: () => Promise<HealthJson>;
  /** Undefined when `useAppLease` is false. */
  readonly makePrimary: (() => Promise<void>) | undefined;
}

/** What routes find on their context. */
export interface CallEnv {
  Bindings: Call;
  Variables: {
    /** What the caller may reach. Set once it has been admitted. */
    scope: "hub" | "link" | undefined;
    /** The run that the caller's link is for. A route passes it on, since the id may be reused meanwhile. */
    runId: string | undefined;
    /** In place of `runId`, for a status link. Its run has yet to be checked. */
    link: LinkedRun | undefined;
  };
}

/** One request, and the hub that it is about. */
export class Call {
  readonly path: string;
  readonly query: Query;
  /** The id or key in the path came from the `id` parameter, so `$` there means itself. */
  readonly hasExactId: boolean;

  constructor(
    readonly setup: ManagementSetup,
    readonly request: Request,
  ) {
    const { path, parameters, hasExactId } = routePath(request, setup.basePath);
    this.path = path;
    this.query = new Query(parameters);
    this.hasExactId = hasExactId;
  }

  get hub(): HubAddress {
    return chooseHub(this.setup.hub, {
      taskHubName: this.query.text("taskHub"),
      connectionName: this.query.text("connection"),
    });
  }

  get origin(): string {
    return requestOrigin(this.request, this.setup.useForwardedHost);
  }

  get idempotencyKey(): string | undefined {
    return this.request.headers.get("idempotency-key") ?? undefined;
  }

  client(): Promise<HubClient> {
    return this.setup.open(this.hub);
  }
}
