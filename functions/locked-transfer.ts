import { app } from "perdure";
import { z } from "zod";

// An entity holds state and runs one operation at a time. A lock makes several operations one step for others.
//   curl "http://127.0.0.1:7071/api/durabletask/entities/account/current?op=deposit" --json 100
//   curl http://127.0.0.1:7071/api/run/transfer -d '{"from": "current", "to": "savings", "cents": 30}'
//   curl http://127.0.0.1:7071/api/durabletask/entities/account/savings

const Cents = z.int().positive();

export const account = app.entity("account", {
  initialState: 0,
  operations: {
    balance: ({ state }) => state,
    deposit: {
      input: Cents,
      handler(entity, cents) {
        entity.state += cents;
      },
    },
    withdraw: {
      input: Cents,
      handler(entity, cents) {
        if (cents > entity.state) throw new RangeError(`The account holds only ${entity.state}.`);
        entity.state -= cents;
      },
    },
  },
});

export const transfer = app.orchestration("transfer", {
  input: z
    .object({ from: z.string(), to: z.string(), cents: Cents })
    .refine(({ from, to }) => from !== to, "A transfer needs two different accounts."),
  async handler({ df }) {
    const order = df.getInput();
    const from = account(order.from);
    const to = account(order.to);

    // Until the orchestration ends, nobody else can spend the balance that it has just read.
    await df.lock(from, to);
    if ((await df.entity(from).balance()) < order.cents) return "insufficient funds";
    // Both are sent in one step, so that no cancellation can come between them.
    await df.Task.all([df.entity(from).withdraw(order.cents), df.entity(to).deposit(order.cents)]);
    return "transferred";
  },
});
