import { type Context, Hono } from "hono";
import { type SSEStreamingApi, streamSSE } from "hono/streaming";
import { RequestError } from "../../api/request-error";
import { runDigest } from "../../client/link-runs";
import { notFound, REFUSAL_STATUS } from "../../client/refusals";
import { entryJson, type StreamReader } from "../../client/stream-reader";
import { StorageError } from "../../storage/errors";
import { errorText } from "../../system/logger";
import { BUFFERED_HEADER } from "../buffering";
import type { Call, CallEnv } from "../call";
import { emptyResponse } from "../responses";

/** Azure's front end cuts a request at 230 s. */
const LONGEST_RESPONSE_MS = 200_000;
/** Keeps proxies from closing a silent response. A buffered one ends instead, since its caller may have left unseen. */
const LONGEST_SILENCE_MS = 20_000;
/** In characters. The host holds a buffered response in memory. */
const LONGEST_BUFFERED = 1024 * 1024;
/** How long an EventSource waits before it resumes. */
const RETRY_MS = { usually: 250, afterFault: 3000 };
/** Either `end`, or a position and its run, so that nobody resumes in the stream of the id's next one. */
const EVENT_ID = /^(\d{1,15}|end)(?:@([\da-f]{8}))?$/;

export const progressRoutes = new Hono<CallEnv>().get("/instances/:id/progress", async (context) => {
  const { env: call, req } = context;
  const { query } = call;
  query.allowOnly("from", "buffered");
  const isBuffered = query.flag("buffered") || req.header(BUFFERED_HEADER) !== undefined;
  const { last, run } = lastEvent(req.header("last-event-id"));
  // This is what tells an EventSource to stop reconnecting.
  if (last === "end") return emptyResponse(204);
  const from = last === undefined ? query.count("from", Number.MAX_SAFE_INTEGER, 0) : Number(last) + 1;
  try {
    const reader = await open(context, req.param("id"), from, run);
    if (call.request.method !== "HEAD")
      return eventResponse(context, (events) => serve(call, reader, events, isBuffered));
    reader.close();
    return eventResponse(context, async () => {});
  } catch (error) {
    // An EventSource would give up for good at a 500.
    if (!(error instanceof StorageError && req.header("accept")?.includes("text/event-stream"))) throw error;
    return eventResponse(context, (events) => sendFailure(call, events, error));
  }
});

function lastEvent(id: string | undefined): { last?: string; run?: string } {
  if (!id) return {};
  const [, last, run] = EVENT_ID.exec(id) ?? [];
  if (last === undefined) throw new RequestError("invalid", "Last-Event-ID must be the id of an event.");
  return { last, run };
}

async function open(
  { env: call, var: { link } }: Context<CallEnv>,
  instanceId: string,
  from: number | undefined,
  run: string | undefined,
): Promise<StreamReader> {
  const client = await call.client();
  const runId = link && (await client.linkedRun(instanceId, link));
  const reader = await client.streams.open(instanceId, { runId, from });
  if (run === undefined || run === runOf(reader)) return reader;
  reader.close();
  throw notFound(instanceId);
}

function runOf({ runId }: StreamReader): string {
  return runDigest(runId).slice(0, 8);
}

function eventResponse(
  context: Context<CallEnv>,
  send: (events: SSEStreamingApi) => Promise<void>,
): Response {
  const response = streamSSE(context, send);
  // The server frames the body, and under the host may send it whole.
  for (const name of ["Transfer-Encoding", "Connection"]) response.headers.delete(name);
  response.headers.set("X-Accel-Buffering", "no");
  return response;
}

/** Any response may end before the stream does. Its caller then resumes from the last id that it got. */
async function serve(
  call: Call,
  reader: StreamReader,
  events: SSEStreamingApi,
  isBuffered: boolean,
): Promise<void> {
  const over = new AbortController();
  events.onAbort(() => over.abort(null));
  // Also frees a write that waits for a caller who does not read.
  const stop = (): void => events.abort();
  const cancelTimeout = reader.clock.after(LONGEST_RESPONSE_MS, stop);
  call.request.signal.addEventListener("abort", stop);
  if (call.request.signal.aborted) stop();
  const run = runOf(reader);
  try {
    await events.write(`retry: ${RETRY_MS.usually}\n\n`);
    for (let sent = 0; !events.aborted;) {
      const { entries, end } = await reader.next(
        isBuffered && sent > 0 ? 0 : LONGEST_SILENCE_MS,
        over.signal,
      );
      if (end) return await sendEnd(events, { runtimeStatus: end });
      for (const entry of entries) {
        const data = entryJson(entry);
        await events.writeSSE({ data, id: `${entry.position}@${run}` });
        sent += data.length;
      }
      if (isBuffered && (entries.length === 0 || sent > LONGEST_BUFFERED)) return;
      if (entries.length === 0) await events.write(": waiting\n\n");
    }
  } catch (error) {
    await sendFailure(call, events, error);
  } finally {
    reader.close();
    cancelTimeout();
    call.request.signal.removeEventListener("abort", stop);
  }
}

function sendEnd(events: SSEStreamingApi, how: object): Promise<void> {
  return events.writeSSE({ event: "end", data: JSON.stringify(how), id: "end" });
}

/** A refusal ends the stream for good. After any other failure the caller may try again. */
async function sendFailure({ setup, request }: Call, events: SSEStreamingApi, error: unknown): Promise<void> {
  if (error instanceof RequestError)
    return sendEnd(events, { status: REFUSAL_STATUS[error.refusal], Message: error.message });
  const fields = { path: new URL(request.url).pathname, error: errorText(error) };
  setup.logger.warn("A progress stream could not be read, and its caller will resume it.", fields);
  await events.write(`retry: ${RETRY_MS.afterFault}\n\n`);
}
