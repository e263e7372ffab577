import { isIPv4 } from "node:net";
import { hostname } from "node:os";

/** Sees the other processes of the machine that the engine runs on. */
export interface Machine {
  readonly ownProcess: string;
  /** False for a process of another machine. */
  hasEnded(otherProcess: string): boolean;
}

export function ownProcessName(): string {
  return `${hostname()}:${process.pid}`;
}

/** Only for local development: in the cloud, containers can share a host name and not see each other. */
export function localMachine(): Machine {
  const prefix = `${hostname()}:`;
  return {
    ownProcess: ownProcessName(),
    hasEnded: (other) => other.startsWith(prefix) && !isRunning(Number(other.slice(prefix.length))),
  };
}

/** `host` is as in a URL, with or without a port. */
export function isLoopback(host: string): boolean {
  const name = host.toLowerCase().replace(/:\d+$/, "");
  return name === "localhost" || name === "[::1]" || (isIPv4(name) && name.startsWith("127."));
}

export function isRunning(pid: number): boolean {
  try {
    // Signal 0 only asks.
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}
