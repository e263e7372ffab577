import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";

export const SERVICES = ["blob", "queue", "table"];
/** After Node's usual 5 s, a stalled server drops a socket with a request waiting in it, and a test counts the repeat. */
export const KEEP_ALIVE_SECONDS = 300;

const ACCOUNT_NAME = "devstoreaccount1";
/** The emulator's published key. It opens nothing else. */
const ACCOUNT_KEY =
  "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";

const require = createRequire(import.meta.url);
const azuriteMain = require.resolve("azurite/dist/src/azurite.js");
const QUICK_START = require.resolve("./azurite-start.cjs");
const TUNING = require.resolve("./azurite-tuning.cjs");
/** The channel closes however the parent ends, even by SIGKILL. */
const EXIT_WITH_PARENT = "data:text/javascript,process.on('disconnect', () => process.exit())";

/** The emulator's account, given the origin (such as `http://127.0.0.1:10000`) of each service. */
export function emulatorAccount(origins) {
  const endpoints = Object.fromEntries(SERVICES.map((name) => [name, `${origins[name]}/${ACCOUNT_NAME}`]));
  const connectionString = [
    `DefaultEndpointsProtocol=${new URL(endpoints.blob).protocol.slice(0, -1)}`,
    `AccountName=${ACCOUNT_NAME}`,
    `AccountKey=${ACCOUNT_KEY}`,
    `BlobEndpoint=${endpoints.blob}`,
    `QueueEndpoint=${endpoints.queue}`,
    `TableEndpoint=${endpoints.table}`,
  ].join(";");
  return {
    endpoints,
    connectionString,
    connection: { settingName: "AzureWebJobsStorage", connectionString },
  };
}

/**
 * Starts an empty Azurite on free loopback ports, with `args` added to its command line. `tuned` is for heavy loads.
 * Gives `{ connectionString, connection, endpoints, pid, stop }`.
 */
export async function startAzurite({ args = [], checkApiVersion = false, tuned = false } = {}) {
  const child = spawn(
    process.execPath,
    [
      `--import=${EXIT_WITH_PARENT}`,
      `--require=${QUICK_START}`,
      ...(tuned ? [`--require=${TUNING}`] : []),
      azuriteMain,
      ...SERVICES.flatMap((name) => [`--${name}Host`, "127.0.0.1", `--${name}Port`, "0"]),
      ...SERVICES.flatMap((name) => [`--${name}KeepAliveTimeout`, String(KEEP_ALIVE_SECONDS)]),
      "--inMemoryPersistence",
      "--disableTelemetry",
      ...(checkApiVersion ? [] : ["--skipApiVersionCheck"]),
      "--silent",
      ...args,
    ],
    { cwd: tmpdir(), stdio: ["ignore", "pipe", "pipe", "ipc"] },
  );
  const closed = once(child, "close");
  const origins = await listeningOrigins(child, closed);

  // A test that forgets to stop Azurite still ends, and takes it along.
  for (const handle of [child, child.channel, child.stdout, child.stderr]) handle.unref();

  async function stop() {
    child.ref();
    const exited = child.exitCode === null && child.signalCode === null ? once(child, "exit") : undefined;
    child.kill("SIGKILL");
    await exited;
  }
  return { ...emulatorAccount(origins), pid: child.pid, stop };
}

function listeningOrigins(child, closed) {
  return new Promise((resolve, reject) => {
    const origins = {};
    let errors = "";
    child.stderr.on("data", (chunk) => (errors = (errors + chunk).slice(-4000)));
    createInterface({ input: child.stdout }).on("line", (line) => {
      const [, service, origin] = /Azurite (\w+) service is successfully listening at (\S+)/.exec(line) ?? [];
      if (service) origins[service.toLowerCase()] = origin;
      if (SERVICES.every((name) => name in origins)) resolve(origins);
    });
    closed.then(() => reject(new Error(`Azurite ended before it was ready.\n${errors}`)), reject);
  });
}
