import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { after, describe, test } from "node:test";
import { HubClient } from "#src/client/hub-client";
import { startClaim } from "#src/model/claims";
import { openHub } from "#src/store/open-hub";
import { systemClock } from "#src/system/clock";
import { systemRandom } from "#src/system/random";
import { eventually, startManagedApp } from "../support/managed-app.mjs";
import { smallFunctions } from "../support/small-functions.mjs";

const orchestrators = {
  ...smallFunctions.orchestrators,
  /** Continues as new at its first event, and fails once at its second. */
  *Rounds(df) {
    yield df.waitForExternalEvent("go");
    if (!df.getInput()) return df.continueAsNew("second");
    return yield df.callActivity("FailOnce", df.instanceId);
  },
  *Throw(df) {
    throw new Error(df.getInput());
  },
  *Saga(df) {
    try {
      return yield df.callActivity("FailOnce", df.instanceId);
    } catch (error) {
      yield df.callActivity("Hello", "and goodbye");
      throw error;
    }
  },
};
const app = await startManagedApp({ ...smallFunctions, orchestrators });
after(app.stop);

const { client } = app;
const key = app.hub.format.secret;
const call = app.newCaller({ localDevelopment: false });
const METHODS = {
  statusQueryGetUri: "GET",
  sendEventPostUri: "POST",
  suspendPostUri: "POST",
  resumePostUri: "POST",
  rewindPostUri: "POST",
  restartPostUri: "POST",
  cancelPostUri: "POST",
  terminatePostUri: "POST",
  purgeHistoryDeleteUri: "DELETE",
};
const NAMES = Object.keys(METHODS);

function follow(links, name, more = "", caller = call) {
  const url = links[name].replace("{eventName}", "go") + more;
  return caller(METHODS[name], url, name === "sendEventPostUri" ? { json: "yes" } : {});
}
const statusOf = async (...link) => (await follow(...link)).status;
const skewed = (ms) => app.newClient({ clock: { ...systemClock, now: () => Date.now() + ms } });

async function start(name, instanceId, runtimeStatus, starter = client) {
  await starter.startNew(name, { instanceId });
  await eventually(async () => assert.equal((await app.hub.instances.get(instanceId)).status, runtimeStatus));
}

/** Claims the id as Perdure 0.1 does, with a run id that is only random. */
async function startUntimed(name, instanceId) {
  const runId = systemRandom.id();
  const claim = {
    ...startClaim({ instanceId, runId, name }, undefined, Date.now(), 1),
    runId,
    executionId: runId,
  };
  await app.hub.instances.write(claim, undefined);
  await app.hub.queues.sendTo(instanceId, [{ kind: "start", runId, rewinds: 0 }]);
  await app.reaches(instanceId, "Running");
}

/** The links of Perdure 0.1, which share one token. */
function untimedLinks(instanceId) {
  const scope = JSON.stringify(["instance", "main", "azurewebjobsstorage", instanceId]);
  const token = createHmac("sha256", key).update(scope).digest("base64url");
  const links = client.createHttpManagementPayload(instanceId);
  return Object.fromEntries(NAMES.map((name) => [name, links[name].replace(/code=.*/, `code=${token}`)]));
}

async function recordFormat(FormatVersion) {
  const table = app.hub.storage.table(app.hub.names.notesTable);
  const { columns } = await table.get("hub", "format");
  await table.write("hub", { kind: "upsert", rowKey: "format", columns: { ...columns, FormatVersion } });
}

/** One in another process, which opened the hub before its format rose. */
async function clientFromFormat1() {
  const { settings, system, storage } = app.hub;
  const hub = await openHub({ settings, system, storage });
  hub.format.version = 1;
  const hubClient = new HubClient(hub);
  return app.newClient({ open: async () => hubClient });
}

/** Each starts `Rounds` under the id, and gives its links. */
const MAKERS = {
  async "its starter"(id) {
    await client.startNew("Rounds", { instanceId: id });
    return client.createHttpManagementPayload(id);
  },
  async "the HTTP API"(id) {
    const links = await (await call("POST", `orchestrators/Rounds/${id}?code=${key}`)).json();
    return { ...links, rewindPostUri: client.createHttpManagementPayload(id).rewindPostUri };
  },
  async "another client"(id) {
    await start("Rounds", id, "Running");
    return app.newClient().createHttpManagementPayload(id);
  },
  async "a client whose clock is behind"(id) {
    await start("Rounds", id, "Running");
    return skewed(-600_000).createHttpManagementPayload(id);
  },
  async "its starter, before the start"(id) {
    const links = client.createHttpManagementPayload(id);
    await client.startNew("Rounds", { instanceId: id });
    return links;
  },
  async "another client, long before the start"(id) {
    const links = skewed(-86_400_000).createHttpManagementPayload(id);
    assert.equal(await statusOf(links, "statusQueryGetUri"), 404);
    await client.startNew("Rounds", { instanceId: id });
    return links;
  },
  async "a client, for a run that Perdure 0.1 started"(id) {
    await startUntimed("Rounds", id);
    return app.newClient().createHttpManagementPayload(id);
  },
  async "Perdure 0.1"(id) {
    await startUntimed("Rounds", id);
    return untimedLinks(id);
  },
  async "Perdure 0.1, for a run that this release started under format 1"(id) {
    const starter = await clientFromFormat1();
    await recordFormat(1);
    await starter.startNew("Rounds", { instanceId: id }).finally(() => recordFormat(2));
    return untimedLinks(id);
  },
};

describe("a link opens its run through continueAsNew and rewind, and no later one", () => {
  for (const [maker, make] of Object.entries(MAKERS)) {
    for (const isPurged of [false, true]) {
      test(`made by ${maker}${isPurged ? ", with a purge between" : ""}`, async () => {
        const id = systemRandom.id();
        const links = await make(id);
        const shows = (field, value) =>
          eventually(async () =>
            assert.equal((await (await follow(links, "statusQueryGetUri")).json())[field], value),
          );
        assert.equal(await statusOf(links, "sendEventPostUri"), 202);
        await shows("input", "second");
        assert.equal(await statusOf(links, "sendEventPostUri"), 202);
        await shows("runtimeStatus", "Failed");
        assert.equal(await statusOf(links, "rewindPostUri"), 202);
        await shows("output", "Second try");
        if (isPurged) assert.equal(await statusOf(links, "purgeHistoryDeleteUri"), 200);
        if (isPurged) assert.deepEqual(await app.hub.largeValues.list(`${id}/`), []);

        await start("Wait", id, "Running");
        for (const name of NAMES) assert.equal(await statusOf(links, name), 404, name);
        assert.equal((await client.getStatus(id)).runtimeStatus, "Running");
      });
    }
  }
});

test("each link's token opens only its own action", async () => {
  await start("Echo", "expense", "Completed");
  const links = client.createHttpManagementPayload("expense");
  for (const owner of NAMES) {
    const code = new URL(links[owner]).searchParams.get("code");
    const opened = [];
    for (const name of NAMES) {
      const borrowed = { [name]: links[name].replace(/code=.*/, `code=${code}`) };
      if ((await statusOf(borrowed, name)) !== 401) opened.push(name);
    }
    assert.deepEqual(opened, [owner]);
  }
});

test("no link gives history or stack traces, forces a rewind or reaches children", async () => {
  await start("Saga", "trip", "Failed");
  const links = client.createHttpManagementPayload("trip");
  await startUntimed("Wait", "old-trip");
  for (const some of [links, untimedLinks("old-trip")]) {
    assert.equal(await statusOf(some, "statusQueryGetUri", "&showHistory=true"), 401);
    assert.equal((await call("GET", some.statusQueryGetUri.replace("?", "/history?"))).status, 401);
    assert.equal(await statusOf(some, "rewindPostUri", "&force=true"), 401);
    assert.equal(await statusOf(some, "terminatePostUri", "&recursive=true"), 401);
    assert.equal(await statusOf(some, "purgeHistoryDeleteUri", "&recursive=true"), 401);
  }
  assert.doesNotMatch(await (await follow(links, "statusQueryGetUri", "&showDetails=true")).text(), /\.mjs/);
  assert.equal(await statusOf(links, "rewindPostUri"), 409);

  const refused = await call("POST", `instances/trip/rewind?code=${key}`);
  assert.equal(refused.status, 409);
  assert.match((await refused.json()).Message, /activity "Hello"/);
  assert.equal((await call("POST", `instances/trip/rewind?force=true&code=${key}`)).status, 202);
  await app.reaches("trip", "Completed");
});

test("a status link leaves out a stack trace that is part of the failure's message", async () => {
  const microsofts = ' \n {"$type":"System.Exception","Message":"Stack: Error\\n    at app.cjs"}';
  for (const trace of ["\n    at charge (app.cjs:1:1)", microsofts]) {
    const id = await client.startNew("Throw", { input: `Declined\nat once${trace}` });
    await app.reaches(id, "Failed");
    const { output } = await (
      await follow(client.createHttpManagementPayload(id), "statusQueryGetUri")
    ).json();
    assert.equal(output, "Orchestrator function 'Throw' failed: Declined\nat once");
    assert.equal((await (await call("GET", `instances/${id}?code=${key}`)).json()).output, output + trace);
  }
});

test("a restart link gives only the status link of the run that it starts", async () => {
  await start("Echo", "again", "Completed");
  const links = client.createHttpManagementPayload("again");
  const next = await (await follow(links, "restartPostUri", "&restartWithNewInstanceId=false")).json();
  assert.deepEqual(Object.keys(next), ["id", "statusQueryGetUri"]);
  await eventually(async () => assert.equal(await statusOf(next, "statusQueryGetUri"), 200));
  assert.equal(await statusOf(links, "restartPostUri"), 404);
});

test("an id that is reused between a link's check and its action is left alone", async () => {
  const hubClient = await app.open({ hubName: "Main" });
  const cases = [...NAMES.slice(1).map((name) => [name, "linkedRun"]), ["restartPostUri", "status"]];
  for (const [name, afterWhich] of cases) {
    const id = `raced-${name}-${afterWhich}`;
    await start("Echo", id, "Completed");
    const links = client.createHttpManagementPayload(id);
    const racing = Object.create(hubClient);
    let rival;
    racing[afterWhich] = async (...request) => {
      const answer = await hubClient[afterWhich](...request);
      await (/rewind|restart/.test(name) ? start("Fail", id, "Failed") : start("Wait", id, "Running"));
      rival = await app.hub.instances.get(id);
      return answer;
    };
    const caller = app.newCaller({ localDevelopment: false, open: async () => racing });
    const more = name === "restartPostUri" ? "&restartWithNewInstanceId=false" : "";
    assert.ok([400, 404].includes(await statusOf(links, name, more, caller)), id);
    assert.deepEqual(await app.hub.instances.get(id), rival);
  }
});

test("a link keeps to its run in local development too", async () => {
  await start("Echo", "local", "Completed");
  const links = client.createHttpManagementPayload("local");
  await start("Wait", "local", "Running");
  assert.equal(await statusOf(links, "statusQueryGetUri", "", app.newCaller()), 404);
});

test("an event link takes the parameters that a webhook's sender adds", async () => {
  await start("Wait", "hook", "Running");
  assert.equal(await statusOf(client.createHttpManagementPayload("hook"), "sendEventPostUri", "&sig=1"), 202);
});

test("a link of Perdure 0.1 opens no run that began after the format rose, whoever started it", async () => {
  await (await clientFromFormat1()).startNew("Wait", { instanceId: "risen" });
  assert.equal(await statusOf(untimedLinks("risen"), "statusQueryGetUri"), 404);
});

test("a starter's links are for its own run, though another client has since reused the id", async () => {
  let passed = 0;
  const starter = app.newClient({ clock: { ...systemClock, elapsed: () => systemClock.elapsed() + passed } });
  const shown = () => statusOf(starter.createHttpManagementPayload("shared"), "statusQueryGetUri");
  await start("Echo", "shared", "Completed", starter);
  await start("Wait", "shared", "Running");
  passed = 60_000;
  assert.equal(await shown(), 404);
  passed = 300_000;
  assert.equal(await shown(), 202);
});

test("a status link reads its instance's row once", async (t) => {
  await start("Echo", "polled", "Completed");
  const links = client.createHttpManagementPayload("polled");
  const get = t.mock.method(app.hub.instances, "get");
  assert.equal(await statusOf(links, "statusQueryGetUri"), 200);
  assert.equal(get.mock.calls.filter((read) => read.arguments[0] === "polled").length, 1);
});
