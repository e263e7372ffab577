import { app, EntityId, type OrchestrationContext } from "perdure";

// An entity holds state and runs one operation at a time. A lock makes several operations one step for others.
//   curl "http://127.0.0.1:7071/api/durabletask/entities/account/current?op=deposit" --json 100
//   curl http://127.0.0.1:7071/api/run/transfer -d '{"from": "current", "to": "savings", "cents": 30}'
//   curl http://127.0.0.1:7071/api/durabletask/entities/account/savings

interface Transfer {
  from: string;
  to: string;
  cents: number;
}

app.entity<number>("account", ({ df }) => {
  const balance = df.getState() ?? 0;
  switch (df.operationName) {
    case "balance":
      return df.return(balance);
    case "deposit":
      return df.setState(balance + checkAmount(df.getInput()));
    case "withdraw": {
      const cents = checkAmount(df.getInput());
      if (cents > balance) throw new RangeError(`The account holds only ${balance}.`);
      return df.setState(balance - cents);
    }
    default:
      throw new TypeError(`An account has no operation "${df.operationName}".`);
  }
});

export const transfer = app.orchestration(
  "transfer",
  async ({ df }: OrchestrationContext<Transfer | undefined>) => {
    const order = df.getInput();
    if (!order) throw new TypeError('Start this with {"from": "current", "to": "savings", "cents": 30}.');
    const cents = checkAmount(order.cents);
    const from = new EntityId("account", order.from);
    const to = new EntityId("account", order.to);

    // Until the orchestration ends, nobody else can spend the balance that it has just read.
    await df.lock(from, to);
    if ((await df.callEntity<number>(from, "balance")) < cents) return "insufficient funds";
    await df.callEntity(from, "withdraw", cents);
    await df.callEntity(to, "deposit", cents);
    return "transferred";
  },
);

function checkAmount(cents: unknown): number {
  if (typeof cents === "number" && Number.isSafeInteger(cents) && cents > 0) return cents;
  throw new RangeError("An amount is a whole number of cents, greater than 0.");
}
