// The entry point of the renewal thread. It loads nothing heavy until it first has to renew.
import { parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { errorText, type LogFields } from "../../system/logger";
import { type Order, processTime, type RenewalThreadData, type Report } from "./renewal-protocol";
import type { HiddenMessage } from "./renewal-requests";

const TICK_MS = 100;
const RETRY_MS = 1000;

interface Renewable {
  renewAt: number;
  inFlight?: Promise<void>;
}

type KeptMessage = HiddenMessage & Renewable;

const { settings, orders } = workerData as RenewalThreadData;
const messages = new Map<number, KeptMessage>();
/** Stopped after a renewal had begun, so the main thread is about to ask for the receipt. */
const stoppedLate = new Map<number, KeptMessage>();
const renewedTickets = new Set<number>();
/** By worker id. The main thread renews at a third of a lease's duration, so at half it is overdue. */
const leases = new Map<string, Renewable>();
const leaseOverdueMs = settings.leaseDurationMs / 2;
let heardAt = processTime();
let hasGivenUp = false;

function report(content: Report): void {
  parentPort?.postMessage(content);
}

function warn(message: string, fields: LogFields): void {
  report({ kind: "warning", message, fields });
}

function requests(): typeof import("./renewal-requests") {
  return require("./renewal-requests");
}

function obey(order: Order): void {
  switch (order[0]) {
    case "keep": {
      const [, ticket, queue, id, popReceipt, hideSeconds, renewAt] = order;
      messages.set(ticket, { queue, id, popReceipt, hideSeconds, renewAt });
      break;
    }
    case "stop": {
      const message = messages.get(order[1]);
      if (message && renewedTickets.delete(order[1])) stoppedLate.set(order[1], message);
      messages.delete(order[1]);
      break;
    }
    case "report":
      void reportReceipt(order[1]);
      break;
    case "leasesRenewed":
      leases.set(order[1], { renewAt: order[2] + leaseOverdueMs });
      break;
    case "leasesReleased":
      leases.delete(order[1]);
      break;
    case "alive":
      break;
  }
}

async function reportReceipt(ticket: number): Promise<void> {
  const message = stoppedLate.get(ticket);
  stoppedLate.delete(ticket);
  await message?.inFlight;
  report({ kind: "receipt", ticket, popReceipt: message?.popReceipt });
}

async function renewMessage(message: KeptMessage, now: number): Promise<void> {
  const warnOf = (error: string): void =>
    warn("Could not keep a message hidden", { queue: message.queue, error });
  try {
    const popReceipt = await requests().hideAgain(message);
    if (popReceipt === undefined) warnOf("It is gone, or another worker has it.");
    else message.popReceipt = popReceipt;
    message.renewAt = popReceipt === undefined ? Infinity : now + (message.hideSeconds * 1000) / 3;
  } catch (error) {
    warnOf(errorText(error));
    message.renewAt = now + RETRY_MS;
  }
}

async function renewLeases(workerId: string, lease: Renewable, now: number): Promise<void> {
  const isRenewed = await requests()
    .renewLeasesOf(workerId)
    .catch((error: unknown) => {
      warn("Could not renew the partition leases", { error: errorText(error) });
      return false;
    });
  lease.renewAt = now + (isRenewed ? settings.leaseDurationMs / 3 : RETRY_MS);
}

function renewIfDue(item: Renewable, now: number, renew: () => Promise<void>): boolean {
  if (item.inFlight || item.renewAt > now) return false;
  item.inFlight = renew().finally(() => (item.inFlight = undefined));
  return true;
}

function tick(): void {
  const now = processTime();
  for (let next = receiveMessageOnPort(orders); next; next = receiveMessageOnPort(orders)) {
    obey(next.message as Order);
    heardAt = now;
  }
  const isStuck = now - heardAt > settings.functionTimeoutMs;
  if (isStuck && !hasGivenUp) {
    warn("The event loop was blocked for longer than functionTimeout, so its work went to other workers", {});
  }
  hasGivenUp = isStuck;
  if (hasGivenUp) return;
  for (const [ticket, message] of messages) {
    if (renewIfDue(message, now, () => renewMessage(message, now))) renewedTickets.add(ticket);
  }
  for (const [workerId, lease] of leases) renewIfDue(lease, now, () => renewLeases(workerId, lease, now));
}

setInterval(tick, TICK_MS);
parentPort?.on("message", tick);
