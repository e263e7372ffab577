import { tolerating } from "#src/storage/errors";
import { sleep } from "#src/system/clock";
import { VirtualHost } from "./virtual-host.mjs";

/** The instances that the platform's scaler wants for a queue trigger. Hidden messages count once one is visible. */
export async function scalerVote(queue, { batchSize, newBatchThreshold }) {
  const [front] = (await tolerating(queue.peek(1), "notFound")) ?? [];
  return front ? Math.ceil((await queue.length()) / (batchSize + newBatchThreshold)) : 0;
}

/**
 * Flex Consumption on a virtual clock. It runs as many instances as the highest vote of the last `scaleInMs`, so
 * it drains one that shows no wake, however busy it is. It ends them without notice.
 *
 * `createApp(role)` gives `{ start(), pump(text), rescue(), sweep(), stop(), kill() }` for one new process, whose
 * role is "pump", "rescue" or "sweep". A killed app's promises may never settle. Without a `poisonQueue`, nothing
 * listens to it.
 */
export class FlexPlatform {
  /** The hosts that run the pump, starting ones included. */
  instances = [];
  counts = { instances: 0, mostInstances: 0, invocations: 0, failures: 0, poisoned: 0, timeouts: 0 };
  options;
  #votes = [];
  #rescuer;
  #rescuerKeptUntil;
  #stopped = new AbortController();

  constructor(options) {
    this.options = {
      scanMs: 5000,
      coldStartMs: 1000,
      /** The longest pause of a queue listener. */
      pollMs: 1000,
      scaleInMs: 30_000,
      minInstances: 0,
      maxInstances: 100,
      /** Infinity turns the sweep off, to show that nothing relies on it. */
      sweepMs: Infinity,
      /** False leaves the function on the poison queue out, as a list of functions in host.json can. */
      rescues: true,
      /** Whether the pump's instances run every function, as on all plans but Flex. */
      sharesHosts: false,
      vote: (queue) => scalerVote(queue, options.settings.hostQueues),
      Host: VirtualHost,
      ...options,
    };
  }

  start() {
    const { scanMs, sweepMs, minInstances } = this.options;
    this.#runInstances(minInstances);
    void this.#every(scanMs, () => this.#scalePump().then(() => this.#scaleRescue()));
    if (sweepMs !== Infinity) void this.#every(sweepMs, () => void this.sweep());
    return this;
  }

  stop() {
    this.#stopped.abort();
    for (const host of this.hosts) host.kill();
  }

  /** Those of any function. */
  get hosts() {
    return this.#rescuer ? [...this.instances, this.#rescuer] : this.instances;
  }

  kill(instance) {
    instance.kill();
  }

  /** Scale-in: the instance takes no more wakes, and ends with its last invocation. */
  drain(instance) {
    instance.drain();
  }

  /** SIGTERM, as in an update: the instance takes no more wakes, and ends once its app has stopped. */
  async stopPolitely(instance) {
    instance.isDraining = true;
    await instance.app.stop();
    // The host needs a moment to settle the wakes of invocations that have just returned.
    await sleep(this.options.clock, 10);
    instance.kill();
  }

  /** What the pump's instances listen to. */
  get triggers() {
    const { wakeQueue, poisonQueue, rescues, sharesHosts } = this.options;
    return {
      pump: { queue: wakeQueue, poisonQueue },
      ...(rescues && sharesHosts && { rescue: { queue: poisonQueue } }),
    };
  }

  async #scaleRescue() {
    const { poisonQueue, rescues, sharesHosts, vote, scaleInMs, clock } = this.options;
    if (!rescues || !poisonQueue || sharesHosts) return;
    if ((await vote(poisonQueue)) > 0 && !this.#stopped.signal.aborted) {
      this.#rescuerKeptUntil = clock.elapsed() + scaleInMs;
      this.#rescuer ??= this.#launch(
        "rescue",
        { rescue: { queue: poisonQueue } },
        () => (this.#rescuer = undefined),
      );
    } else if (clock.elapsed() >= this.#rescuerKeptUntil) {
      this.#rescuer?.drain();
    }
  }

  async #scalePump() {
    const { clock, wakeQueue, scaleInMs, minInstances, maxInstances } = this.options;
    const vote = Math.min(await this.options.vote(wakeQueue), maxInstances);
    const now = clock.elapsed();
    this.#votes = [...this.#votes.filter(({ at }) => now - at < scaleInMs), { at: now, vote }];
    const kept = Math.max(minInstances, ...this.#votes.map((earlier) => earlier.vote));
    // The oldest go first, which is hardest on the app.
    for (const instance of this.#listening.toReversed().slice(kept)) instance.drain();
    this.#runInstances(Math.max(vote, minInstances));
  }

  async sweep() {
    const app = this.options.createApp("sweep");
    try {
      await app.start();
      await app.sweep();
    } catch {
      this.counts.failures++;
    }
    app.kill();
  }

  get #listening() {
    return this.instances.filter((instance) => !instance.isDraining);
  }

  #runInstances(count) {
    while (this.#listening.length < count && !this.#stopped.signal.aborted) {
      const remove = () => (this.instances = this.instances.filter((other) => other !== instance));
      const instance = this.#launch("pump", this.triggers, remove);
      this.instances.push(instance);
      this.counts.instances++;
      this.counts.mostInstances = Math.max(this.counts.mostInstances, this.instances.length);
    }
  }

  #launch(role, triggers, onEnd) {
    const createApp = () => this.options.createApp(role);
    const host = new this.options.Host({ ...this.options, createApp, triggers, onEnd, counts: this.counts });
    void host.start();
    return host;
  }

  async #every(intervalMs, action) {
    for (;;) {
      await sleep(this.options.clock, intervalMs, this.#stopped.signal);
      if (this.#stopped.signal.aborted) return;
      await action();
    }
  }
}

/** Elastic Premium: one instance is always there, and each runs all the functions. */
export class PremiumPlatform extends FlexPlatform {
  /** With `listens: false` the host runs no queue trigger, as when the wake queue's connection is wrong. */
  constructor(options) {
    super({
      listens: true,
      sharesHosts: true,
      minInstances: 1,
      pollMs: options.settings.hostQueues.maxPollingIntervalMs,
      ...options,
    });
  }

  get triggers() {
    return this.options.listens ? super.triggers : {};
  }

  async sweep() {
    await this.instances.find(({ hasWorker, isDraining }) => hasWorker && !isDraining)?.app.sweep();
  }
}
