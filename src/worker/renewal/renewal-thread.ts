import { MessageChannel, type MessagePort, Worker as Thread } from "node:worker_threads";
import type { Settings } from "../../config/settings";
import type { LeaseGuard } from "../../ownership/ownership";
import type { Connection } from "../../storage/azure/connection";
import type { Queue, ReceivedMessage } from "../../storage/port";
import { errorText } from "../../system/logger";
import type { System } from "../../system/system";
import { createKeeper, type MessageKeeper, type StopKeeping } from "./keeper";
import { type Order, processTime, type RenewalThreadData, type Report } from "./renewal-protocol";

const HEARTBEAT_MS = 250;
/** The thread ends, and gives its memory back, after this long with nothing to keep. */
const IDLE_LIFETIME_MS = 60_000;

interface Running {
  readonly thread: Thread;
  readonly orders: MessagePort;
  readonly heartbeat: NodeJS.Timeout;
}

/**
 * Renews messages and leases from a second thread, so that an activity which blocks the event loop is not
 * given to another worker. User code runs only while a message is kept, so the thread lives only around then.
 */
export class RenewalThread implements MessageKeeper, LeaseGuard {
  private running: Running | undefined;
  private withoutThread: MessageKeeper | undefined;
  private readonly leasesRenewedAt = new Map<string, number>();
  private readonly awaitedReceipts = new Map<number, (popReceipt?: string) => void>();
  private lastTicket = 0;
  private keptCount = 0;
  private lastUsedAt = 0;

  constructor(
    private readonly hub: { readonly settings: Settings; readonly system: System },
    private readonly connection: Connection,
  ) {}

  keep(queue: Queue, message: ReceivedMessage, hideSeconds: number): StopKeeping {
    if (this.withoutThread) return this.withoutThread.keep(queue, message, hideSeconds);
    this.running ??= this.start();
    const ticket = ++this.lastTicket;
    const renewAt = processTime() + (hideSeconds * 1000) / 3;
    this.keptCount++;
    this.send(["keep", ticket, queue.name, message.id, message.popReceipt, hideSeconds, renewAt]);
    let lastReceipt: Promise<string> | undefined;
    return () => (lastReceipt ??= this.stopKeeping(ticket, renewAt, message.popReceipt));
  }

  renewed(workerId: string): void {
    const renewedAt = processTime();
    this.leasesRenewedAt.set(workerId, renewedAt);
    this.send(["leasesRenewed", workerId, renewedAt]);
  }

  released(workerId: string): void {
    if (this.leasesRenewedAt.delete(workerId)) this.send(["leasesReleased", workerId]);
  }

  /** Ends the thread. The next `keep` starts another. */
  close(): void {
    if (!this.running) return;
    const { thread, orders, heartbeat } = this.running;
    this.running = undefined;
    clearInterval(heartbeat);
    orders.close();
    void thread.terminate();
    for (const resolve of this.awaitedReceipts.values()) resolve();
  }

  private async stopKeeping(ticket: number, renewAt: number, firstReceipt: string): Promise<string> {
    this.send(["stop", ticket]);
    // The thread reads its orders after noting the time, so one sent before `renewAt` always prevents the renewal.
    this.lastUsedAt = processTime();
    const renewedReceipt = this.lastUsedAt < renewAt ? undefined : await this.askForReceipt(ticket);
    this.keptCount--;
    return renewedReceipt ?? firstReceipt;
  }

  private async askForReceipt(ticket: number): Promise<string | undefined> {
    const thread = this.running?.thread;
    if (!thread) return undefined;
    const popReceipt = new Promise<string | undefined>((resolve) =>
      this.awaitedReceipts.set(ticket, resolve),
    );
    this.send(["report", ticket]);
    thread.ref();
    thread.postMessage("read orders");
    try {
      return await popReceipt;
    } finally {
      this.awaitedReceipts.delete(ticket);
      if (this.awaitedReceipts.size === 0) thread.unref();
    }
  }

  private send(order: Order): void {
    this.running?.orders.postMessage(order);
  }

  private start(): Running {
    const { settings, system } = this.hub;
    const { port1: orders, port2 } = new MessageChannel();
    const workerData: RenewalThreadData = {
      settings,
      connection: this.connection,
      namesProcess: system.machine !== undefined,
      orders: port2,
    };
    const { source }: typeof import("./renewal-thread-source") = require("./renewal-thread-source");
    const thread = new Thread(source, { eval: true, workerData, transferList: [port2] });
    thread.on("message", (report: Report) => {
      if (report.kind === "receipt") this.awaitedReceipts.get(report.ticket)?.(report.popReceipt);
      else system.logger.warn(report.message, report.fields);
    });
    thread.on("error", (error) => {
      system.logger.error(
        "The renewal thread failed. An activity that blocks the event loop may now run twice",
        {
          error: errorText(error),
        },
      );
      this.withoutThread = createKeeper(system);
      this.close();
    });
    thread.unref();
    for (const [workerId, renewedAt] of this.leasesRenewedAt) {
      orders.postMessage(["leasesRenewed", workerId, renewedAt] satisfies Order);
    }
    const heartbeat = setInterval(() => {
      if (this.keptCount === 0 && processTime() - this.lastUsedAt > IDLE_LIFETIME_MS) this.close();
      else this.send(["alive"]);
    }, HEARTBEAT_MS).unref();
    return { thread, orders, heartbeat };
  }
}
