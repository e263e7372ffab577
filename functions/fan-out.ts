import { app, type OrchestrationContext } from "perdure";

// Fan out and in: the activities run side by side, on as many workers as there are.
//   curl http://127.0.0.1:7071/api/run/countWords -d '["to be or not to be", "that is the question"]'

const countWordsIn = app.activity("countWordsIn", {
  handler: (text: string) => text.split(/\s+/).filter(Boolean).length,
});

export const countWords = app.orchestration(
  "countWords",
  async ({ df }: OrchestrationContext<string[] | undefined>) => {
    const texts = df.getInput() ?? [];
    const counts = await Promise.all(texts.map((text) => countWordsIn(text)));
    return counts.reduce((total, count) => total + count, 0);
  },
);
