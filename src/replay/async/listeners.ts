// `Promise.race` does not tell its losers, and a lost wait would swallow an event that the code waits for later. So each
// await is followed through the promises made from it, by `then` and by combinators, to count who still listens.

const SOURCE = Symbol("source");
type Followed = object & { [SOURCE]?: { readonly source: Source; hasHeir: boolean } };

/** What settles a promise, and all that follow from that one. */
export abstract class Source {
  hasSettled = false;
  /** How many of those promises have no further one made from them, and have not lost. */
  #listeners = 1;

  get hasListeners(): boolean {
    return this.#listeners > 0;
  }

  settles(promise: Followed): void {
    promise[SOURCE] = { source: this, hasHeir: false };
  }

  addListeners(change: 1 | -1): void {
    if (this.hasSettled) return;
    const hadListeners = this.hasListeners;
    this.#listeners += change;
    if (this.hasListeners !== hadListeners) this.listenedTo(!hadListeners);
  }

  protected abstract listenedTo(isListenedTo: boolean): void;
}

export function sourceOf(promise: Followed): Source | undefined {
  return promise[SOURCE]?.source;
}

/** The code has called `then` on `promise`, or awaits it. The first heir only takes its place as a listener. */
export function noteHeir(promise: Followed, heir: Followed): void {
  const link = promise[SOURCE];
  if (!link || link.source.hasSettled) return;
  link.source.settles(heir);
  if (link.hasHeir) link.source.addListeners(1);
  link.hasHeir = true;
}

/** A combinator listens to its members until it has settled, and while anything listens to it. */
export class Combination extends Source {
  constructor(private readonly members: readonly Source[]) {
    super();
  }

  settle(): void {
    if (this.hasListeners) this.listenedTo(false);
    this.hasSettled = true;
  }

  protected listenedTo(isListenedTo: boolean): void {
    for (const member of this.members) member.addListeners(isListenedTo ? 1 : -1);
  }
}
