import { app, type OrchestrationContext } from "perdure";

/** An activity does the real work: it may call services, read the clock and fail. */
export const greet = app.activity("greet", { handler: (city: string) => `Hello, ${city}!` });

/** An orchestration decides what comes next. Each result is stored, so a restart repeats no finished step. */
export const greetCities = app.orchestration(
  "greetCities",
  async ({ df }: OrchestrationContext<string[] | undefined>) => {
    const greetings: string[] = [];
    for (const city of df.getInput() ?? ["Tokyo", "Seattle", "Cairo"]) greetings.push(await greet(city));
    return greetings;
  },
);
