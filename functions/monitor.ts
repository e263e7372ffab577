import { app, type OrchestrationContext } from "perdure";

// A monitor: check, sleep, and start afresh, so that the history stays short however long the job takes.
//   curl http://127.0.0.1:7071/api/start/watchJob -d '{"jobId": "export-7"}'

interface Watch {
  jobId: string;
  /** When to give up, in epoch milliseconds. An hour after the start by default. */
  deadline?: number;
  /** How many checks earlier rounds have made. */
  checks?: number;
}

const ONE_HOUR_MS = 60 * 60 * 1000;
const LONGEST_PAUSE_MS = 5 * 60 * 1000;

export const isJobDone = app.activity("isJobDone", {
  // A real app would ask the service that runs the job.
  handler: (_jobId: string) => Math.random() < 0.5,
});

export const watchJob = app.orchestration(
  "watchJob",
  async ({ df }: OrchestrationContext<Watch | undefined>) => {
    const watch = df.getInput();
    if (!watch?.jobId) throw new TypeError('Start this with a job, such as {"jobId": "export-7"}.');
    const { jobId, deadline = df.currentUtcDateTime.getTime() + ONE_HOUR_MS, checks = 0 } = watch;

    const retry = { firstRetryIntervalInMilliseconds: 5000, maxNumberOfAttempts: 3 };
    if (await isJobDone(jobId).withRetry(retry)) return "done";
    const now = df.currentUtcDateTime.getTime();
    if (now >= deadline) return "timed out";

    df.setCustomStatus({ checks: checks + 1 });
    const pauseMs = Math.min(1000 * 2 ** checks, LONGEST_PAUSE_MS);
    await df.sleep(Math.min(pauseMs, deadline - now));
    return df.continueAsNew({ jobId, deadline, checks: checks + 1 } satisfies Watch);
  },
);
