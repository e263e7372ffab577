import { app, type DurableClient, type OrchestrationContext } from "perdure";
import { z } from "zod";

const cron = "0 0 2 * * *";
const plain = app.orchestration("plain", async ({ df }) => df.schedule?.time.toISOString());
const typed = app.orchestration("typed", async ({ df }: OrchestrationContext<{ days: number }>) =>
  df.getInput(),
);
const checked = app.orchestration("checked", {
  input: z.string().transform(Number),
  handler: async ({ df }) => df.getInput(),
});

app.schedule("a", { orchestration: plain, cron });
app.schedule("b", { orchestration: "byName", cron, input: ["anything"] });
app.schedule("c", { orchestration: typed, cron, input: { days: 7 }, overlap: "allow", catchUp: "all" });
app.schedule("d", { orchestration: checked, cron, input: "7" });
// @ts-expect-error -- the input is required
app.schedule("e", { orchestration: typed, cron });
// @ts-expect-error -- days are a number
app.schedule("f", { orchestration: typed, cron, input: { days: "7" } });
// @ts-expect-error -- the schema takes a string
app.schedule("g", { orchestration: checked, cron, input: 7 });

export async function nextTimes({ schedules }: DurableClient): Promise<(Date | null)[]> {
  return (await schedules.list()).map(({ nextTime }) => nextTime);
}
