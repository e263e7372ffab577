import { app, type OrchestrationContext } from "perdure";

// Waiting for a person. While it waits, the instance is only rows in storage, and may wait for months.
//   curl "http://127.0.0.1:7071/api/start/approveExpense?instanceId=trip" -d '{"amount": 120}'
//   curl http://127.0.0.1:7071/api/durabletask/instances/trip/raiseEvent/approval --json true

interface Expense {
  amount: number;
  timeoutSeconds?: number;
}

const THREE_DAYS_IN_SECONDS = 3 * 24 * 60 * 60;

const askForApproval = app.activity("askForApproval", {
  handler({ amount }: Expense, context) {
    // A real app would send an email or a chat message here.
    context.log(`Approve an expense of ${amount} by raising the event "approval" with true or false.`);
  },
});

export const approveExpense = app.orchestration(
  "approveExpense",
  async ({ df }: OrchestrationContext<Expense | undefined>) => {
    const expense = df.getInput();
    if (!expense) throw new TypeError('Start this with an expense, such as {"amount": 120}.');
    await askForApproval(expense);
    df.setCustomStatus("waiting for approval");

    const timeoutMs = (expense.timeoutSeconds ?? THREE_DAYS_IN_SECONDS) * 1000;
    const answer = df.waitForExternalEvent<boolean>("approval");
    await Promise.race([answer, df.sleep(timeoutMs)]);

    df.setCustomStatus(undefined);
    if (!answer.isCompleted) return "expired";
    return (await answer) === true ? "approved" : "rejected";
  },
);
