import { app, type OrchestrationContext, type OrchestrationHandler } from "perdure";
import { z } from "zod";

const classic: OrchestrationHandler = function* ({ df }) {
  yield df.sleep(1);
};
app.orchestration("classic", { concurrency: { limit: 2, key: (input) => input.tenant }, handler: classic });
app.activity("untyped", {
  rateLimit: { limit: 5, periodMs: 1000, key: (input) => input.tenant },
  handler() {},
});

app.orchestration("typed", {
  // @ts-expect-error The input has no such member.
  concurrency: { limit: 2, key: (input) => input.tennant },
  handler: async ({ df }: OrchestrationContext<{ tenant: string }>) => df.getInput().tenant,
});

app.activity("checked", {
  input: z.object({ tenant: z.string().default("free") }),
  // @ts-expect-error The key gets the input as it was sent, so the tenant may be missing.
  concurrency: { limit: 2, key: (input) => input.tenant },
  handler: ({ tenant }) => tenant,
});
