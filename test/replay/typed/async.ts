// Compiled, never run.
/* oxlint-disable typescript/await-thenable -- the awaits that must not compile */
import { app, type OrchestrationContext, type RegisteredOrchestration, RetryOptions } from "perdure";
import { typeOf } from "./type-of";

interface Order {
  total: number;
}

const charge = app.activity("charge", { handler: async (order: Order) => `paid ${order.total}` });
const count = app.activity("count", { handler: () => 1 });
const ship = app.orchestration(
  "ship",
  async ({ df }: OrchestrationContext<Order>) => df.getInput().total > 0,
);
const pack = app.orchestration("pack", {
  handler: async ({ df }: OrchestrationContext<string>) => [df.getInput()],
});
typeOf(ship).is<RegisteredOrchestration<Order, boolean>>(true);
typeOf(pack).is<RegisteredOrchestration<string, string[]>>(true);

app.orchestration("checkout", async ({ df }) => {
  const order = { total: 5 };
  typeOf(df.getInput()).is<unknown>(true);
  typeOf(await charge(order)).is<string>(true);
  typeOf(await ship(order).withTimeout(5).withRetry(new RetryOptions(1, 2))).is<boolean>(true);
  typeOf(await df.callSubOrchestrator<number>("byName").withTimeout(5)).is<number>(true);
  typeOf(await Promise.all([charge(order), count(), ship(order)])).is<[string, number, boolean]>(true);
  typeOf(await Promise.race([charge(order), count()])).is<string | number>(true);
  typeOf(await df.Task.all([charge(order), count()])).is<[string, number]>(true);

  // @ts-expect-error The input has the wrong type.
  await charge({ total: "5" });
  // @ts-expect-error The input is missing.
  await charge();
  // @ts-expect-error The input has the wrong type.
  await ship("order").withTimeout(5);
  // @ts-expect-error Async code has Promise.race.
  await df.Task.any([charge(order), count()]);
});
