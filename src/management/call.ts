import { chooseHub, type HubAddress } from "../client/hub-address";
import type { HubClient, LinkedRun } from "../client/hub-client";
import { requestOrigin } from "../client/presentation/origin";
import { Query } from "./query";
import type { ManagementSetup } from "./setup";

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
  readonly query: Query;

  constructor(
    readonly setup: ManagementSetup,
    readonly request: Request,
  ) {
    this.query = new Query(new URL(request.url).searchParams);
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

  client(): Promise<HubClient> {
    return this.setup.open(this.hub);
  }
}
