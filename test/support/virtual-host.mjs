import { creatingIfMissing, tolerating } from "#src/storage/errors";
import { sleep } from "#src/system/clock";

const HIDE_SECONDS = 600;
const MAX_DEQUEUE_COUNT = 5;
const FIRST_PAUSE_MS = 100;

/**
 * One instance of the Functions host on a virtual clock. `triggers` gives, by the name of the app's method, the
 * queue that it listens to and, unless that is a poison queue itself, where its failures go.
 */
export class VirtualHost {
  app;
  invocations = new Set();
  /** It takes no more messages, and ends with its last invocation. */
  isDraining = false;
  /** Whether the app has started. An invocation fails at once without it. */
  hasWorker = false;
  #isListening = false;
  #options;
  #ended = new AbortController();

  constructor(options) {
    this.#options = options;
    this.app = options.createApp();
  }

  async start() {
    const { app } = this;
    await sleep(this.#options.clock, this.#options.coldStartMs, this.#ended.signal);
    await this.#startWorker(app);
  }

  /** Its messages stay hidden for the rest of their ten minutes. */
  kill() {
    if (this.#ended.signal.aborted) return;
    this.#ended.abort();
    this.#options.onEnd();
    this.app.kill();
  }

  drain() {
    this.isDraining = true;
    if (this.invocations.size === 0) this.kill();
  }

  /** The app's process dies, and the listeners run on without one. Unless `returns`, the instance then ends. */
  async restart({ downMs, returns = true }) {
    const { clock, createApp } = this.#options;
    const dying = this.app;
    const none = { kill() {} };
    this.app = none;
    this.hasWorker = false;
    dying.kill();
    for (const { fail } of this.invocations) fail();
    this.#startListeners();
    await sleep(clock, downMs, this.#ended.signal);
    // A later restart has the say.
    if (this.app !== none) return;
    if (!returns || this.#ended.signal.aborted) return this.kill();
    this.app = createApp();
    await this.#startWorker(this.app);
  }

  async #startWorker(app) {
    if (app !== this.app || this.#ended.signal.aborted) return;
    try {
      await app.start();
      if (app !== this.app) return;
      this.hasWorker = true;
      this.#startListeners();
    } catch {
      if (app === this.app) this.kill();
    }
  }

  #startListeners() {
    if (this.#isListening) return;
    this.#isListening = true;
    for (const [method, trigger] of Object.entries(this.#options.triggers))
      void this.#listen(method, trigger);
  }

  /** As the real listener does, it fetches a batch whenever few enough of its invocations run. */
  async #listen(method, trigger) {
    const { clock, settings, pollMs } = this.#options;
    const { batchSize, newBatchThreshold } = settings.hostQueues;
    const { signal } = this.#ended;
    const running = new Set();
    let pauseMs = FIRST_PAUSE_MS;
    while (!signal.aborted && !this.isDraining) {
      const messages = (await tolerating(trigger.queue.receive(batchSize, HIDE_SECONDS), "notFound")) ?? [];
      for (const message of messages) {
        const done = this.#process(method, trigger, message).finally(() => running.delete(done));
        running.add(done);
      }
      pauseMs = Math.min(messages.length > 0 ? FIRST_PAUSE_MS / 2 : pauseMs * 2, pollMs);
      while (running.size > newBatchThreshold) await Promise.race(running);
      await sleep(clock, messages.length > 0 ? 10 : pauseMs, signal);
    }
  }

  async #process(method, { queue, poisonQueue }, message) {
    const { clock, counts } = this.#options;
    const { id, dequeueCount } = message;
    let { popReceipt } = message;
    const renew = async () => {
      if (this.#ended.signal.aborted) return;
      cancelRenewal = clock.after(HIDE_SECONDS * 500, renew);
      ({ popReceipt } = await queue.hide(id, popReceipt, HIDE_SECONDS));
    };
    let cancelRenewal = clock.after(HIDE_SECONDS * 500, renew);
    const succeeded = dequeueCount <= MAX_DEQUEUE_COUNT && (await this.#invoke(method, message));
    cancelRenewal();
    if (this.#ended.signal.aborted) return;

    if (succeeded) {
      await queue.delete(id, popReceipt);
    } else if (poisonQueue && dequeueCount >= MAX_DEQUEUE_COUNT) {
      counts.poisoned++;
      await creatingIfMissing(poisonQueue, () => poisonQueue.send(message.text));
      await queue.delete(id, popReceipt);
    } else if (poisonQueue) {
      await queue.hide(id, popReceipt, 0);
    }
    if (this.isDraining) this.drain();
  }

  /** Tells whether the invocation succeeded. */
  async #invoke(method, { text }) {
    const { clock, settings, counts } = this.#options;
    const isBase64 = settings.hostQueues.messageEncoding === "base64";
    const invocation = {};
    const cancelTimeout = clock.after(settings.functionTimeoutMs, () => {
      if (!this.#ended.signal.aborted) counts.timeouts++;
      this.kill();
    });
    counts.invocations++;
    this.invocations.add(invocation);
    const succeeded = await new Promise((resolve) => {
      invocation.fail = () => resolve(false);
      if (this.hasWorker)
        this.app[method](isBase64 ? atob(text) : text).then(() => resolve(true), invocation.fail);
      else invocation.fail();
    });
    cancelTimeout();
    this.invocations.delete(invocation);
    if (!succeeded) counts.failures++;
    return succeeded;
  }
}
