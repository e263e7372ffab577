import { app as azure, HttpResponse } from "@azure/functions";
import * as df from "durable-functions";
import { block, decline, twice } from "../steps.mjs";

df.app.orchestration("answer", function* (context) {
  const { file } = context.df.getInput();
  if (file) yield block(file);
  const twenty = yield context.df.callSubOrchestrator("double", 10);
  const answer = yield twice(yield context.df.callEntity(new df.EntityId("account", "a"), "add", twenty));
  try {
    return yield decline().withRetry(new df.RetryOptions(60_000, 2));
  } catch (error) {
    return { answer, failure: error instanceof df.TaskFailedError && error.failureDetails.errorType };
  }
});

azure.http("go", {
  extraInputs: [df.input.durableClient()],
  async handler(request, context) {
    const client = df.getClient(context);
    const instanceId = await client.startNew("answer", { input: await request.json() });
    return new HttpResponse({ jsonBody: await client.waitForResult(instanceId) });
  },
});
