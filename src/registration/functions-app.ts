import { app } from "@azure/functions";

/**
 * Where Perdure registers functions for the host. A bundle has its own copy of `@azure/functions`, and `app.setup`
 * holds only for that one, so this follows the copy that came with the latest import of Perdure.
 */
export let functionsApp: typeof app = app;

export function useFunctionsApp(latest: typeof app): void {
  functionsApp = latest;
}
