// Preloaded into Azurite, which spends much of its start on loading SQL storage and telemetry. No test turns either on.
const { createRequire } = require("node:module");

const { resolve } = createRequire(require.resolve("azurite/dist/src/azurite.js"));
for (const name of ["./blob/SqlBlobServer", "applicationinsights"]) {
  require.cache[resolve(name)] = { exports: {}, loaded: true };
}
