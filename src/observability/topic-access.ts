import { appSetting, type Environment } from "../config/app-settings";
import type { EventGridSettings } from "../config/event-grid-settings";
import { createCredential } from "../storage/azure/credential";

const SCOPE = "https://eventgrid.azure.net/.default";

/** How a request to the topic is signed. */
export interface TopicAccess {
  readonly header: string;
  /** The header's value. */
  secret(): Promise<string>;
  readonly adviceOnRefusal: string;
}

export function topicAccess(settings: EventGridSettings, env: Environment): TopicAccess {
  if ("credential" in settings) {
    const credential = createCredential(settings.credential);
    return {
      header: "authorization",
      secret: async () => `Bearer ${(await credential.getToken(SCOPE)).token}`,
      adviceOnRefusal: 'The identity needs the role "EventGrid Data Sender" on the topic.',
    };
  }
  const key = appSetting(env, settings.keySettingName)?.trim() ?? "";
  return {
    header: "aeg-sas-key",
    secret: async () => key,
    adviceOnRefusal: `Check the key in ${settings.keySettingName}.`,
  };
}
