import type { Environment } from "../config/app-settings";
import { triggerConnectionName } from "../config/connections";
import { readDurableTaskKeys } from "../config/durable-task-keys";
import type { Section } from "../config/host-configuration";
import { resolveHubName } from "../config/hub-name";
import { PUMP_FUNCTION, RESCUE_FUNCTION, SWEEP_FUNCTION, SWEEP_MINUTES } from "../config/own-functions";
import { poisonQueueOf } from "../pump/wake-queue";
import { functionsApp } from "../registration/functions-app";
import type { Runner } from "../runner/runner";

/** Needs only host.json, since a build has none of the app settings that the hub's name may refer to. */
export function registerPumpAndSweep(
  hostConfiguration: Section,
  env: Environment,
  started: () => Promise<Runner>,
): void {
  const keys = readDurableTaskKeys(hostConfiguration);
  const { hubName, "storageProvider.connectionName": connectionName } = keys.values;
  const hub = hubName?.includes("%")
    ? hubName
    : resolveHubName(hubName, keys.label("hubName"), env).toLowerCase();
  const connection = triggerConnectionName(connectionName, env);
  const queueName = `${hub}-wake`;
  functionsApp.generic(PUMP_FUNCTION, {
    // Named here because the library would derive the name from options that differ between build and run.
    trigger: { type: "queueTrigger", name: "wake", queueName, connection },
    handler: async (wake) => (await started()).pump(wake),
  });
  functionsApp.generic(RESCUE_FUNCTION, {
    trigger: { type: "queueTrigger", name: "wake", queueName: poisonQueueOf(queueName), connection },
    handler: async () => (await started()).rescue(),
  });
  functionsApp.timer(SWEEP_FUNCTION, {
    schedule: `0 */${SWEEP_MINUTES} * * * *`,
    useMonitor: false,
    handler: async () => (await started()).sweep(),
  });
}
