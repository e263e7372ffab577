// Runs after tsc. It turns what the library would read from disk, or Jest could not load, into plain CommonJS
// modules, so that any bundler and test runner takes the package as it is.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

const DASHBOARD = "src/management/dashboard";
const embeddedPackages = new Set();

async function bundle(file, options) {
  const { outputFiles, metafile } = await build({
    entryPoints: [file],
    bundle: true,
    platform: "node",
    target: "node20",
    legalComments: "none",
    metafile: true,
    write: false,
    ...options,
  });
  for (const input of Object.keys(metafile.inputs)) {
    const [folder] = /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input) ?? [];
    if (folder) embeddedPackages.add(folder);
  }
  return outputFiles[0].text;
}

/** Merely parsing the SDKs would cost each renewal thread 30 MB, and most threads never have to renew. */
function packedUntilRequired(filter) {
  async function pack({ path }) {
    const packed = gzipSync(await bundle(path, { minify: true, keepNames: true })).toString("base64");
    const contents = `
      const code = require("node:zlib").gunzipSync(Buffer.from("${packed}", "base64")).toString();
      const requireBuiltIn = require("node:module").createRequire(process.execPath);
      new Function("module", "exports", "require", code)(module, exports, requireBuiltIn);`;
    return { contents };
  }
  return { name: "packed", setup: (bundler) => bundler.onLoad({ filter }, pack) };
}

function licenceOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const texts = readdirSync(folder)
    .filter((file) => /^licen[cs]e/i.test(file))
    .map((file) => readFileSync(join(folder, file), "utf8").trim());
  return [`${name} ${version} (${license})`, ...texts].join("\n\n");
}

const forBrowsers = { platform: "browser", target: "es2024", format: "esm", minify: true };
const script = await bundle(join(DASHBOARD, "main.tsx"), forBrowsers);
const dashboard = [
  ...["index.html", "icon.svg"].map((name) => [name, readFileSync(join(DASHBOARD, name), "utf8")]),
  ["app.css", await bundle(join(DASHBOARD, "styles/app.css"), forBrowsers)],
  // A browser is given this file alone, so it has its own copy of the notice.
  ["app.js", `/*! Includes ${licenceOf("node_modules/preact")} */\n${script}`],
];
writeFileSync(
  "dist/src/management/routes/dashboard-files.js",
  `exports.dashboardFiles = new Map(${JSON.stringify(dashboard)});\n`,
);

const thread = await bundle("dist/src/worker/renewal/renewal-thread-main.js", {
  plugins: [packedUntilRequired(/renewal-requests\.js$/)],
});
writeFileSync(
  "dist/src/worker/renewal/renewal-thread-source.js",
  `exports.source = ${JSON.stringify(thread)};\n`,
);

writeFileSync("dist/src/system/concurrency.js", await bundle("src/system/concurrency.ts", { format: "cjs" }));

writeFileSync(
  "dist/src/EMBEDDED-LICENCES.txt",
  `${[...embeddedPackages]
    .map(licenceOf)
    .toSorted((a, b) => a.localeCompare(b))
    .join("\n\n----\n\n")}\n`,
);
