import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { globSync } from "tinyglobby";
import { HOW_TO_MOVE } from "../../registration/v3-model";

const MOST_NAMED = 5;
// These are searched for as text, since the host accepts more than JSON.
export const DURABLE_BINDING =
  /\btype["']?\s*:\s*["']((?:orchestration|activity|entity)Trigger|(?:durable|orchestration)Client)["']/i;
const SCRIPT_FILE = /\bscriptFile["']?\s*:/i;

export function definitionFiles(appRoot: string): string[] {
  return globSync("*/function.json", { cwd: appRoot }).toSorted();
}

/**
 * The functions that are declared in the v3 programming model. Those that `perdure build` wrote are told by what
 * they lack, a script or a durable binding, because its mark does not survive a deployment.
 */
export function v3Folders(appRoot: string): string[] {
  return definitionFiles(appRoot)
    .filter((file) => {
      const text = readFileSync(join(appRoot, file), "utf8");
      return DURABLE_BINDING.test(text) || SCRIPT_FILE.test(text) || hasScript(join(appRoot, dirname(file)));
    })
    .map((file) => dirname(file))
    .toSorted();
}

export function describeV3Folders(folders: readonly string[]): string {
  const named = folders.slice(0, MOST_NAMED).map((folder) => `${folder}/function.json`);
  const more = folders.length > MOST_NAMED ? ` and ${folders.length - MOST_NAMED} more` : "";
  return (
    "This app has functions in the v3 programming model of Azure Functions (durable-functions 2.x): " +
    `${named.join(", ")}${more}.\n${HOW_TO_MOVE}`
  );
}

function hasScript(folder: string): boolean {
  return globSync("{index,run}.{js,cjs,mjs,ts}", { cwd: folder }).length > 0;
}
