import { app, defineEvent } from "perdure";
import { z } from "zod";

// Waiting for a person. While it waits, the instance is only rows in storage, and may wait for months.
//   curl "http://127.0.0.1:7071/api/start/approveExpense?instanceId=trip" -d '{"amount": 120}'
//   curl http://127.0.0.1:7071/api/durabletask/instances/trip/raiseEvent/approval --json true

const THREE_DAYS_IN_SECONDS = 3 * 24 * 60 * 60;

const Expense = z.object({
  amount: z.number().positive(),
  timeoutSeconds: z.number().nonnegative().default(THREE_DAYS_IN_SECONDS),
});

export const approval = defineEvent("approval", z.boolean());

const askForApproval = app.activity("askForApproval", {
  handler({ amount }: { amount: number }, context) {
    // A real app would send an email or a chat message here.
    context.log(`Approve an expense of ${amount} by raising the event "approval" with true or false.`);
  },
});

export const approveExpense = app.orchestration("approveExpense", {
  input: Expense,
  async handler({ df }) {
    const expense = df.getInput();
    await askForApproval(expense);
    df.setCustomStatus("waiting for approval");

    const answer = df.waitForExternalEvent(approval);
    await Promise.race([answer, df.sleep(expense.timeoutSeconds * 1000)]);

    df.setCustomStatus(undefined);
    if (!answer.isCompleted) return "expired";
    return (await answer) ? "approved" : "rejected";
  },
});
