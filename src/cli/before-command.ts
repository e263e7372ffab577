import { existsSync } from "node:fs";
import { firstCopy } from "../entry/first-copy";
import { refuseV3Library } from "../registration/v3-model";
import { remark } from "./terminal";

/** These run what will be deployed, even if it is behind its sources. */
const OF_COMPILED_CODE = ["start", "build"];
/** These only look at the code, so they also serve someone who has run nothing but `perdure dev`. */
const OF_CURRENT_CODE = ["doctor", "replay", "takeover"];

export async function beforeCommand(name: string): Promise<void> {
  // An app that is bundled then registers its functions with this copy.
  firstCopy();
  const mayBeBehind = [...OF_COMPILED_CODE, ...OF_CURRENT_CODE].includes(name);
  if (mayBeBehind || name === "dev" || name === "handler") refuseV3Library();
  if (!mayBeBehind || !existsSync("tsconfig.json")) return;

  const { checkCompiledCode } = await import("./dev/compiled-code.js");
  const warning = await checkCompiledCode(process.cwd(), { mayUseSources: OF_CURRENT_CODE.includes(name) });
  if (warning) remark(`perdure: ${warning}`);
}
