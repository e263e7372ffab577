import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, request as httpRequest } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json, text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { buildProject, DOTNET_ENV } from "../../peer/harness.mjs";
import { launch, REPOSITORY } from "../../support/app-process.mjs";

const FOLDER = fileURLToPath(new URL(".", import.meta.url));
/** For the listener to delete the messages of its last invocations. */
const SETTLE_MS = 1000;

export const buildListener = () => buildProject(FOLDER);

/** Runs a command of Program.cs. */
export function runListener(args, env) {
  const child = spawn("dotnet", [join(FOLDER, "bin/Release/net10.0/Listener.dll"), ...args], {
    stdio: ["pipe", "pipe", "inherit"],
    env: { ...DOTNET_ENV, ...env },
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return {
    send: (line) => child.stdin.write(`${line}\n`),
    async read() {
      const { done, value } = await lines.next();
      return done ? undefined : JSON.parse(value);
    },
    kill: () => child.kill("SIGKILL"),
  };
}

/** An instance for a `FlexPlatform`: the real queue listener, feeding the app under the stand-in Node worker. */
export class RealHost {
  isDraining = false;
  running = 0;
  #options;
  #isEnded = false;
  #worker;
  #origin;
  #listener;
  #relay = createServer((request, response) => void this.#pass(request, response));

  /** `startsWithoutWorker()` tells whether this one is in the middle of a restart. */
  constructor(options) {
    this.#options = options;
  }

  async start() {
    const { app, triggers, wakeQueue, poisonQueue, listenerEnv, startsWithoutWorker } = this.#options;
    if (!startsWithoutWorker?.()) await this.startWorker();
    if (this.#isEnded) return;
    await once(this.#relay.listen(0, "127.0.0.1").unref(), "listening");
    this.#listener = runListener(["listen", ...Object.keys(triggers)], {
      ...app.env,
      ...listenerEnv,
      WAKE_QUEUE: wakeQueue.name,
      POISON_QUEUE: poisonQueue.name,
      WORKER_URL: `http://127.0.0.1:${this.#relay.address().port}/`,
    });
  }

  async startWorker() {
    const { root, env } = this.#options.app;
    this.#worker = launch(process.execPath, [join(REPOSITORY, "test/support/node-worker.mjs")], {
      cwd: root,
      env,
    });
    // Scale-in can end a worker that is still starting.
    [, this.#origin] = await this.#worker.waitForOutput(/Worker at (\S+)/, 60_000).catch((error) => {
      if (!this.#isEnded) throw error;
      return [];
    });
  }

  drain() {
    this.isDraining = true;
    this.#listener?.send("drain");
    void this.#endWhenIdle();
  }

  kill() {
    if (this.#isEnded) return;
    this.#isEnded = true;
    this.#listener?.kill();
    void this.#worker?.stop("SIGKILL");
    this.#relay.close();
    this.#options.onEnd();
  }

  async #endWhenIdle() {
    for (let wasIdle = false; !this.#isEnded; await delay(SETTLE_MS)) {
      if (wasIdle && this.running === 0) this.kill();
      wasIdle = this.running === 0;
    }
  }

  async #pass(request, response) {
    this.running++;
    const succeeded = await this.#invoke(request).catch(() => false);
    this.running--;
    if (!succeeded) this.#options.counts.failures++;
    response.writeHead(succeeded ? 200 : 500).end();
  }

  /** Not `fetch`, which gives up on a long invocation. */
  async #invoke(request) {
    const string = await text(request);
    if (!this.#origin) return false;
    const outgoing = httpRequest(`${this.#origin}/invoke${request.url}`, { method: "POST", agent: false });
    const [reply] = await once(outgoing.end(JSON.stringify({ string })), "response");
    return !(await json(reply)).error;
  }
}
