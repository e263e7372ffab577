// Runs an app as a process of its own, the way a user or the Functions host would.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";

export const REPOSITORY = fileURLToPath(new URL("../..", import.meta.url));
export const CLI = join(REPOSITORY, "dist/src/cli/main.js");

const children = new Set();
const folders = [];
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
});

/** Removed when the process ends. */
export function temporaryFolder() {
  folders.push(mkdtempSync(join(tmpdir(), "perdure-")));
  return folders.at(-1);
}

export function uniqueHubName() {
  return `Hub${randomUUID().slice(0, 8)}`;
}

/**
 * Makes the folder of an app with a hub of its own. `files` are function files inside this repository, where
 * `perdure` resolves, given as URLs or as paths from its root. `hostJson` and `durableTask` add to host.json.
 */
export function createApp(files, { hostJson = {}, durableTask = {} } = {}) {
  const root = temporaryFolder();
  const urls = files.map((file) => (file instanceof URL ? file : pathToFileURL(join(REPOSITORY, file))));
  const extensions = { ...hostJson.extensions, durableTask: { hubName: uniqueHubName(), ...durableTask } };
  writeFileSync(join(root, "index.mjs"), urls.map((url) => `import ${JSON.stringify(url)};\n`).join(""));
  writeFileSync(join(root, "package.json"), JSON.stringify({ main: "index.mjs" }));
  writeFileSync(join(root, "host.json"), JSON.stringify({ version: "2.0", ...hostJson, extensions }));
  return root;
}

/** Starts a process that sees only `env`, so that no setting of this machine leaks in. */
export function launch(command, args, { cwd, env = {} }) {
  const { PATH, SystemRoot } = process.env;
  const child = spawn(command, args, {
    cwd,
    env: { PATH, SystemRoot, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  children.add(child);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => (output += text));
  }
  const ended = once(child, "close").then(([code, signal]) => {
    children.delete(child);
    return { code, signal, output };
  });
  return {
    pid: child.pid,
    /** Resolves with `{ code, signal, output }`. */
    ended,
    isRunning: () => children.has(child),
    /** Both streams, so far. */
    output: () => output,
    /** Gives the first match of `pattern` in the output. */
    waitForOutput: (pattern, timeoutMs) =>
      eventually(() => {
        const match = pattern.exec(output);
        if (!match && !children.has(child))
          throw new Error(`The process ended without ${pattern}:\n${output}`);
        return match;
      }, timeoutMs).catch((error) => {
        throw children.has(child) ? new Error(`No ${pattern} in:\n${output}`) : error;
      }),
    stop(signal = "SIGTERM") {
      child.kill(signal);
      return ended;
    },
  };
}

/** Runs `perdure <args>` to its end. Gives `{ code, output }`. */
export function runPerdure(root, args, env) {
  return launch(process.execPath, [CLI, ...args], { cwd: root, env }).ended;
}

/** Runs `perdure start` on a free port. Gives the process, with its `origin`, once it is ready. */
export async function startApp(root, { connectionString, env, args = [], cli = CLI }) {
  const app = launch(process.execPath, [cli, "start", "--port", "0", ...args], {
    cwd: root,
    env: { AzureWebJobsStorage: connectionString, ...env },
  });
  const [, origin] = await app.waitForOutput(/Perdure is ready at (\S+),/, 60_000);
  return { ...app, origin };
}

/** Runs the app in the stand-in Node worker. Gives the process, with the `origin` of the host before it. */
export async function startNodeWorker(root, { env }) {
  const worker = launch(process.execPath, [join(REPOSITORY, "test/support/node-worker.mjs")], {
    cwd: root,
    env,
  });
  const [, origin] = await worker.waitForOutput(/Worker at (\S+)/, 60_000);
  return { ...worker, origin };
}

/** Gives the first truthy result of `check`. */
export async function eventually(check, timeoutMs = 30_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await delay(20)) {
    const result = await check();
    if (result) return result;
  }
  throw new Error(`Still not so after ${timeoutMs} ms: ${check}`);
}

/** Polls a status link until the instance has finished, and gives the status. */
export function finalStatus(statusUrl, timeoutMs) {
  return eventually(async () => {
    const response = await fetch(statusUrl);
    const text = await response.text();
    if (![200, 202].includes(response.status))
      throw new Error(`The status link gave ${response.status}: ${text}`);
    return response.status === 200 && JSON.parse(text);
  }, timeoutMs);
}
