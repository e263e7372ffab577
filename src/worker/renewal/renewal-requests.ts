// The renewal thread's requests to storage. The thread loads this, and with it the SDKs, when a renewal is first due.
import { workerData } from "node:worker_threads";
import { wins } from "../../ownership/lease-store";
import { renewOnBehalf } from "../../ownership/on-behalf";
import { createAzureStorage } from "../../storage/azure/azure-storage";
import { tolerating } from "../../storage/errors";
import { systemClock } from "../../system/clock";
import { silentLogger } from "../../system/logger";
import { localMachine, ownProcessName } from "../../system/machine";
import { systemRandom } from "../../system/random";
import type { RenewalThreadData } from "./renewal-protocol";

export interface HiddenMessage {
  readonly queue: string;
  readonly id: string;
  readonly hideSeconds: number;
  popReceipt: string;
}

const { settings, connection, namesProcess } = workerData as RenewalThreadData;
/** This thread has gates and sockets of its own, so a renewal never waits behind the main thread's requests. */
const storage = createAzureStorage(connection, { keepsLeases: ({ service }) => service !== "queue" });

/** Gives the new receipt, or undefined if the message is gone or another worker's. */
export async function hideAgain({
  queue,
  id,
  popReceipt,
  hideSeconds,
}: HiddenMessage): Promise<string | undefined> {
  const hiding = storage.queue(queue).hide(id, popReceipt, hideSeconds, "renewal");
  return (await tolerating(hiding, "notFound"))?.popReceipt;
}

/** False if someone else wrote a lease meanwhile. */
export async function renewLeasesOf(workerId: string): Promise<boolean> {
  const machine = namesProcess ? localMachine() : undefined;
  const system = {
    clock: systemClock,
    random: systemRandom,
    logger: silentLogger,
    processName: ownProcessName(),
    machine,
  };
  return wins(renewOnBehalf({ settings, system, storage }, workerId));
}
