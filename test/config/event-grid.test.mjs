import assert from "node:assert/strict";
import { test } from "node:test";
import { resolveDurableTask } from "../support/resolve-config.mjs";

const TOPIC = "https://topic.example/api/events";
const BY_IDENTITY = { EventGrid__topicEndpoint: TOPIC };
const BY_KEY = { topicEndpoint: "https://keyed.example", keySettingName: "Key" };

function resolve(eventGrid, env) {
  const { settings, warnings } = resolveDurableTask({ notifications: { eventGrid } }, { Key: "key", ...env });
  return { ...settings.eventGrid, warnings: warnings.join("\n") };
}

test("the endpoint's app setting alone turns notifications on, and host.json can tune them", () => {
  const eventGrid = { publishEventTypes: ["Failed"], publishRetryCount: 2 };
  const found = resolve(eventGrid, { "EVENTGRID:TopicEndpoint": ` ${TOPIC}\n` });
  assert.deepEqual(found, {
    ...found,
    ...eventGrid,
    topicEndpoint: TOPIC,
    credential: { kind: "default" },
    warnings: "",
  });
});

test("an identity beats host.json's topic, whose key then need not exist", () => {
  const env = { ...BY_IDENTITY, EventGrid__credential: "ManagedIdentity", EventGrid__clientId: "c", Key: "" };
  const { topicEndpoint, credential, keySettingName, warnings } = resolve(BY_KEY, env);
  assert.deepEqual([topicEndpoint, credential.clientId, keySettingName], [TOPIC, "c", undefined]);
  assert.match(
    warnings,
    /topicEndpoint is ignored: EventGrid__topicEndpoint is set.*\n.*keySettingName is ignored/,
  );
});

test("half-given settings are reported by name, without their values", () => {
  for (const [env, topicEndpoint, warning] of [
    [
      { EventGrid__credential: "managedidentity" },
      undefined,
      /EventGrid__credential: EventGrid__topicEndpoint is not set/,
    ],
    [{ EventGrid__clientId: "hush" }, undefined, /EventGrid__clientId: EventGrid__topicEndpoint is not set/],
    [{ EventGrid__topicEndpoint: "http://topic.example/hush" }, undefined, /must be an https URL/],
    [
      { ...BY_IDENTITY, EventGrid__clientId: "hush" },
      TOPIC,
      /only with EventGrid__credential=managedidentity/,
    ],
    [{ ...BY_IDENTITY, EventGrid__credential: "hush" }, TOPIC, /its only value is managedidentity/],
    [{ ...BY_IDENTITY, EventGrid__clientSecret: "hush" }, TOPIC, /EventGrid__clientSecret: only/],
    // The connection of an Event Grid output binding.
    [{ EventGrid__topicEndpointUri: TOPIC, EventGrid__credential: "managedidentity" }, undefined, /^$/],
  ]) {
    const found = resolve({}, env);
    assert.deepEqual([found.topicEndpoint, found.credential?.clientId], [topicEndpoint, undefined]);
    assert.match(found.warnings, warning);
    assert.doesNotMatch(found.warnings, /hush/);
  }
});

test("a placeholder for the endpoint turns notifications off, with a warning", () => {
  for (const topicEndpoint of ["<your topic>", "%Unset%"]) {
    const found = resolve({ ...BY_KEY, topicEndpoint });
    assert.equal(found.topicEndpoint, undefined);
    assert.match(
      found.warnings,
      /^extensions.durableTask.notifications.eventGrid.topicEndpoint .* No notifications are sent.$/,
    );
  }
});

test("Running stands for Started, and a status that is never published is left out", () => {
  const found = resolve({
    ...BY_KEY,
    publishEventTypes: ["Running", "Pending", "Suspended", "Failed", "canceled"],
    publishRetryHttpStatus: [0, 429],
  });
  assert.deepEqual(
    [found.publishEventTypes, found.publishRetryHttpStatus],
    [["Started", "Failed", "Canceled"], [429]],
  );
  assert.equal(found.warnings.match(/It is ignored/g).length, 3);
  assert.deepEqual(resolve({ ...BY_KEY, publishEventTypes: ["Suspended"] }).publishEventTypes, []);
});
