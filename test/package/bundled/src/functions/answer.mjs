import { app, HttpResponse } from "@azure/functions";
import * as df from "durable-functions";

app.setup({ enableHttpStream: true });

df.app.orchestration("answer", function* ({ df: context }) {
  const { file } = context.getInput();
  if (file) yield context.callActivity("block", file);
  const twenty = yield context.callSubOrchestrator("double", 10);
  const balance = yield context.callEntity(new df.EntityId("account", "a"), "add", twenty);
  const answer = yield context.callActivity("twice", balance);
  try {
    return yield context.callActivityWithRetry("decline", new df.RetryOptions(60_000, 2));
  } catch (error) {
    return { answer, failure: error instanceof df.TaskFailedError && error.failureDetails.errorType };
  }
});

df.app.client.http("go", {
  async handler(request, client) {
    // Only with HTTP streams does a chunked body arrive under the Node worker, or the query count among the params.
    const instanceId = await client.startNew(request.params.flow ?? request.query.get("name"), {
      input: await request.json(),
    });
    return new HttpResponse({ jsonBody: await client.waitForResult(instanceId) });
  },
});
