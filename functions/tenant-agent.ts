import { setTimeout as sleep } from "node:timers/promises";
import { type ActivityContext, app, defineUpdate, getClient, input } from "perdure";
import { z } from "zod";

// An agent service for many tenants. Each job asks a model step by step, and a person approves what it wants to do.
//   curl "http://127.0.0.1:7071/api/start/runAgent?instanceId=job" -d '{"tenant": "acme", "goal": "refund order 7", "budget": 1}'
//   curl -N http://127.0.0.1:7071/api/durabletask/instances/job/progress
//   curl http://127.0.0.1:7071/api/durabletask/instances/job/update/setBudget --json 9
// Then open the link that the app logs.

const DAY_MS = 24 * 60 * 60 * 1000;
const RETRY = { firstRetryIntervalInMilliseconds: 1000, maxNumberOfAttempts: 5, backoffCoefficient: 2 };

/** How many calls of the model a job may make. */
const Budget = z.int().nonnegative();
const Job = z.object({ tenant: z.string().max(100), goal: z.string(), budget: Budget.default(5) });

export const setBudget = defineUpdate<typeof Budget, { left: number }>("setBudget", Budget);

export const runAgent = app.orchestration("runAgent", {
  input: Job,
  // A tenant's third job waits for one of its first two, and holds up nobody else's.
  concurrency: { limit: 2, key: (job) => job.tenant },
  async handler({ df }) {
    const { goal } = df.getInput();
    let { budget } = df.getInput();
    let spent = 0;
    df.onUpdate(setBudget, {
      validate(calls) {
        if (calls < spent) throw new RangeError(`${spent} calls are spent already.`);
      },
      handler(calls) {
        budget = calls;
        return { left: budget - spent };
      },
    });

    const transcript: string[] = [];
    while (await df.until(() => spent < budget, { timeoutMs: DAY_MS })) {
      df.emit({ call: ++spent, budget });
      const { text, next } = await askModel({ goal, transcript }).withRetry(RETRY);
      transcript.push(text);
      if (next === "finish") return text;
      if (next === "act") {
        const { url, task } = df.createCallback({ timeoutMs: DAY_MS, defaultValue: undefined });
        await mailApprover({ text, url });
        const { success: isApproved } = z.object({ decision: z.literal("approve") }).safeParse(await task);
        if (!isApproved) return "not approved";
      }
    }
    return "out of budget";
  },
});

export const askModel = app.activity("askModel", {
  // The provider's quota, for all tenants and workers together. A retry counts too.
  rateLimit: { limit: 5, periodMs: 1000 },
  async handler({ goal, transcript }: { goal: string; transcript: string[] }, context: ActivityContext) {
    const reply = mockModel(goal, transcript);
    for (const word of reply.text.split(" ")) {
      await sleep(5, undefined, { signal: context.signal });
      context.emit(word);
    }
    return reply;
  },
});

export const mailApprover = app.activity("mailApprover", {
  handler({ text, url }: { text: string; url: string }, context) {
    // A real app would send an email here, and keep the link out of its logs.
    context.log(`${text} Approve: ${url}?decision=approve or reject: ${url}?decision=reject`);
  },
});

function mockModel(goal: string, transcript: string[]): { text: string; next: "think" | "act" | "finish" } {
  if (transcript.length === 0) return { text: `I am finding out how to ${goal}.`, next: "think" };
  if (transcript.length === 1) return { text: `May I ${goal}?`, next: "act" };
  return { text: `Done: ${goal}.`, next: "finish" };
}

const purgeOldJobs = app.activity("purgeOldJobs", {
  extraInputs: [input.durableClient()],
  async handler(before: number, context) {
    const filter = { name: "runAgent", createdTimeFrom: new Date(0), createdTimeTo: new Date(before) };
    return (await getClient(context).purgeInstanceHistoryBy(filter)).instancesDeleted;
  },
});

const tidyJobs = app.orchestration("tidyJobs", async ({ df }) =>
  purgeOldJobs(df.currentUtcDateTime.getTime() - 30 * DAY_MS),
);

app.schedule("nightly", { orchestration: tidyJobs, cron: "0 0 2 * * *", timeZone: "Europe/Oslo" });
