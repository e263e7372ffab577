import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import { type AddressInfo, Server } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { errorText, type Logger } from "../../system/logger";
import { appStopping, callerLeft } from "./abort-reasons";
import { willEnd } from "./messages";

/** Longer than clients keep idle connections, so that none is closed under a request being sent. */
const KEEP_ALIVE_MS = 130_000;
/** How long a stream that may never end gets, once the app stops, to notice its signal and say goodbye. */
const LAST_WORDS_MS = 500;
const CLOSING_CHECK_MS = 20;

/** `signal` aborts when the caller leaves or the server closes. */
export type Responder = (request: Request, signal: AbortSignal) => Promise<Response>;

export interface HttpServer {
  readonly port: number;
  /** Takes no more connections, and gives requests in progress `graceMs` to finish. */
  close(graceMs: number): Promise<void>;
}

/** A request whose response is not yet all sent. */
interface Exchange {
  readonly outgoing: ServerResponse;
  readonly controller: AbortController;
  mayBeEndless?: boolean;
  cutOffAt?: number;
}

export async function listen(
  address: { readonly host: string; readonly port: number },
  respond: Responder,
  logger: Logger,
): Promise<HttpServer> {
  const exchanges = new Set<Exchange>();
  async function serve(request: Request, outgoing: ServerResponse): Promise<Response> {
    const exchange: Exchange = { outgoing, controller: new AbortController() };
    exchanges.add(exchange);
    outgoing.once("close", () => {
      exchanges.delete(exchange);
      if (!outgoing.writableFinished) exchange.controller.abort(callerLeft());
    });
    const response = await respond(request, exchange.controller.signal);
    exchange.mayBeEndless = !willEnd(response);
    return response;
  }

  const server = createServer(
    { keepAliveTimeout: KEEP_ALIVE_MS },
    // oxlint-disable-next-line typescript/no-misused-promises -- the listener handles its own failures
    getRequestListener((request, { outgoing }) => serve(request, outgoing as ServerResponse), {
      hostname: address.host,
      // The app's own code shares these globals.
      overrideGlobalObjects: false,
      errorHandler(error) {
        logger.warn("Could not serve a request", { error: errorText(error) });
        return new Response(null, { status: 400 });
      },
    }),
  );
  try {
    await once(server.listen(address.port, address.host), "listening");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    throw new Error(`Port ${address.port} is taken. Stop what is using it, or choose another with --port.`);
  }
  return {
    port: (server.address() as AddressInfo).port,
    async close(graceMs) {
      // HTTP's own `close` would drop a connection whose response is complete but still being sent.
      const closed = once(Server.prototype.close.call(server), "close");
      const deadline = performance.now() + graceMs;
      const windDown = (): void => {
        for (const exchange of exchanges) hurry(exchange);
        // Browsers keep connections that have yet to carry a request, and those do not count as idle.
        if (exchanges.size === 0 || performance.now() > deadline) server.closeAllConnections();
        else if (![...exchanges].some(({ outgoing }) => outgoing.writableEnded))
          server.closeIdleConnections();
      };
      const checks = setInterval(windDown, CLOSING_CHECK_MS);
      windDown();
      await closed;
      clearInterval(checks);
    },
  };
}

/** A stream is broken off rather than ended, so that no caller takes a part for the whole. */
function hurry(exchange: Exchange): void {
  const { controller, outgoing, mayBeEndless } = exchange;
  controller.abort(appStopping());
  if (!mayBeEndless || outgoing.writableEnded) return;
  exchange.cutOffAt ??= performance.now() + LAST_WORDS_MS;
  if (performance.now() > exchange.cutOffAt) outgoing.destroy();
}
