/** Another live worker, as it describes itself. */
export interface Peer {
  /** Its `defaultVersion`. */
  readonly version: string | undefined;
  /** Names its functions in the hub's catalogue. */
  readonly deployment?: string;
  /** The highest stored format that it knows. */
  readonly format: number;
}

/** Why this worker must leave work to another. */
export interface Obstacle {
  /** For the status. */
  readonly hold: string;
  readonly suits: (peer: Peer) => boolean;
}
