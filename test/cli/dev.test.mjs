import assert from "node:assert/strict";
import { once } from "node:events";
import { cpSync, renameSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { setTimeout as delay } from "node:timers/promises";
import { eventually, finalStatus, runPerdure, temporaryFolder } from "../support/app-process.mjs";
import { startAzurite } from "../support/azurite.mjs";
import { azuritePortsAreFree, reserveAzuritePorts } from "../support/ports.mjs";
import { hostJson, link, startDev, write } from "./dev-app.mjs";

const azurite = await startAzurite();
after(() => azurite.stop());

const KEY = "a-key-for-this-test";
const TSCONFIG = { compilerOptions: { module: "node20", outDir: "dist", rootDir: "src" } };

/** In a folder of its own, so that there is an outside to import from. */
function newApp(files, { main = "dist/functions/*.js", type, durableTask } = {}) {
  const root = join(temporaryFolder(), "app");
  write(root, { "package.json": { main, type }, "host.json": hostJson(durableTask), ...files });
  link(root, "perdure", "@azure/functions", ...(files["tsconfig.json"] ? ["tsx"] : []));
  return root;
}

const answering = (name, expression, imports = "") => `import { app } from "@azure/functions"; ${imports}
  app.http("${name}", { handler: async () => ({ body: String(${expression}) }) });`;

async function started(t, root) {
  const dev = await startDev(root, azurite);
  t.after(() => dev.stop());
  return dev;
}

/** Waits for the next `pattern` that `action` causes. */
async function causes(dev, pattern, action) {
  const before = dev.output().length;
  action();
  await eventually(() => pattern.test(dev.output().slice(before))).catch(() => {
    throw new Error(`No ${pattern} in:\n${dev.output().slice(before)}`);
  });
}

/** Every process of the command shares its output, which therefore closes only when none is left. */
async function stopAll(dev, signal) {
  const ending = await Promise.race([dev.stop(signal), delay(30_000, undefined, { ref: false })]);
  assert.ok(ending, "A process is left.");
  return ending;
}

describe("perdure dev", { concurrency: true }, () => {
  test("follows the files of a CommonJS app in TypeScript", async (t) => {
    const root = newApp({
      "tsconfig.json": TSCONFIG,
      "src/word.ts": 'export enum Word { Now = "one" }',
      "src/functions/word.ts": answering("word", "Word.Now", 'import { Word } from "../word";'),
      // One function file imports another, which must not register twice.
      "src/functions/all.ts": answering("setting", "process.env.COLOUR", 'import "./word";'),
      "dist/functions/stale.js": "throw new Error('The compiled code was loaded');",
    });
    const dev = await started(t, root);
    assert.equal(await dev.get("/api/word"), "one");

    write(root, { "src/word.ts~": 'export enum Word { Now = "two" }' });
    renameSync(join(root, "src/word.ts~"), join(root, "src/word.ts"));
    await dev.serves("/api/word", "two");
    await dev.waitForOutput(/Ready again/);

    // As git does when it changes branch.
    const functions = join(root, "src/functions");
    await causes(dev, /Ready again/, () => {
      cpSync(functions, join(root, "../copy"), { recursive: true });
      rmSync(functions, { recursive: true });
      cpSync(join(root, "../copy"), functions, { recursive: true });
    });

    const failing = "interface Padding {\n  lines: number;\n}\n" + answering("added", "new Error().stack");
    await causes(dev, /added +GET/, () => write(root, { "src/functions/added.ts": failing }));
    assert.match(await dev.get("/api/added"), /src.functions.added\.ts:5:/);
    await causes(dev, /is ready|Ready again/, () =>
      renameSync(join(root, "src/functions/added.ts"), join(root, "src/functions/moved.ts")),
    );
    assert.match(await dev.get("/api/added"), /moved\.ts:5:/);
    rmSync(join(root, "src/functions/moved.ts"));
    await dev.serves("/api/added", 404);

    await causes(dev, /settings\.json is not valid JSON/, () => write(root, { "local.settings.json": "{" }));
    await causes(dev, /Restarting for host\.json/, () => write(root, { "host.json": "{" }));
    write(root, {
      "local.settings.json": { Values: { COLOUR: "blue" } },
      "host.json": { version: "2.0", extensions: { ...hostJson().extensions, http: { routePrefix: "v2" } } },
    });
    await dev.serves("/v2/setting", "blue");
    assert.equal((await stopAll(dev, "SIGTERM")).code, 0);
  });

  test("follows what an ES module imports, through mistakes and from outside the app", async (t) => {
    const imports = 'import { word } from "../word.js";';
    const failing = `import { app } from "perdure";
      type Unused = never;
      const charge = app.activity("charge", { handler: () => Promise.reject(new Error("Declined")) });
      app.orchestration("order", function* () {
        try { yield charge(); } catch { throw new Error("Unpaid"); }
      });`;
    const root = newApp(
      {
        "tsconfig.json": TSCONFIG,
        "src/word.ts": 'export const word: string = await Promise.resolve("one");',
        "src/functions/word.ts": answering("word", "word", imports),
        "src/functions/order.ts": failing,
        "../shared/word.ts": "export const word: = 2;",
        "../package.json": { type: "module" },
      },
      { type: "module" },
    );
    const dev = await started(t, root);
    assert.equal(await dev.get("/api/word"), "one");

    await fetch(`${dev.origin}/api/durabletask/orchestrators/order`, { method: "POST" });
    await dev.waitForOutput(
      /Activity failed.*\n +at .*order\.ts:3:[^]*Orchestration failed.*\n +at .*order\.ts:5:/,
    );

    await causes(dev, /shared.word\.ts:1:[^]*not running/, () =>
      write(root, { "src/word.ts": 'export * from "../../shared/word.js";' }),
    );
    write(root, { "../shared/word.ts": "export const word: number = 2;" });
    await dev.serves("/api/word", "2");

    await causes(dev, /not running/, () => write(root, { "src/word.ts": 'export * from "@lib/word";' }));
    write(root, {
      "src/lib/word.ts": "export const word = 3;",
      "tsconfig.json": {
        compilerOptions: { ...TSCONFIG.compilerOptions, paths: { "@lib/*": ["./src/lib/*"] } },
      },
    });
    await dev.serves("/api/word", "3");

    const blocking = 'console.log("Blocked"); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);';
    await causes(dev, /Blocked/, () => write(root, { "src/lib/word.ts": `export let word; ${blocking}` }));
    await stopAll(dev, "SIGKILL");
  });

  test("runs JavaScript without tsx, and restarts for data only if it is imported", async (t) => {
    const code = `require("@azure/functions").app.http("word", {
      handler: () => ({ body: require("./word.json").word }),
    });
    require("node:fs").writeFileSync(\`run-\${process.pid}.json\`, "{}");
    require("node:fs").writeFileSync("schema.d.ts", "// " + process.pid);
    require("node:fs").writeFileSync("generated.js", "// The same each time");
    require("node:child_process").spawn(process.execPath, ["-e", "setTimeout(() => {}, 60_000)"], { stdio: "inherit" });`;
    const root = newApp({ "index.js": code, "word.json": { word: "one" } }, { main: "index.js" });
    const dev = await started(t, root);
    await dev.serves("/api/word", "one");
    write(root, {
      "orders.json": [],
      "notes.md": "",
      "test/a.js": "",
      "a.test.js": "",
      "node_modules/a.js": "",
    });
    await delay(300);
    write(root, { "word.json": { word: "two" } });
    await dev.serves("/api/word", "two");
    const { output } = await stopAll(dev, "SIGINT");
    assert.deepEqual(output.match(/Restarting.*/g), [
      "Restarting for generated.js",
      "Restarting for word.json",
    ]);
  });

  /** Saves again and again while an activity runs, and then lets it finish. */
  async function interrupt(t, { blocks, saves, hiddenFor }) {
    const hold = blocks
      ? "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);"
      : "await new Promise(() => {});";
    const code = (edition) => `
      const df = require("perdure");
      const { app } = require("@azure/functions");
      app.hook.appTerminate(() => new Promise(() => console.log("This hook never ends.")));
      app.http("stream", { handler: () => ({ body: new ReadableStream({ start: (s) => s.enqueue(Buffer.from(".")) }) }) });
      df.app.orchestration("job", function* (context) { return yield context.df.callActivity("work"); });
      df.app.activity("work", { async handler() {
        console.log("began ${edition}");
        ${edition < saves ? hold : "return 'done';"}
      } });`;
    const durableTask = {
      perdure: { maxCrashes: 1, leaseDuration: "00:10:00", shutdownTimeout: "00:10:00" },
    };
    const setting = (name) => [
      `AzureFunctionsJobHost:extensions:durableTask:storageProvider:${name}`,
      hiddenFor,
    ];
    const Values = Object.fromEntries(
      ["controlQueue", "workItemQueue"].map((q) => setting(`${q}VisibilityTimeout`)),
    );
    // As with a storage account in Azure, where nothing else says that this is a developer's machine.
    Object.assign(Values, { NODE_ENV: "production", PERDURE_MANAGEMENT_KEY: KEY });
    const root = newApp(
      { "index.js": code(0), "local.settings.json": { Values } },
      { main: "index.js", durableTask },
    );
    const dev = await started(t, root);
    const stream = await fetch(`${dev.origin}/api/stream`);
    stream.text().catch(() => {});
    fetch(`${dev.origin}/api/durabletask/orchestrators/job/1?code=${KEY}`, { method: "POST" }).catch(
      () => {},
    );
    for (let edition = 0; edition < saves; edition++) {
      await dev.waitForOutput(new RegExp(`began ${edition}`));
      if (!blocks) await dev.serves("/api/nothing", 404);
      await causes(dev, /Restarting/, () => write(root, { "index.js": code(edition + 1) }));
    }
    await dev.waitForOutput(new RegExp(`began ${saves}`));
    await dev.serves("/api/nothing", 404);
    const { runtimeStatus, output } = await finalStatus(
      `${dev.origin}/api/durabletask/instances/1?code=${KEY}`,
    );
    assert.deepEqual([runtimeStatus, output], ["Completed", "done"]);
    return (await stopAll(dev, "SIGTERM")).output;
  }

  test("waits for no activity, stream or hook, and hands the work straight on", async (t) => {
    assert.match(await interrupt(t, { saves: 1, hiddenFor: "00:10:00" }), /This hook never ends/);
  });

  // Five crashes would make it poison.
  test("ends a process that is blocked, and blames no work for that", (t) =>
    interrupt(t, { blocks: true, saves: 5, hiddenFor: "00:00:03" }));

  test("keeps the Azurite that it starts across restarts, and stops it at the end", async (t) => {
    if (!(await reserveAzuritePorts(t))) return t.skip("Something else has Azurite's ports.");
    const root = newApp({ "index.mjs": answering("word", 1) }, { main: "index.mjs" });
    link(root, "azurite");
    const dev = await startDev(root, { connectionString: "UseDevelopmentStorage=true" });
    t.after(() => dev.stop());
    write(root, { "index.mjs": answering("word", 2) });
    await dev.serves("/api/word", "2");
    const { output } = await stopAll(dev, "SIGINT");
    assert.equal(output.match(/Starting Azurite/g).length, 1);
    assert.ok(await azuritePortsAreFree());
  });

  test("says at once what no save will cure", async (t) => {
    const refusal = async (root, ...args) => {
      const { code, output } = await runPerdure(root, ["dev", ...args]);
      assert.equal(code, 1);
      return output;
    };
    const root = newApp({ "src/functions/a.ts": "" });
    write(root, { "tsconfig.json": TSCONFIG });
    assert.match(await refusal(root), /npm install --save-dev tsx/);
    assert.match(await refusal(root, "--main", "bundle.js"), /No source file.*"bundle.js".*--main/);

    const other = createServer().listen(0, "127.0.0.1");
    t.after(() => other.close());
    await once(other, "listening");
    link(root, "tsx");
    assert.match(await refusal(root, "--port", other.address().port), /Port \d+ is taken/);
    write(root, { "package.json": '\ufeff{ "main": "dist/functions/*.js" }' });
    assert.match(await refusal(root), /package\.json begins with a byte order mark/);
  });
});
