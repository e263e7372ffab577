// Ports that a test must name before anything listens on them. One that `listen(0)` gave and took back will not do:
// test files run side by side, and the system may give it to another before the process that it is meant for has started.
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { eventually } from "./app-process.mjs";

/** Linux, macOS and Windows all hand out ports from 32,768 up. */
const FIRST_PAIR = 20_000;
const PAIRS = 5000;
const AZURITE_PORTS = [10000, 10001, 10002];
const AZURITE_LOCK = FIRST_PAIR - 1;

/** A listening port is a lock between processes, and ends with its holder. Gives its release, or undefined. */
async function tryLock(port) {
  const server = createServer().listen(port, "127.0.0.1").unref();
  const release = () => new Promise((resolve) => server.close(resolve));
  return once(server, "listening").then(
    () => release,
    () => undefined,
  );
}

async function isFree(port) {
  const release = await tryLock(port);
  await release?.();
  return release !== undefined;
}

/** Gives `{ port, release }`. The port below it is its lock. */
export function reservePort() {
  return eventually(async () => {
    const lock = FIRST_PAIR + 2 * randomInt(PAIRS);
    const release = await tryLock(lock);
    if (release && (await isFree(lock + 1))) return { port: lock + 1, release };
    await release?.();
    return undefined;
  });
}

export async function azuritePortsAreFree() {
  return (await Promise.all(AZURITE_PORTS.map(isFree))).every(Boolean);
}

/** Waits until no other test uses development storage. Gives false if something that is no test has its ports. */
export async function reserveAzuritePorts(t) {
  t.after(await eventually(() => tryLock(AZURITE_LOCK), 120_000));
  return azuritePortsAreFree();
}
