import "@azure/data-tables";
import "@azure/storage-blob";
import "@azure/storage-queue";
import "../../management/management-api";
import { close as closeInspector, open as openInspector } from "node:inspector";
import { join } from "node:path";
import { Worker as Thread } from "node:worker_threads";
import type { Settings } from "../../config/settings";
import { firstCopy } from "../../entry/first-copy";
import { functionTable } from "../../hosting/core/function-table";
import { chooseFunctionFiles } from "../../hosting/core/load-functions";
import { reachHub } from "../../hosting/reach-hub";
import { startStandalone, type Stop } from "../../hosting/standalone/standalone";
import { hubNames } from "../../store/names";
import type { NoteKinds } from "../../store/notes";
import { tolerating } from "../../storage/errors";
import { rowsOf } from "../../storage/paging";
import { silentLogger } from "../../system/logger";
import { exit, exitWithError } from "../process-life";
import { applyDevSettings } from "./dev-settings";
import { onLoading } from "./loaded-files";
import { signalGroup } from "./process-group";
import type { Order, Report, Run } from "./protocol";
import { useTsx } from "./tsx";

// One life of the app under `perdure dev`. The process is started ahead of the save that it will serve, and
// meanwhile loads the engine, the storage SDKs and tsx, which is most of a start-up.

let preparing: Promise<void> | undefined;
let starting: Promise<Stop> | undefined;
let isStopping = false;

// An app that is bundled then registers its functions with this copy.
firstCopy();
onLoading((file) => report({ kind: "loading", file }));
process.on("message", (order: Order) => {
  if (order.kind === "prepare") {
    preparing = order.tsx && useTsx(order.tsx);
    // `start` reports the failure.
    preparing?.catch(() => {});
  } else if (order.kind === "run") {
    starting = start(order.run);
    starting.catch(exitWithError);
  } else if (order.kind === "stop") {
    stop();
  }
});
process.on("SIGINT", stop).on("SIGTERM", stop).on("disconnect", stop);
// Node would wait for a debugger to leave.
process.on("exit", closeInspector);
// Otherwise `perdure dev` is there to do it.
process.on("exit", () => process.connected || signalGroup(process.pid, "SIGTERM"));
new Thread(join(__dirname, "orphan-watch.js"), { workerData: process.ppid }).unref();

async function start({ root, options, files, followsKill }: Run): Promise<Stop> {
  const settings = applyDevSettings(root, process.env);
  if (options.inspect !== undefined) openInspector(options.inspect, "127.0.0.1");
  process.setSourceMapsEnabled(true);
  await Promise.all([preparing, followsKill && forgetCrashes(settings)]);
  chooseFunctionFiles(files);
  // The first of these hooks runs as soon as the server and the worker have stopped.
  functionTable.hooks.register("appTerminate", () => {
    closeInspector();
    report({ kind: "handedBack" });
  });
  const announce = (summary: string): void => report({ kind: "ready", summary });
  // The worker then takes over at once what the last process had no time to release.
  return startStandalone(root, { ...options, announce, isUnderDev: true });
}

/** A polite stop excuses the work that is running. A killed process could not, and the kill was no fault of the work. */
async function forgetCrashes(settings: Settings): Promise<void> {
  const { storage } = reachHub({ settings, env: process.env, logger: silentLogger });
  const table = storage.table(hubNames(settings).notesTable);
  const kind: keyof NoteKinds = "crashes";
  const notes = (await tolerating(rowsOf(table, kind), "notFound")) ?? [];
  // If this process ends first, the next is told of the kill too.
  await Promise.all(notes.map(({ rowKey }) => tolerating(table.delete(kind, rowKey), "notFound")));
}

function stop(): void {
  report({ kind: "stopping" });
  if (isStopping) return;
  isStopping = true;
  if (!starting) return exit(0);
  // A start that fails ends the process by itself.
  void starting.then(
    (stopApp) => stopApp().then(() => exit(0), exitWithError),
    () => {},
  );
}

function report(message: Report): void {
  // The callback takes the error that a closed channel gives.
  process.send?.(message, () => {});
}
