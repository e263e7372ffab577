import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { resolveConnection } from "../../config/connections";
import type { AppConfig } from "../app-config";

const DATA_FOLDER = ".azurite";
/** Blobs, queues and tables, where `UseDevelopmentStorage=true` looks for them. */
const PORTS = [10000, 10001, 10002];
const START_TIMEOUT_MS = 60_000;
const STOP_TIMEOUT_MS = 5000;
/** The storage SDKs are often newer than Azurite. */
const OPTIONS = ["--silent", "--disableTelemetry", "--skipApiVersionCheck"];

/** Starts Azurite if the app uses development storage and none is running. Gives a function that stops it. */
export async function ensureAzurite({
  root,
  settings,
  env,
  logger,
}: Pick<AppConfig, "root" | "settings" | "env" | "logger">): Promise<() => Promise<void>> {
  const connection = resolveConnection(settings.connectionName, env);
  const wanted =
    "connectionString" in connection && /^UseDevelopmentStorage=true;?$/i.test(connection.connectionString);
  const listening = wanted ? await Promise.all(PORTS.map(isListening)) : [];
  if (listening.every(Boolean)) return () => Promise.resolve();
  if (listening.some(Boolean)) {
    const taken = PORTS.filter((_, index) => listening[index]).join(" and ");
    throw new Error(`Azurite needs ports ${PORTS.join(", ")}, but something else is listening on ${taken}.`);
  }

  const entry = findAzurite(root);
  const location = join(root, DATA_FOLDER);
  mkdirSync(location, { recursive: true });
  writeFileSync(join(location, ".gitignore"), "*\n");
  logger.info("Starting Azurite", { data: location });
  // Detached, so that Ctrl+C does not take storage away while the worker is still handing its work back.
  const child = fork(join(__dirname, "azurite-process.js"), [entry, "--location", location, ...OPTIONS], {
    detached: true,
    execArgv: [],
    stdio: ["ignore", "ignore", "pipe", "ipc"],
  });
  let complaint = "";
  child.stderr?.on("data", (chunk: Buffer) => (complaint = (complaint + chunk.toString()).slice(-2000)));
  const exited = once(child, "exit");
  const stop = async (): Promise<void> => {
    if (child.connected) child.disconnect();
    const impatience = setTimeout(() => child.kill("SIGKILL"), STOP_TIMEOUT_MS);
    await exited;
    clearTimeout(impatience);
  };

  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await Promise.all(PORTS.map(isListening))).every(Boolean)) {
    if (!child.connected || Date.now() > deadline) {
      await stop();
      throw new Error(`Azurite did not start. ${complaint.trim()}`);
    }
    await delay(50);
  }
  return stop;
}

function findAzurite(root: string): string {
  try {
    return require.resolve("azurite/dist/src/azurite.js", { paths: [root] });
  } catch {
    throw new Error(
      "The app uses development storage, but Azurite is neither running nor installed. " +
        'Run "npm install --save-dev azurite", or start Azurite yourself.',
    );
  }
}

async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, "127.0.0.1");
  try {
    await once(socket, "connect");
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}
