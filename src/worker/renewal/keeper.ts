import { isFault } from "../../storage/errors";
import type { Queue, ReceivedMessage } from "../../storage/port";
import { sleep } from "../../system/clock";
import { errorText } from "../../system/logger";
import type { System } from "../../system/system";

/** Keeps received messages hidden for as long as the worker is busy with them. */
export interface MessageKeeper {
  keep(queue: Queue, message: ReceivedMessage, hideSeconds: number): StopKeeping;
}

/** Gives the latest pop receipt, once no renewal is in flight. Never rejects. */
export type StopKeeping = () => Promise<string>;

/** Renews on this thread's event loop. */
export function createKeeper({ clock, logger }: System): MessageKeeper {
  return {
    keep(queue, message, hideSeconds) {
      const stopped = new AbortController();
      const renew = async (): Promise<string> => {
        let { popReceipt } = message;
        for (;;) {
          await sleep(clock, (hideSeconds * 1000) / 3, stopped.signal);
          if (stopped.signal.aborted) return popReceipt;
          try {
            ({ popReceipt } = await queue.hide(message.id, popReceipt, hideSeconds, "renewal"));
          } catch (error) {
            logger.warn("Could not keep a message hidden", { queue: queue.name, error: errorText(error) });
            if (isFault(error, "notFound")) return popReceipt;
          }
        }
      };
      const lastReceipt = renew();
      return () => {
        stopped.abort(null);
        return lastReceipt;
      };
    },
  };
}
