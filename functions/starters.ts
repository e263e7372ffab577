import type { HttpRequest, HttpResponseInit } from "@azure/functions";
import { app, type DurableClient, RequestError, type StartNewOptions } from "perdure";

// Both take the orchestration's name from the route, its input from the body and an optional ?instanceId.

/** Answers at once with 202 and links for polling the status, raising events and terminating. */
app.client.http("startOrchestration", {
  route: "start/{orchestration}",
  methods: ["POST"],
  authLevel: "function",
  handler: (request, client) =>
    startThen(request, client, {}, (instanceId) => client.createCheckStatusResponse(request, instanceId)),
});

/** Answers with the result, or like the one above if there is none within 10 seconds. It runs in this instance. */
app.client.http("runOrchestration", {
  route: "run/{orchestration}",
  methods: ["POST"],
  authLevel: "function",
  handler: (request, client) =>
    startThen(request, client, { inPlace: true }, (instanceId) =>
      client.waitForCompletionOrCreateCheckStatusResponse(request, instanceId, {
        timeoutInMilliseconds: 10_000,
      }),
    ),
});

const STATUS_OF_REFUSAL = { invalid: 400, notFound: 404, conflict: 409, finished: 410, tooLarge: 413 };

async function startThen(
  request: HttpRequest,
  client: DurableClient,
  options: StartNewOptions,
  respond: (instanceId: string) => HttpResponseInit | Promise<HttpResponseInit>,
): Promise<HttpResponseInit> {
  try {
    const body = await request.text();
    const instanceId = await client.startNew(request.params.orchestration ?? "", {
      ...options,
      input: body.trim() === "" ? undefined : JSON.parse(body),
      instanceId: request.query.get("instanceId") ?? undefined,
    });
    return await respond(instanceId);
  } catch (error) {
    if (error instanceof SyntaxError)
      return { status: 400, jsonBody: { message: `The body is not JSON: ${error.message}` } };
    if (!(error instanceof RequestError)) throw error;
    const { refusal, message, issues } = error;
    return { status: STATUS_OF_REFUSAL[refusal], jsonBody: { message, issues } };
  }
}
