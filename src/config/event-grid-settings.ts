import type { DefaultCredential } from "../storage/azure/connection";
import { errorText } from "../system/logger";
import { appSetting, type Environment, expandAppSettings } from "./app-settings";
import { ConfigurationError, quote } from "./configuration-error";
import type { DurableTaskKeys } from "./durable-task-keys";

const ENDPOINT = "EventGrid__topicEndpoint";
const CREDENTIAL = "EventGrid__credential";
const CLIENT_ID = "EventGrid__clientId";
/** A storage connection has these too, so they are easily expected here. */
const UNREAD_SETTINGS = [
  "tenantId",
  "clientSecret",
  "managedIdentityClientId",
  "managedIdentityResourceId",
  "managedIdentityObjectId",
].map((key) => `EventGrid__${key}`);

const TOPIC_KEYS = ["topicEndpoint", "keySettingName"] as const;
const PUBLISH_KEYS = [
  "publishRetryCount",
  "publishRetryInterval",
  "publishRetryHttpStatus",
  "publishEventTypes",
] as const;

type Topic = { readonly topicEndpoint: string } & (
  { readonly keySettingName: string } | { readonly credential: DefaultCredential }
);

export type EventGridSettings = Topic & {
  readonly publishRetryCount: number;
  readonly publishRetryIntervalMs: number;
  readonly publishRetryHttpStatus: readonly number[];
  readonly publishEventTypes: readonly ("Started" | "Completed" | "Failed" | "Canceled" | "Terminated")[];
};

export type Warn = (warning: string) => void;

/** As in Durable Functions, `EventGrid__topicEndpoint` alone turns notifications on, and beats host.json's topic. */
export function resolveEventGrid(
  keys: DurableTaskKeys,
  env: Environment,
  warn: Warn,
): EventGridSettings | undefined {
  const ignore = (names: typeof TOPIC_KEYS | typeof PUBLISH_KEYS, because: string): void => {
    for (const key of names.map((name) => `notifications.eventGrid.${name}` as const)) {
      if (keys.isSet(key)) warn(`${keys.label(key)} is ignored: ${because}.`);
    }
  };
  const { values } = keys;
  const byIdentity = topicByIdentity(env, warn);
  if (byIdentity) ignore(TOPIC_KEYS, `${ENDPOINT} is set, so events go there, by identity`);
  else if (values["notifications.eventGrid.topicEndpoint"] === undefined) {
    for (const names of [TOPIC_KEYS, PUBLISH_KEYS])
      ignore(names, "notifications.eventGrid.topicEndpoint is not set");
  }
  const topic = byIdentity ?? topicByKey(keys, env, warn);
  return (
    topic && {
      ...topic,
      publishRetryCount: values["notifications.eventGrid.publishRetryCount"],
      publishRetryIntervalMs: values["notifications.eventGrid.publishRetryInterval"],
      publishRetryHttpStatus: values["notifications.eventGrid.publishRetryHttpStatus"],
      publishEventTypes: values["notifications.eventGrid.publishEventTypes"],
    }
  );
}

/** Only warns, since many apps have settings of these names for a client of their own. */
function topicByIdentity(env: Environment, warn: Warn): Topic | undefined {
  const read = (name: string): string | undefined => appSetting(env, name)?.trim() || undefined;
  const ignore = (names: readonly string[], because: string): undefined => {
    for (const name of names.filter(read)) warn(`Notifications ignore the app setting ${name}: ${because}.`);
  };
  const topicEndpoint = read(ENDPOINT);
  if (topicEndpoint === undefined) {
    const isOutputBindings = read("EventGrid__topicEndpointUri") !== undefined;
    return isOutputBindings ? undefined : ignore([CREDENTIAL, CLIENT_ID], `${ENDPOINT} is not set`);
  }
  if (!isHttpUrl(topicEndpoint) || !/^https:/i.test(topicEndpoint)) {
    return ignore([ENDPOINT], "it must be an https URL, as tokens are sent only over TLS");
  }
  ignore(UNREAD_SETTINGS, `only ${CLIENT_ID} chooses their identity`);
  if (read(CREDENTIAL)?.toLowerCase() === "managedidentity") {
    return { topicEndpoint, credential: { kind: "default", clientId: read(CLIENT_ID) } };
  }
  ignore([CREDENTIAL], "its only value is managedidentity");
  ignore([CLIENT_ID], `it counts only with ${CREDENTIAL}=managedidentity`);
  return { topicEndpoint, credential: { kind: "default" } };
}

function topicByKey(keys: DurableTaskKeys, env: Environment, warn: Warn): Topic | undefined {
  const configured = keys.values["notifications.eventGrid.topicEndpoint"];
  if (configured === undefined) return undefined;
  const keySettingName = keys.values["notifications.eventGrid.keySettingName"];
  if (keySettingName === undefined || !appSetting(env, keySettingName)?.trim()) {
    // The value stays out of the message: the usual mistake is to put the key itself there.
    throw new ConfigurationError(
      `${keys.label("notifications.eventGrid.keySettingName")} must name an app setting that is set ` +
        `and holds the topic's key. To use an identity instead, set the app setting ${ENDPOINT}.`,
    );
  }
  try {
    return { topicEndpoint: expandEndpoint(configured, keys, env), keySettingName };
  } catch (error) {
    // Durable Functions starts with a placeholder here, and fails at each event.
    warn(`${errorText(error)} No notifications are sent.`);
    return undefined;
  }
}

function expandEndpoint(configured: string, keys: DurableTaskKeys, env: Environment): string {
  const label = keys.label("notifications.eventGrid.topicEndpoint");
  // A URL written in place may have percent escapes of its own.
  const endpoint = isHttpUrl(configured) ? configured : expandAppSettings(env, label, configured);
  if (isHttpUrl(endpoint)) return endpoint;
  throw new ConfigurationError(`${label} is ${quote(endpoint)}, but must be an http(s) URL.`);
}

function isHttpUrl(text: string): boolean {
  return /^https?:\/\//i.test(text) && URL.canParse(text);
}
