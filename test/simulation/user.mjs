import assert from "node:assert/strict";
import { HubClient } from "#src/client/hub-client";
import { RequestError, UnconfirmedError } from "perdure";
import { StorageError } from "#src/storage/errors";

const DIED = Symbol("died");

/** Someone who uses a hub from a client process, and starts another when that one dies. */
export class User {
  #sim;
  #session;

  #isInWorker;

  /** With `inWorker`, it is the app's own code in a process that can run what it starts, if there is one. */
  constructor(sim, { inWorker = false } = {}) {
    this.#sim = sim;
    this.#isInWorker = inWorker;
  }

  async session() {
    for (;;) {
      const opening = (this.#session ??= this.#open());
      const session = await opening;
      if (session?.process.isAlive) return session;
      if (this.#session === opening) this.#session = undefined;
    }
  }

  pause(leastMs, mostMs) {
    return this.#sim.sleep(this.#sim.dice.between(leastMs, mostMs));
  }

  /** Gives whether the request was acknowledged. */
  async once(request) {
    return (await this.#attempt(request)).isAcknowledged;
  }

  /** Repeats a request until it is acknowledged, or refused for one of the given reasons. */
  async insist(request, ...refusals) {
    for (;;) {
      const { isAcknowledged, result, refusal } = await this.#attempt(request);
      if (isAcknowledged || refusals.includes(refusal)) return result;
      await this.pause(100, 1500);
    }
  }

  async start(name, instanceId, input, { delayMs, timeoutMs } = {}) {
    const startAt = delayMs && this.#sim.clock.now() + delayMs;
    const request = {
      name,
      instanceId,
      input: JSON.stringify(input),
      startAt,
      timeoutMs,
      onlyIfNew: true,
      version: this.#sim.version,
    };
    const isInWorker = this.#sim.startsInWorkers && this.#sim.dice.chance(0.7);
    const starter = isInWorker ? this.#sim.newUser({ inWorker: true }) : this;
    const isAcknowledged = await starter.once((client) => client.start({ inPlace: true, ...request }));
    if (isAcknowledged) return;
    await this.insist((client) => client.start(request), "conflict");
    void this.nudgeUntilFinal(instanceId, true);
  }

  /** Without a sweep, only a status read revives a claim whose starter failed. An acknowledged start needs neither. */
  async nudgeUntilFinal(instanceId, isUnacknowledged = false) {
    const { audit, isSwept } = this.#sim;
    while (isUnacknowledged && !isSwept && audit.rows.get(instanceId)?.PerdureCommit === "0") {
      await this.pause(5000, 10_000);
      await this.once((client) => client.status(instanceId));
    }
    await audit.finalRow(instanceId);
  }

  async output(instanceId) {
    const row = this.#sim.audit.rows.get(instanceId);
    await this.nudgeUntilFinal(instanceId, row?.PerdureRewinds > 0);
    const status = await this.insist((client) => client.status(instanceId));
    assert.equal(status.runtimeStatus, "Completed", `${instanceId} ended with ${status.output}`);
    return JSON.parse(status.output);
  }

  async state(name, key) {
    const entity = await this.insist((client) => client.entities.get({ name, key }));
    return entity?.state && JSON.parse(entity.state);
  }

  async #attempt(request) {
    const { client, hub, process } = await this.session();
    try {
      const result = await Promise.race([request(client, hub), process.died.then(() => DIED)]);
      return { isAcknowledged: result !== DIED, result };
    } catch (error) {
      const cause = error instanceof UnconfirmedError ? error.cause : error;
      if (!(cause instanceof RequestError || cause instanceof StorageError)) throw error;
      if (error.refusal) this.#sim.trace(process.name, "is refused", { why: error.message });
      return { isAcknowledged: false, refusal: error.refusal };
    }
  }

  async #open() {
    const worker = this.#isInWorker && (await this.#sim.fleet.processForStarts());
    if (worker) {
      // As if it had just had another start, which is what has it open a nursery.
      for (const starter of worker.hub.starters) starter.lastStartAt = this.#sim.clock.elapsed();
      return { process: worker, hub: worker.hub, client: (worker.client ??= new HubClient(worker.hub)) };
    }
    const process = this.#sim.spawn("client");
    const opened = await this.#sim.openHub(process, this.#sim.settings);
    return opened && { process, hub: opened.hub, client: new HubClient(opened.hub) };
  }
}
