import { createReadStream } from "node:fs";
import { type Command, Option } from "commander";
import { RequestError } from "../../api/request-error";
import { MAX_VALUE_BYTES } from "../../api/values";
import type { Payload } from "../../model/history";
import { errorText } from "../../system/logger";
import { readChunks } from "../../system/read-body";

/** For quotes, a byte order mark and a last line break. */
const SLACK_BYTES = 16;

export interface InputOptions {
  readonly input?: string;
  readonly inputFile?: string;
}

export function withInputOptions(command: Command): Command {
  const fromFile = new Option("--input-file <path>", "read the JSON from a file, or with - from stdin");
  return command
    .option("--input <json>", "the value to pass, as JSON")
    .addOption(fromFile.conflicts("input"));
}

export async function readInput({ input, inputFile }: InputOptions): Promise<Payload> {
  const json = inputFile === undefined ? input : await readText(inputFile);
  try {
    return json === undefined ? undefined : JSON.stringify(JSON.parse(json));
  } catch (error) {
    const advice = `Text needs its double quotes, as in --input '"Ada"'.`;
    throw new RequestError("invalid", `The input is not JSON: ${errorText(error)}. ${advice}`);
  }
}

async function readText(path: string): Promise<string> {
  const stream = path === "-" ? process.stdin : createReadStream(path);
  try {
    const bytes = await readChunks(stream, MAX_VALUE_BYTES + SLACK_BYTES);
    if (bytes) return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (error) {
    throw new RequestError("invalid", `Cannot read ${path} as UTF-8 text: ${errorText(error)}`);
  }
  throw new RequestError("tooLarge", "The input is larger than the limit of 64 MiB.");
}
