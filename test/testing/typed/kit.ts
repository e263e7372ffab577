import { app, DummyEntityContext, type OrchestrationContext } from "perdure";
import { createTestHub } from "perdure/testing";

const measure = app.activity("measure", { handler: async (text: string) => text.length });
const total = app.orchestration("total", function* ({ df }: OrchestrationContext<string>) {
  return yield* measure(df.getInput());
});

export async function typesFlow(): Promise<number> {
  const hub = createTestHub().replace(measure, (text, { attempt }) => text.length + attempt);
  hub.replace("byName", (anything) => anything);
  // @ts-expect-error -- the activity gives a number
  hub.replace(measure, () => "many");
  // @ts-expect-error -- the activity takes a string
  hub.replace(measure, (count: number) => count);
  // @ts-expect-error -- the orchestration takes a string
  await hub.run(total, 1);
  // @ts-expect-error -- the input is required
  await hub.run(total);
  const inputs: string[] = hub.calls(measure).map(({ input }) => input);
  return hub.run(total, inputs.join(), { instanceId: "a" });
}

export async function orchestrationsAreTyped(): Promise<number | undefined> {
  const hub = createTestHub({ appRoot: false }).replace(
    total,
    async (text, { attempt }) => text.length + attempt,
  );
  // @ts-expect-error -- the orchestration gives a number
  hub.replace(total, () => "many");
  // @ts-expect-error -- the orchestration takes a string
  hub.replace(total, (count: number) => count);
  // @ts-expect-error -- its inputs are strings
  const inputs: number[] = hub.calls(total).map(({ input }) => input);
  const response: Response = await hub.fetch("/api/total", { method: "POST", body: { inputs } });
  return response.ok ? hub.calls(total)[0]?.result : undefined;
}

export function entitiesHaveAClock({ df }: DummyEntityContext<number>): Date {
  df.currentUtcDateTime = new Date(0);
  return df.currentUtcDateTime;
}
