import type { InvocationContext } from "@azure/functions";
import type { CoreApi, Hook, Registration } from "./core/core-api";
import { checkFunctionNames } from "./core/function-names";
import { bindingsByName, functionTable } from "./core/function-table";
import { supplyClients } from "./core/services";
import type { HostedApp } from "./hosted-app";
import { attendRequests } from "./worker-requests";

// This file loads with the package, so it imports the engine only once the worker starts the app.

/** Under the Functions Node worker, takes the durable functions aside and runs the engine beside the rest. */
export function joinNodeWorker(): void {
  const core = findCore();
  if (!core || core.functionTable === functionTable) return;
  if (core.functionTable)
    throw new Error("Another version of Perdure is loaded. A process can run only one.");

  const worker = {
    registerFunction: core.registerFunction.bind(core),
    registerHook: core.registerHook.bind(core),
  };
  let app: HostedApp | undefined;
  const start: Hook = (context) => {
    app = startApp((context as { functionAppDirectory: string }).functionAppDirectory);
  };
  let startHook = worker.registerHook("appStart", start);
  attendRequests(worker, () => app);
  worker.registerHook("appTerminate", () => app?.stop());
  worker.registerHook("preInvocation", async (hookContext) => {
    const { invocationContext: context } = hookContext as { invocationContext: InvocationContext };
    const target = functionTable.hosted.find(({ name }) => name === context.functionName);
    if (target && app) await supplyClients(context, target.clientInputs, app.services);
  });

  const interception: CoreApi = {
    registerFunction(metadata, handler) {
      const hosted = functionTable.add(metadata, handler);
      if (!hosted) return { dispose() {} };
      // The worker would refuse a repeated name itself, and give only one of the files.
      checkFunctionNames(functionTable.hosted);
      return worker.registerFunction({ ...metadata, bindings: bindingsByName(hosted.bindings) }, handler);
    },
    registerHook(name, callback): Registration {
      // The worker runs hooks only for what the host invokes, so activities need a copy.
      const registrations = [
        worker.registerHook(name, callback),
        functionTable.hooks.register(name, callback),
      ];
      if (name === "appStart" && !app) {
        // The engine starts last, as activities may rely on what the app's own hooks set up.
        startHook.dispose();
        startHook = worker.registerHook("appStart", start);
      }
      return { dispose: () => registrations.forEach((registration) => registration.dispose()) };
    },
  };
  // Throws if a future worker freezes its core, rather than let a durable binding through to the host.
  Object.assign(core, interception, { functionTable });
}

function findCore(): (CoreApi & { functionTable?: unknown }) | undefined {
  try {
    // Spelled out, or a bundler would not see what is asked for.
    return require("@azure/functions-core");
  } catch {
    // No worker: a unit test, or a script that only needs a client.
    return undefined;
  }
}

function startApp(root: string): HostedApp {
  const { readAppConfig }: typeof import("./app-config") = require("./app-config");
  const { HostedApp }: typeof import("./hosted-app") = require("./hosted-app");
  const config = readAppConfig(root, { underHost: true });
  // Beside a custom handler, the host asks this worker for the list of functions but never invokes one.
  // The list must then be the handler's, and the engine is the handler's to run.
  const onlyListing = config.host.hasCustomHandler;
  const withPump = onlyListing || config.settings.workerMode === "onDemand";
  // Functions that were registered before Perdure was imported are known only to the worker.
  const app = new HostedApp(config, { withPump, seesAllRoutes: onlyListing });
  if (!onlyListing) app.startInBackground();
  return app;
}
