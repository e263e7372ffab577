import assert from "node:assert/strict";
import { after, test } from "node:test";
import { StorageError } from "#src/storage/errors";
import { eventually, startManagedApp } from "../support/managed-app.mjs";

const app = await startManagedApp({
  orchestrators: {
    *Wait(df) {
      return yield df.waitForExternalEvent("go");
    },
    *Echo(df) {
      return df.getInput();
    },
  },
  entities: { Counter: async (df) => df.setState(df.getState(() => 0) + df.getInput()) },
});
after(app.stop);

const { client, reaches } = app;
const call = app.newCaller();
const keyed = (key, json) => ({ json, headers: { "Idempotency-Key": key } });
const jsonOf = async (...request) => (await call(...request)).json();
const statusOf = async (...request) => (await call(...request)).status;
const runIdOf = async (id) => (await app.hub.instances.get(id)).runId;
const counts = (path, state) => eventually(async () => assert.equal(await jsonOf("GET", path), state));

test("a start takes tags", async () => {
  const { id } = await jsonOf("POST", "orchestrators/Wait?tag=customer%3Dc%3D17&tag=__proto__=");
  assert.deepEqual(
    (await jsonOf("GET", `instances/${id}`)).tags,
    JSON.parse('{"customer":"c=17","__proto__":""}'),
  );
  for (const query of ["tag=customer", "tag==x", "tag=a=1&tag=a=2"])
    assert.equal(await statusOf("POST", `orchestrators/Wait?${query}`), 400);
});

test("a repeat with an Idempotency-Key gets the first answer", async () => {
  const links = await jsonOf("POST", "orchestrators/Wait", keyed("k"));
  const event = `instances/${links.id}/raiseEvent/go`;
  assert.equal(await statusOf("POST", event, keyed("k", 1)), 202);
  assert.equal(await statusOf("POST", "orchestrators/Wait", keyed("k", "other input")), 400);
  await reaches(links.id, "Completed");
  assert.deepEqual(await jsonOf("POST", "orchestrators/Wait", keyed("k")), links);
  assert.equal(await jsonOf("POST", "orchestrators/Wait?timeout=5", keyed("k")), 1);
  assert.equal(await statusOf("POST", event, keyed("k", 1)), 202);
  assert.equal(await statusOf("POST", event, keyed("new", 1)), 410);

  const restart = `instances/${links.id}/restart?restartWithNewInstanceId=false&runId=${await runIdOf(links.id)}`;
  const restarted = await jsonOf("POST", restart, keyed("k"));
  assert.equal(restarted.id, links.id);
  assert.deepEqual(await jsonOf("POST", restart, keyed("k")), restarted);

  for (const [key, amount] of [
    ["a", 1],
    ["a", 1],
    ["b", 10],
  ])
    assert.equal(await statusOf("POST", "entities/Counter/once?op=add", keyed(key, amount)), 202);
  await counts("entities/Counter/once", 11);
  assert.equal(await statusOf("POST", "entities/Counter/once?op=add", keyed("", 1)), 400);
});

test("an error says whether the request may have happened", async (t) => {
  const id = await client.startNew("Wait");
  t.mock.method(app.hub.queues, "sendTo", () => Promise.reject(new StorageError("unavailable", "No reply")));
  for (const path of [
    `instances/${id}/terminate`,
    `instances/${id}/update/note`,
    "entities/Counter/a?op=add",
  ]) {
    const response = await call("POST", path);
    const { mayHaveHappened, ExceptionMessage } = await response.json();
    assert.deepEqual([response.status, mayHaveHappened, ExceptionMessage], [500, true, "No reply"]);
  }
  await assert.rejects(client.cancel(id), { name: "UnconfirmedError", mayHaveHappened: true });
  assert.equal((await jsonOf("POST", `instances/${id}/rewind`)).mayHaveHappened, undefined);
});

test("a command with a runId leaves another run alone", async () => {
  await reaches(await client.startNew("Echo", { instanceId: "reused" }), "Completed");
  const old = await runIdOf("reused");
  await client.startNew("Wait", { instanceId: "reused" });
  const commands = [
    "cancel",
    "terminate",
    "suspend",
    "resume",
    "rewind",
    "restart",
    "raiseEvent/go",
    "update/note",
  ];
  const requests = [
    ...commands.map((command) => ({
      method: "POST",
      path: `instances/reused/${command}?`,
      init: { json: "stale" },
    })),
    { method: "POST", path: "instances/reused/restartWithOptions?newInstanceId=copy&" },
    { method: "DELETE", path: "instances/reused?" },
  ];
  for (const { method, path, init } of requests) {
    const response = await call(method, `${path}runId=${old}`, init);
    assert.equal(response.status, 409, path);
    assert.match((await response.json()).Message, /Another run/);
    assert.equal(await statusOf(method, `${path}runId=`, init), 400, path);
  }
  const current = `runId=${await runIdOf("reused")}`;
  assert.equal(await statusOf("POST", `instances/reused/raiseEvent/go?${current}`, { json: "fresh" }), 202);
  assert.equal((await reaches("reused", "Completed")).output, "fresh");
  assert.equal(await statusOf("DELETE", `instances/reused?${current}`), 200);
  assert.equal(await statusOf("DELETE", `instances/reused?${current}`), 404);
});

const ODD = [" ", ".", "..", "$", "100%", "%24", "%2E", "a+b"];

test("the id parameter and links reach any instance", async () => {
  const withoutKey = app.newCaller({ localDevelopment: false });
  for (const id of ODD) {
    const exact = new URLSearchParams({ id });
    const links = await jsonOf("POST", `orchestrators/Wait/$?${exact}`);
    assert.equal(links.id, id);
    const raised = await withoutKey("POST", links.sendEventPostUri.replace("{eventName}", "go"), {
      json: id,
    });
    assert.equal(raised.status, 202, id);
    assert.equal((await reaches(id, "Completed")).output, id);
    assert.equal((await (await withoutKey("GET", links.statusQueryGetUri)).json()).output, id);
    assert.equal((await jsonOf("GET", `instances/$?${exact}`)).instanceId, id);
  }
  assert.equal(await statusOf("DELETE", "instances/$?id="), 404);
  assert.equal(await statusOf("DELETE", "instances/$?id=.&id=.."), 400);
  assert.equal(await statusOf("DELETE", "instances/a%2Bb?id=."), 400);
  assert.equal(await statusOf("DELETE", "instances/.?id=.&createdTimeFrom=2000-01-01"), 400);
  for (const id of ODD)
    assert.equal(await statusOf("DELETE", `instances/$?${new URLSearchParams({ id })}`), 200);
});

test("the id parameter reaches any entity", async () => {
  const paths = ["", ...ODD].map((id) => `entities/Counter/$?${new URLSearchParams({ id })}`);
  for (const [index, path] of paths.entries()) await call("POST", `${path}&op=add`, { json: index + 1 });
  for (const [index, path] of paths.entries()) await counts(path, index + 1);
  await counts("entities/Counter/$", 1);
  for (const [index, key] of ODD.entries())
    assert.equal((await client.readEntityState({ name: "Counter", key })).entityState, index + 2);
});

test("a browser can send any key", async () => {
  for (const key of [" schlüssel 鍵 ", "100%", "a%20b+c"]) {
    const guarded = app.newCaller({ localDevelopment: false, key: async () => key });
    const ask = async (text) =>
      (await guarded("GET", "instances/none", { headers: { "x-functions-key": text } })).status;
    assert.equal(await ask(encodeURIComponent(key)), 404);
    assert.equal(await ask(`${encodeURIComponent(key)}%`), 401);
  }
});
