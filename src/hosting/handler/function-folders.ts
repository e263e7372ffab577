import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { formatTimeSpan, SECOND } from "../../config/time-span";
import type { RetryPolicy } from "../core/core-api";
import { type Binding, hasType, type HostFunction } from "../core/function-table";

// The Functions host finds a custom handler's functions only as <app root>/<name>/function.json.

const DEFINITION_FILE = "function.json";
const IGNORE_FILE = ".gitignore";
/** Also marks the folder as one that Perdure may rewrite or remove. */
const IGNORE_TEXT = "# Written by perdure build, which also removes it.\n*\n";

export interface FolderChanges {
  readonly written: readonly string[];
  readonly removed: readonly string[];
}

/** Leaves a folder alone when it is already right, since the host restarts on any change. */
export function writeFunctionFolders(appRoot: string, functions: readonly HostFunction[]): FolderChanges {
  const entries = readdirSync(appRoot);
  const generated = generatedFolders(appRoot);
  for (const { name } of functions) {
    const clash = entries.find(
      (entry) => entry.toLowerCase() === name.toLowerCase() && !generated.includes(entry),
    );
    if (clash !== undefined && !isLeftover(join(appRoot, clash))) {
      throw new Error(
        `Function "${name}" needs a folder of its name, but ${join(appRoot, clash)} exists and perdure build ` +
          `did not write it. Rename one of them.`,
      );
    }
  }

  const removed = generated.filter((folder) => !functions.some(({ name }) => name === folder));
  for (const name of removed) removeFolder(join(appRoot, name));
  const written = functions.filter(
    (target) => !isCurrent(appRoot, target) || !generated.includes(target.name),
  );
  for (const target of written) {
    mkdirSync(join(appRoot, target.name), { recursive: true });
    writeFileSync(join(appRoot, target.name, IGNORE_FILE), IGNORE_TEXT);
    writeFileSync(join(appRoot, target.name, DEFINITION_FILE), definitionText(target));
  }
  return { written: written.map(({ name }) => name), removed };
}

export function generatedFolders(appRoot: string): string[] {
  return readdirSync(appRoot).filter((name) => isGenerated(join(appRoot, name)));
}

export function isCurrent(appRoot: string, target: HostFunction): boolean {
  return readIfPresent(join(appRoot, target.name, DEFINITION_FILE)) === definitionText(target);
}

/** The bindings that the host goes by, or undefined without a folder. */
export function writtenBindings(appRoot: string, functionName: string): readonly Binding[] | undefined {
  const text = readIfPresent(join(appRoot, functionName, DEFINITION_FILE));
  return text === undefined ? undefined : (JSON.parse(text) as { bindings: Binding[] }).bindings;
}

/** A binding as a custom handler must declare it. */
export function forCustomHandler(binding: Binding): Binding {
  const { properties: _forNodeWorker, dataType, ...rest } = binding;
  // On an output, `binary` would stop the host from decoding the base64 that bytes are sent as.
  if (binding.direction === "out") return rest;
  // A blob reaches a Node function as bytes, which the envelope marks only by `dataType`.
  return { ...rest, dataType: dataType ?? (hasType(binding, "blobTrigger") ? "binary" : undefined) };
}

function definitionText({ name, bindings, retry }: HostFunction): string {
  const sdkBinding = bindings.find((binding) => binding.sdkBinding === true);
  if (sdkBinding) {
    throw new Error(
      `Function "${name}" sets sdkBinding on its ${sdkBinding.type}, which needs the Node worker.`,
    );
  }
  const definition = { bindings: bindings.map(forCustomHandler), retry: retry && retryDefinition(retry) };
  return `${JSON.stringify(definition, undefined, 2)}\n`;
}

function retryDefinition(policy: RetryPolicy): object {
  const timeSpan = (duration?: { seconds: number }): string | undefined =>
    duration && formatTimeSpan(duration.seconds * SECOND);
  return {
    strategy: policy.retryStrategy,
    maxRetryCount: policy.maxRetryCount,
    delayInterval: timeSpan(policy.delayInterval),
    minimumInterval: timeSpan(policy.minimumInterval),
    maximumInterval: timeSpan(policy.maximumInterval),
  };
}

function isGenerated(folder: string): boolean {
  return readIfPresent(join(folder, IGNORE_FILE)) === IGNORE_TEXT;
}

/** An empty folder, as an interrupted build leaves, holds nothing to lose. */
function isLeftover(path: string): boolean {
  return existsSync(`${path}/.`) && readdirSync(path).length === 0;
}

/** Whatever else someone has put in the folder stays. */
function removeFolder(folder: string): void {
  for (const file of [DEFINITION_FILE, IGNORE_FILE]) rmSync(join(folder, file), { force: true });
  if (readdirSync(folder).length === 0) rmdirSync(folder);
}

function readIfPresent(file: string): string | undefined {
  return existsSync(file) ? readFileSync(file, "utf8").replaceAll("\r\n", "\n") : undefined;
}
