// Perdure as npm would publish it, and apps that install it.
import { execFileSync } from "node:child_process";
import { cpSync, readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { after } from "node:test";
import { REPOSITORY, temporaryFolder } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";

export const azurite = await startAzurite();
after(() => azurite.stop());

export function run(cwd, command, ...args) {
  return execFileSync(command, args, { cwd, encoding: "utf8", stdio: ["ignore", "pipe", "inherit"] });
}

const packedIn = realpathSync(temporaryFolder());
run(REPOSITORY, "npm", "pack", "--loglevel=warn", "--pack-destination", packedIn);
export const tarball = join(packedIn, readdirSync(packedIn)[0]);

/** A copy of the app in `folder`, with Perdure from `source` installed as `durable-functions`. */
export function installedApp(folder, { source = `file:${tarball}`, packages = [] } = {}) {
  const root = realpathSync(temporaryFolder());
  cpSync(new URL(folder, import.meta.url), root, { recursive: true });
  const options = ["--no-audit", "--no-fund", "--prefer-offline", "--loglevel=error"];
  run(root, "npm", "install", ...options, `durable-functions@${source}`, ...packages);
  return root;
}
