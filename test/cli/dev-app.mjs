// Apps for `perdure dev`, and a way to run it.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CLI, eventually, launch, REPOSITORY, uniqueHubName } from "../support/app-process.mjs";

/** Writes `files`, each as text or as JSON. */
export function write(root, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), typeof content === "string" ? content : JSON.stringify(content));
  }
}

export function link(root, ...names) {
  for (const name of names) {
    const target = join(root, "node_modules", name);
    mkdirSync(dirname(target), { recursive: true });
    symlinkSync(name === "perdure" ? REPOSITORY : join(REPOSITORY, "node_modules", name), target, "junction");
  }
}

export function hostJson(durableTask = {}) {
  return { version: "2.0", extensions: { durableTask: { hubName: uniqueHubName(), ...durableTask } } };
}

/** Runs `perdure dev` on a free port. Gives the process once the app is ready. */
export async function startDev(root, { connectionString, env, cli = CLI }) {
  const dev = launch(process.execPath, [cli, "dev", "--port", "0"], {
    cwd: root,
    env: { AzureWebJobsStorage: connectionString, ...env },
  });
  const [, origin] = await dev.waitForOutput(/Perdure is ready at (\S+),/, 60_000);
  /** The body, another status than 200, or undefined. A fetch that is cut off as it connects can hang. */
  const get = (path) =>
    fetch(origin + path, { headers: { connection: "close" }, signal: AbortSignal.timeout(10_000) })
      .then((response) => (response.status === 200 ? response.text() : response.status))
      .catch(() => undefined);
  const serves = (path, expected) =>
    eventually(async () => (await get(path)) === expected).catch(async () => {
      throw new Error(`${path} gives ${JSON.stringify(await get(path))}, not ${expected}:\n${dev.output()}`);
    });
  return { ...dev, origin, get, serves };
}
