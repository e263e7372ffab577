import { app, type OrchestrationContext } from "perdure";

// A chain: each step starts once the one before it is stored, so a crash repeats no finished step.
//   curl -X POST http://127.0.0.1:7071/api/run/greetCities

const greet = app.activity("greet", { handler: (city: string) => `Hello, ${city}!` });

export const greetCities = app.orchestration(
  "greetCities",
  async ({ df }: OrchestrationContext<string[] | undefined>) => {
    const cities = df.getInput() ?? ["Tokyo", "Seattle", "Cairo"];
    const greetings: string[] = [];
    for (const city of cities) greetings.push(await greet(city));
    return greetings;
  },
);
