// Compiled, never run.
import * as df from "perdure";
import { typeOf } from "./type-of";

interface Order {
  total: number;
}

const charge = df.app.activity("charge", { handler: async (order: Order) => `paid ${order.total}` });
const count = df.app.activity("count", { handler: () => 1 });
const find = df.app.activity("find", { handler: (id: string) => new Map<string, Order>().get(id) });
const keyed = df.app.activity("keyed", {
  handler: (_: Order, context: df.ActivityContext) => context.idempotencyKey,
});
const untyped: df.RegisteredActivity = charge;

const ship = df.app.orchestration("ship", function* (context: df.OrchestrationContext<Order>) {
  return context.df.getInput().total > 0;
});

function* twice<T>(step: () => df.Task<T>) {
  return [yield* step(), yield* step()];
}

df.app.orchestration("checkout", function* (context) {
  const { Task } = context.df;
  const order = { total: 5 };
  const timer = context.df.createTimer(new Date());
  const approval = context.df.waitForExternalEvent<boolean>("approval");

  typeOf(yield* charge(order).withTimeout(5).withRetry(new df.RetryOptions(1, 2))).is<string>(true);
  typeOf(yield* keyed(order)).is<string>(true);
  typeOf(yield* find("a")).is<Order | null>(true);
  typeOf(yield* ship(order, "id")).is<boolean>(true);
  typeOf(yield* timer).is<void>(true);
  typeOf(yield* twice(() => count())).is<number[]>(true);
  typeOf(yield* Task.all([charge(order), count()])).is<[string, number]>(true);
  typeOf(
    yield* Task.all(
      [order].map((each) => charge(each)),
      { concurrency: 2 },
    ),
  ).is<string[]>(true);
  typeOf(yield* Task.allSettled([count()])).is<[df.Settled<number>]>(true);
  typeOf(yield* yield* Task.any([approval, count()])).is<boolean | number>(true);
  typeOf(yield* context.df.waitForExternalEvent("a", { timeoutMs: 1, defaultValue: 0 })).is<unknown>(true);
  typeOf(yield* context.df.waitForExternalEvent<string, null>("a", { timeoutMs: 1, defaultValue: null })).is<
    string | null
  >(true);
  if ((yield* Task.any([approval, timer])) !== timer) timer.cancel();

  // @ts-expect-error The input has the wrong type.
  yield* charge({ total: "5" });
  // @ts-expect-error The input is missing.
  yield* charge();
  // @ts-expect-error The input has the wrong type.
  yield* ship("order").withRetry(new df.RetryOptions(1, 2));

  // A plain yield checks nothing, as in durable-functions.
  const tasks: df.Task[] = [charge(context.df.getInput()), ship(), untyped(1)];
  const anything: number = yield Task.all(tasks);
  return anything;
});
