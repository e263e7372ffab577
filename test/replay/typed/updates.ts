// Compiled, never run.
import { app, defineUpdate, type DurableClient } from "perdure";
import { z } from "zod";
import { typeOf } from "./type-of";

declare const client: DurableClient;

const Day = z.iso.date().transform((text) => new Date(text));
const setBudget = defineUpdate<number, { left: number }>("setBudget");
const moveTo = defineUpdate<typeof Day, string>("moveTo", Day);
const pause = defineUpdate("pause");

app.orchestration("awaits", async ({ df }) => {
  df.onUpdate(setBudget, { validate: (to) => to > 0, handler: (to) => ({ left: to }) });
  df.onUpdate(moveTo, { handler: (day) => day.toISOString() });
  df.onUpdate("rename", { handler: (name: string) => name.length });
  // @ts-expect-error -- another result than the definition's
  df.onUpdate(setBudget, { handler: (to) => to });
  // @ts-expect-error -- it must not wait
  df.onUpdate(setBudget, { handler: async (to) => ({ left: to }) });
  typeOf(await df.until(() => true, { timeoutMs: 1 })).is<boolean>(true);
  typeOf(await df.createCallback<{ paid: boolean }>().task).is<{ paid: boolean }>(true);
  typeOf(await df.createCallback<string, null>({ timeoutMs: 1, defaultValue: null }).task).is<string | null>(
    true,
  );
});

app.orchestration("yields", function* ({ df }) {
  typeOf(yield* df.createCallback<number>({ timeoutMs: 1 }).task).is<number>(true);
});

export async function call(): Promise<void> {
  typeOf(await client.update("id", setBudget, 9, { updateId: "a" })).is<{ left: number }>(true);
  typeOf(await client.update("id", moveTo, "2030-01-31")).is<string>(true);
  typeOf(await client.update<number>("id", "rename", "x")).is<number>(true);
  await client.update("id", pause);
  // @ts-expect-error -- the schema's input, not its output
  await client.update("id", moveTo, new Date());
  // @ts-expect-error -- it needs an input
  await client.update("id", setBudget);
}
