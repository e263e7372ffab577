import type { Obstacle, Peer } from "../model/obstacle";
import { quote } from "../replay/descriptions";
import { acceptsVersion, versionVerdict } from "../step/orchestration/versions";
import { type Deployment, functionKey, type FunctionKind } from "../store/catalogue";
import { HOLDS } from "../model/holds";
import type { Hub } from "../store/hub";
import type { Peers } from "./peers";
import type { Program } from "./program";

/** What a piece of work asks of a worker. */
export interface Need {
  readonly kind: FunctionKind;
  readonly name: string;
  /** An entity has neither a version nor an app. */
  readonly version?: string;
  readonly app?: string;
  /** Some worker has run this instance, and so has had the function, whether or not it said so. */
  readonly hasRun?: boolean;
}

/** Tells the work that belongs to another worker from this worker's own. */
export class Obstacles {
  constructor(
    private readonly hub: Hub,
    private readonly program: Program,
    private readonly peers: Peers,
  ) {}

  /** Undefined if the work is this worker's: to run, or to fail because no worker has ever had its function. */
  async find(need: Need): Promise<Obstacle | undefined> {
    const { kind, name, version, app } = need;
    const { settings, catalogue } = this.hub;
    if (kind !== "entity" && versionVerdict(settings, version) === "Reject") {
      const suits = (peer: Peer): boolean => this.acceptsVersion(peer, need);
      return { hold: `${HOLDS.worker}that accepts version "${version ?? ""}"`, suits };
    }
    if (app !== undefined && (await this.isAnotherApps(app, need))) {
      const suits = (peer: Peer): boolean =>
        this.canRun(peer, need) && catalogue.get(peer.deployment)?.app === app;
      return { hold: `${HOLDS.worker}of the app ${quote(app)}`, suits };
    }
    if (this.program[kind](name)) return undefined;

    const isKnown = await catalogue.find((deployment) => has(deployment, need));
    this.peers.warnOfSharing();
    if (isKnown) return this.lackOf(need);
    // A release that knows only format 1 does not list its functions.
    const suits = (peer: Peer): boolean => this.acceptsVersion(peer, need) && peer.format === 1;
    return need.hasRun || this.peers.live.some(suits) ? { ...this.lackOf(need), suits } : undefined;
  }

  /** The obstacle that this worker lacks the function. */
  lackOf(need: Need): Obstacle {
    const hold = `${HOLDS.worker}that has the ${need.kind} ${quote(need.name)}`;
    return { hold, suits: (peer) => this.canRun(peer, need) };
  }

  /** Whether `app` is another than this one, and has the function too. An app that names its hub is never another. */
  private async isAnotherApps(app: string, need: Need): Promise<boolean> {
    const { catalogue } = this.hub;
    if (catalogue.own?.app === undefined || catalogue.own.app === app) return false;
    const deployment = await catalogue.find((other) => other.app === app && has(other, need));
    this.peers.warnOfSharing();
    return deployment !== undefined;
  }

  private canRun(peer: Peer, need: Need): boolean {
    return this.acceptsVersion(peer, need) && has(this.hub.catalogue.get(peer.deployment), need);
  }

  private acceptsVersion(peer: Peer, { kind, version }: Need): boolean {
    return kind === "entity" || acceptsVersion(this.hub.settings.versionMatchStrategy, peer.version, version);
  }
}

function has(deployment: Deployment | undefined, { kind, name }: Need): boolean {
  return deployment?.functions.has(functionKey(kind, name)) ?? false;
}
