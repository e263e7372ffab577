import type { Holder } from "./lease-store";
import { isStaying, type Member, type Presence, type Roster } from "./roster";

type Listing =
  /** Storage has nothing in this worker's name. */
  | { readonly state: "absent" }
  /** It may have a row or a lease, even if no reply ever confirms that. */
  | { readonly state: "unsure" }
  /** Its row says what `signature` does. */
  | { readonly state: "signed"; readonly signature: string };

/** One worker's side of the roster: what it last read of the others, and what it has told them. */
export class Membership {
  peers: readonly Member[] = [];
  private listing: Listing = { state: "absent" };

  constructor(
    private readonly roster: Roster,
    private readonly holder: Holder,
  ) {}

  get stayingPeers(): Member[] {
    return this.peers.filter(isStaying);
  }

  get isAbsent(): boolean {
    return this.listing.state === "absent";
  }

  /** Reads the roster, and tells whether a worker has gone from it. */
  async refresh(): Promise<{ hasLostPeer: boolean }> {
    const before = this.peers;
    this.peers = (await this.roster.read()).filter(({ id }) => id !== this.holder.id);
    return { hasLostPeer: before.some(({ id }) => !this.peers.some((peer) => peer.id === id)) };
  }

  /** Comes before any write in this worker's name. */
  join(): void {
    if (this.isAbsent) this.listing = { state: "unsure" };
  }

  /** A change in the number of activities alone is not worth a request. */
  async sign(presence: Presence, { evenIfSame }: { evenIfSame: boolean }): Promise<void> {
    const signature = describePresence(presence);
    if (!evenIfSame && this.listing.state === "signed" && this.listing.signature === signature) return;
    await this.roster.sign(this.holder, presence);
    this.listing = { state: "signed", signature };
  }

  async leave(): Promise<void> {
    await this.roster.remove(this.holder.id);
    this.listing = { state: "absent" };
  }
}

/** All that has a bearing on who should own what. */
export function describePresence(presence: Presence): string {
  return JSON.stringify({ ...presence, activities: undefined });
}
