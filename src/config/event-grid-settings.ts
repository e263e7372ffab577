import { appSetting, type Environment, expandAppSettings } from "./app-settings";
import { ConfigurationError, quote } from "./configuration-error";
import type { DurableTaskKeys } from "./durable-task-keys";

export interface EventGridSettings {
  readonly topicEndpoint: string;
  readonly keySettingName: string;
  readonly publishRetryCount: number;
  readonly publishRetryIntervalMs: number;
  readonly publishRetryHttpStatus: readonly number[];
  readonly publishEventTypes: readonly ("Started" | "Completed" | "Failed" | "Terminated")[];
}

export function resolveEventGrid(keys: DurableTaskKeys, env: Environment): EventGridSettings | undefined {
  const { values } = keys;
  const configured = values["notifications.eventGrid.topicEndpoint"];
  if (configured === undefined) return undefined;

  const endpointLabel = keys.label("notifications.eventGrid.topicEndpoint");
  // A URL written in place may have percent escapes of its own.
  const topicEndpoint = isHttpUrl(configured)
    ? configured
    : expandAppSettings(env, endpointLabel, configured);
  if (!isHttpUrl(topicEndpoint)) {
    throw new ConfigurationError(`${endpointLabel} is ${quote(topicEndpoint)}, but must be an http(s) URL.`);
  }
  const keySettingName = values["notifications.eventGrid.keySettingName"];
  if (keySettingName === undefined || appSetting(env, keySettingName) === undefined) {
    // The value stays out of the message: the usual mistake is to put the key itself there.
    throw new ConfigurationError(
      `${keys.label("notifications.eventGrid.keySettingName")} must name an app setting that is set ` +
        "and holds the topic's key.",
    );
  }
  return {
    topicEndpoint,
    keySettingName,
    publishRetryCount: values["notifications.eventGrid.publishRetryCount"],
    publishRetryIntervalMs: values["notifications.eventGrid.publishRetryInterval"],
    publishRetryHttpStatus: values["notifications.eventGrid.publishRetryHttpStatus"],
    publishEventTypes: values["notifications.eventGrid.publishEventTypes"],
  };
}

function isHttpUrl(text: string): boolean {
  return /^https?:\/\//i.test(text) && URL.canParse(text);
}
