import { createTestHub } from "durable-functions/testing";
import * as df from "durable-functions";

const double = df.app.activity("double", { handler: (number: number) => number * 2 });
const calculate = df.app.orchestration("calculate", function* (context: df.OrchestrationContext<number>) {
  return yield* double(context.df.getInput());
});

test("getClient can be stubbed", () => {
  const client = {} as df.DurableClient;
  jest.spyOn(df, "getClient").mockReturnValue(client);
  expect(df.getClient(new df.DummyOrchestrationContext())).toBe(client);
});

test("the test hub gives a typed result", async () => {
  const result: number = await createTestHub().run(calculate, 21);
  expect(result).toBe(42);
});
