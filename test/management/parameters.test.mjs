// What a request says is either understood or refused, over HTTP and in the client.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { createClient, EntityId } from "perdure";
import { eventually } from "../support/app-process.mjs";
import { startManagedApp } from "../support/managed-app.mjs";
import { smallFunctions } from "../support/small-functions.mjs";

const app = await startManagedApp(smallFunctions);
const { client } = app;
const call = app.newCaller();
after(app.stop);

before(async () => {
  await app.reaches(await client.startNew("Echo", { instanceId: "done" }), "Completed");
  await app.reaches(await client.startNew("Wait", { instanceId: "busy" }), "Running");
});

async function assertUnchanged() {
  const all = await client.getStatusAll();
  assert.deepEqual(
    all.map(({ instanceId, runtimeStatus }) => `${instanceId} ${runtimeStatus}`),
    ["busy Running", "done Completed"],
  );
}

test("the HTTP API names the parameter that it cannot use, and does nothing", async () => {
  const purge = "DELETE instances?createdTimeFrom=2001-01-01";
  const requests = [
    ...["status=Failed", "top=1", "runtimeStatus=", "runtimeStatus=,", "instanceIdPrefix=", "taskHub="].map(
      (parameter) => `${purge}&${parameter}`,
    ),
    `${purge}&createdTimeTo=2999-02-31`,
    `${purge}&name=Echo&name=Fail`,
    "DELETE instances/done?runtimeStatus=Failed",
    "DELETE instances/done?recursive=yes",
    ...[
      "status=Failed",
      "runtimeStatus=,",
      "createdTimeFrom=yesterday",
      "top=many",
      "top=0",
      "showInput=no",
      "showDetails=1",
    ].map((parameter) => `GET instances?${parameter}`),
    "GET entities?name=log",
    "GET entities?lastOperationTimeFrom=1",
    "GET versions?name=Echo",
    "GET instances/done/history?from=-1",
    "GET instances/done?showOutput=never",
    "POST orchestrators/Wait/done?onlyIfNew=yes",
    "POST orchestrators/Wait/done?ifNew=true",
    "POST orchestrators/Wait?timeout=soon",
    "POST orchestrators/Wait?showDetails=1",
    "POST instances/done/restart?restartWithNewInstanceId=no",
    "POST instances/done/restart?newInstanceId=copy",
    "POST instances/busy/terminate?hub=Other",
    "POST instances/busy/suspend?hub=Other",
    "POST instances/busy/raiseEvent/go?hub=Other",
    "POST entities/log/a?operation=add",
    "DELETE entities/log/a?deliverAt=2999-01-01",
  ];
  for (const request of requests) {
    const response = await call(...request.split(" "));
    assert.equal(response.status, 400, request);
    assert.ok((await response.json()).Message.includes(/(\w+)=[^=]*$/.exec(request)[1]), request);
  }
  assert.equal((await call("GET", "instances?runtimeStatus=Faild")).status, 400);
  assert.equal((await call(...purge.split(" "), { json: { runtimeStatus: "Failed" } })).status, 400);
  await assertUnchanged();
});

test("a list takes a form's blank fields, and a status takes a cache buster", async () => {
  assert.equal((await (await call("GET", "instances?name=&runtimeStatus=&top=")).json()).length, 2);
  assert.equal((await call("GET", "instances/done?_=123")).status, 200);
});

test("the client names the option that it cannot use, and does nothing", async () => {
  const purge = (more) => client.purgeInstanceHistoryBy({ createdTimeFrom: new Date(0), ...more });
  const calls = [
    [purge, { status: ["Failed"] }],
    [purge, { runtimeStatus: [] }],
    [purge, { runtimeStatus: null }],
    [purge, { instanceIdPrefix: "" }],
    [purge, { instanceIdPrefix: undefined }],
    [purge, { createdTimeTo: undefined }],
    [purge, { taskHubName: "Other" }],
    [(options) => client.purgeInstanceHistory("done", options), { taskHubName: "Other" }],
    [(options) => client.purgeInstanceHistory("done", options), { recursive: "false" }],
    [(options) => client.terminate("busy", "", options), { taskHubName: "Other" }],
    [(options) => client.getStatus("done", options), { taskHubName: "Other" }],
    [(options) => client.getStatusBy(options), { createdAfter: new Date() }],
    [(options) => client.listInstances(options), { prefix: "x" }],
    [(options) => client.listEntities(options), { entityName: "x" }],
    [(options) => client.startNew("Echo", options), { id: "x" }],
    [(options) => client.restart("done", { newInstanceId: "x", ...options }), { input: 1 }],
    [(options) => client.raiseEvent("busy", "go", 1, options), { taskHub: "Other" }],
    [(options) => client.signalEntity(new EntityId("log", "a"), "add", 1, options), { at: new Date() }],
    [(options) => client.waitForResult("done", options), { timeout: 1 }],
    [createClient, { connectionstring: "UseDevelopmentStorage=false", appFolder: "/nowhere" }],
  ];
  for (const [ask, options] of calls)
    await assert.rejects(ask(options), { refusal: "invalid", message: new RegExp(Object.keys(options)[0]) });
  await assert.rejects(client.getStatusBy(new Date()), /must be an object/);
  await assertUnchanged();
});

test("every time filter applies a date as PowerShell writes it", async () => {
  await client.signalEntity(new EntityId("log", "dated"), "add", 1);
  await eventually(async () => (await client.readEntityState(new EntityId("log", "dated"))).entityExists);
  await app.reaches(await client.startNew("Echo", { instanceId: "dated" }), "Completed");
  const [past, future] = ["01/31/2001 10:00:00", "1/31/2099 10:00:00 PM +02:00"];
  const count = async (path) => (await (await call("GET", path)).json()).length;
  for (const list of ["instances?instanceIdPrefix=dated&createdTime", "entities/log?lastOperationTime"]) {
    const bounds = [`From=${past}`, `From=${future}`, `To=${past}`, `To=${future}`];
    assert.deepEqual(await Promise.all(bounds.map((bound) => count(list + bound))), [1, 0, 0, 1], list);
  }
  const purge = async (from) =>
    (await call("DELETE", `instances?instanceIdPrefix=dated&createdTimeFrom=${from}`)).status;
  assert.deepEqual([await purge(future), await purge("31/01/2001"), await purge(past)], [404, 400, 200]);
});
