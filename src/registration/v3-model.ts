// What an app of the v3 programming model calls under the Node worker, where none of Perdure's commands sees it first.

export const HOW_TO_MOVE =
  "Perdure runs the v4 model, which has no function.json: register each function in code, under its folder's " +
  "name, with df.app.orchestration, df.app.activity, df.app.entity, app.http and the like, and name those files " +
  'in "main" of package.json. The steps are under "From the v3 programming model" in Perdure\'s docs/migrating.md.';

/** The compiler prints this in its error. */
type Refused = "This is the v3 programming model. Register the function with df.app: see docs/migrating.md.";

/** @deprecated Belongs to the v3 programming model, and throws. Use `app.orchestration(name, handler)`. */
export function orchestrator(_handler: Refused): never {
  throw refusalOf("df.orchestrator()");
}

/** @deprecated Belongs to the v3 programming model, and throws. Use `app.entity(name, handler)`. */
export function entity(_handler: Refused): never {
  throw refusalOf("df.entity()");
}

/** A v3 function's context holds its bindings, where a v4 one has its options. */
export function refuseV3Context(context: object): void {
  if ("bindings" in context && !("options" in context))
    throw refusalOf("The context given to df.getClient()");
}

/** Such an app has an early `@azure/functions` for its types. Call this before anything imports that. */
export function refuseV3Library(): void {
  const version = functionsLibraryVersion();
  if (version !== undefined && Number.parseInt(version) < 4)
    throw refusalOf(`Install @azure/functions 4.14 or later. The installed ${version}`);
}

function functionsLibraryVersion(): string | undefined {
  try {
    return (require("@azure/functions/package.json") as { version: string }).version;
  } catch {
    // Importing the library says what is wrong, if anything is.
    return undefined;
  }
}

function refusalOf(subject: string): Error {
  return new Error(
    `${subject} belongs to the v3 programming model of Azure Functions (durable-functions 2.x). ${HOW_TO_MOVE}`,
  );
}
