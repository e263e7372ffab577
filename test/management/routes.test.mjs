import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { BASE_URL, eventually, startManagedApp } from "../support/managed-app.mjs";
import { smallFunctions } from "../support/small-functions.mjs";

const app = await startManagedApp(smallFunctions, { storeInputsInOrchestrationHistory: true });
const call = app.newCaller();
after(app.stop);

const statusOf = async (...request) => (await call(...request)).status;
const bodyOf = async (...request) => (await call(...request)).json();
const raw = (body, type = "application/json") => ({ body, headers: { "content-type": type } });

async function started(name, instanceId, runtimeStatus, json) {
  assert.equal(await statusOf("POST", `orchestrators/${name}/${instanceId}`, { json }), 202);
  await app.reaches(instanceId, runtimeStatus);
}

async function assertAnswer(responding, status, body) {
  const response = await responding;
  const text = await response.text();
  assert.equal(response.status, status, text);
  if (body instanceof RegExp) assert.match(JSON.parse(text).Message, body);
  else assert.equal(text, body);
}

async function allPages(path) {
  const pages = [];
  let token;
  do {
    const response = await call("GET", path, { headers: token && { "x-ms-continuation-token": token } });
    pages.push(await response.json());
    token = response.headers.get("x-ms-continuation-token");
  } while (token);
  return pages;
}

describe("starting", () => {
  test("answers 202 with links that work", async () => {
    const response = await call("POST", "orchestrators/Wait");
    const links = await response.json();
    assert.equal(response.status, 202);
    assert.equal(response.headers.get("location"), links.statusQueryGetUri);
    assert.equal(response.headers.get("retry-after"), "10");
    assert.match(response.headers.get("content-type"), /^application\/json(; charset=utf-8)?$/);
    assert.equal(links.rewindPostUri, undefined);
    await assertAnswer(
      call("POST", links.sendEventPostUri.replace("{eventName}", "go"), { json: 7 }),
      202,
      "",
    );
    await eventually(async () => assert.equal((await bodyOf("GET", links.statusQueryGetUri)).output, 7));
  });

  test("with a timeout gives the output, the status of a failure, or the links", async () => {
    const waiting = "?timeout=10&pollingInterval=1";
    await assertAnswer(call("POST", `orchestrators/Greet${waiting}`, { json: "Rome" }), 200, '"Hello Rome"');
    const failed = await call("POST", `orchestrators/Fail${waiting}`);
    assert.deepEqual([failed.status, (await failed.json()).runtimeStatus], [200, "Failed"]);
    assert.equal(await statusOf("POST", "orchestrators/Wait?timeout=0.02"), 202);
  });

  test("refuses bad JSON, names, ids, times and ids in use", async () => {
    await assertAnswer(call("POST", "orchestrators/Echo", raw("{nope")), 400, /Invalid JSON/);
    await assertAnswer(
      call("POST", "orchestrators/Echo", raw(Buffer.from('"é"', "latin1"))),
      400,
      /not UTF-8/,
    );
    await assertAnswer(call("POST", "orchestrators/Nobody"), 400, /Nobody/);
    await assertAnswer(call("POST", "orchestrators/Echo/a%2Fb"), 400, /must not contain/);
    await assertAnswer(call("POST", "orchestrators/Echo?startAt=tomorrow"), 400, /startAt/);
    await started("Wait", "taken", "Running");
    await assertAnswer(call("POST", "orchestrators/Wait/taken"), 409, /already exists/);
    await started("Echo", "used", "Completed");
    assert.equal(await statusOf("POST", "orchestrators/Echo/used?onlyIfNew=true"), 409);
  });

  test("with timeoutMs fails the instance at its deadline, and refuses a bad one", async () => {
    const late = await bodyOf("POST", "orchestrators/Wait/late?timeoutMs=20&timeout=10&showDetails=true");
    assert.deepEqual([late.details.timeoutMs, late.failureDetails.ErrorType], [20, "TimeoutError"]);
    const { historyEvents } = await bodyOf("GET", "instances/late?showHistory=true");
    assert.equal(historyEvents.find(({ EventType }) => EventType === "CancelRequested").TimeoutMs, 20);
    for (const bad of ["0", "-1", "1.5", "soon", "9".repeat(20), "9".repeat(400)])
      await assertAnswer(call("POST", `orchestrators/Wait/never?timeoutMs=${bad}`), 400, /timeoutMs must be/);
    assert.equal(await statusOf("GET", "instances/never"), 404);
  });

  test("stores the body as it came, but for a byte order mark", async () => {
    const deep = "[".repeat(50_000) + "]".repeat(50_000);
    for (const json of ["12345678901234567890", deep]) {
      const { id } = await bodyOf("POST", "orchestrators/Wait?startAt=2999-01-01", raw(`\uFEFF${json}\r\n`));
      assert.ok((await (await call("GET", `instances/${id}`)).text()).includes(`"input":${json},`));
    }
  });

  test("refuses a body past 64 MiB without reading all of it", async () => {
    const declared = { body: "1", headers: { "content-length": String(65 * 2 ** 20) } };
    await assertAnswer(call("POST", "orchestrators/Echo", declared), 413, /64 MiB/);
    const chunk = new Uint8Array(2 ** 22);
    const endless = new ReadableStream({ pull: (controller) => controller.enqueue(chunk) });
    await assertAnswer(call("POST", "orchestrators/Echo", { body: endless, duplex: "half" }), 413, /64 MiB/);
  });

  test("passes on the caller's trace", async () => {
    const traceparent = `00-${"a".repeat(32)}-${"b".repeat(16)}-01`;
    const { id } = await bodyOf("POST", "orchestrators/Wait", { headers: { traceparent } });
    assert.equal((await app.hub.instances.get(id)).traceParent, traceparent);
  });

  test("restarts under a new, the same or a chosen id", async () => {
    await started("Echo", "source", "Completed", "again");
    assert.match((await bodyOf("POST", "instances/source/restart")).id, /^[\da-f]{32}$/);
    assert.equal(
      (await bodyOf("POST", "instances/source/restartWithOptions?newInstanceId=copy&version=3")).id,
      "copy",
    );
    assert.equal((await app.reaches("copy", "Completed")).version, "3");
    await assertAnswer(
      call("POST", "instances/source/restart?restartWithNewInstanceId=False&timeout=10"),
      200,
      '"again"',
    );
    await assertAnswer(call("POST", "instances/nobody/restart"), 400, /nobody/);
    await assertAnswer(call("POST", "instances/source/restartWithOptions"), 400, /newInstanceId/);
  });
});

describe("status", () => {
  test("of a finished instance has its fields in order, and whole seconds", async () => {
    await started("Greet", "done", "Completed", "Bern");
    const response = await call("GET", "instances/done");
    const body = await response.json();
    assert.equal(response.status, 200);
    assert.match(body.createdTime, /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
    assert.deepEqual(Object.entries(body), [
      ["name", "Greet"],
      ["instanceId", "done"],
      ["runtimeStatus", "Completed"],
      ["input", "Bern"],
      ["customStatus", { step: 1 }],
      ["output", "Hello Bern"],
      ["createdTime", body.createdTime],
      ["lastUpdatedTime", body.lastUpdatedTime],
    ]);
    const bare = await bodyOf("GET", "instances/done?showInput=false&showOutput=false");
    assert.deepEqual([bare.input, bare.output], [null, null]);
    await assertAnswer(call("GET", "instances/nobody"), 404, "");
  });

  test("of an unfinished one is 202, with its version and what it waits for", async () => {
    await call("POST", "orchestrators/Wait/busy?version=4");
    const response = await call("GET", "instances/busy?showInput=true");
    assert.equal(response.status, 202);
    assert.equal(response.headers.get("location"), `${BASE_URL}/instances/busy?showInput=true`);
    assert.equal(response.headers.get("retry-after"), "5");
    assert.equal((await response.json()).version, "4");
    await eventually(async () =>
      assert.match((await bodyOf("GET", "instances/busy")).waitingFor.join(), /go/),
    );
  });

  test("of a failed one is 500 only on request", async () => {
    await started("Fail", "failed", "Failed");
    assert.equal(await statusOf("GET", "instances/failed"), 200);
    assert.equal(await statusOf("GET", "instances/failed?returnInternalServerErrorOnFailure=true"), 500);
  });

  test("folds settled calls into their outcomes in the history", async () => {
    await started("Tour", "tour", "Running", { a: 1 });
    const read = async (query = "") =>
      (await bodyOf("GET", `instances/tour?showHistory=true${query}`)).historyEvents;
    await eventually(async () => assert.equal((await read()).at(-1).EventType, "TimerFired"));
    await call("POST", "instances/tour/raiseEvent/go", { json: [1] });
    await app.reaches("tour", "Completed");
    const [start, child, failure, timer, fired, event, end, ...rest] = await read("&showHistoryOutput=true");
    assert.deepEqual(rest, []);
    assert.deepEqual(start, {
      EventType: "ExecutionStarted",
      FunctionName: "Tour",
      Input: '{"a":1}',
      Timestamp: start.Timestamp,
    });
    assert.deepEqual(
      [child.EventType, child.FunctionName, child.Input, child.Result],
      ["SubOrchestrationInstanceCompleted", "Echo", '"inner"', "inner"],
    );
    assert.ok(child.ScheduledTime <= child.Timestamp);
    assert.deepEqual(
      [failure.EventType, failure.FunctionName, failure.FailureDetails.ErrorType],
      ["TaskFailed", "FailOnce", "RangeError"],
    );
    assert.deepEqual([timer.EventType, fired.FireAt], ["TimerCreated", timer.FireAt]);
    assert.deepEqual([event.Name, event.Input, end.OrchestrationStatus], ["go", "[1]", "Completed"]);
    assert.ok((await read("&showInput=false")).every((shown) => !("Input" in shown || "Result" in shown)));
  });

  test("the raw history comes in slices, with long values cut on request", async () => {
    await started("Greet", "sliced", "Completed", "x".repeat(100));
    const whole = await bodyOf("GET", "instances/sliced/history");
    assert.equal(whole.events.length, whole.length);
    assert.deepEqual(await bodyOf("GET", "instances/sliced/history?from=2&top=3"), {
      ...whole,
      events: whole.events.slice(2, 5),
    });
    const [start] = (await bodyOf("GET", "instances/sliced/history?from=1&top=1&maxValueLength=4")).events;
    assert.deepEqual([start.type, start.input, start.truncated], ["ExecutionStarted", '"xxx', true]);
    assert.equal(await statusOf("GET", "instances/nobody/history"), 404);
  });

  test("lists page and filter", async () => {
    for (const id of ["pé-1", "pé-2", "pé-3"]) await started("Echo", id, "Completed");
    await call("POST", "orchestrators/Wait/pé-4?version=9");
    await app.reaches("pé-4", "Running");
    const ids = async (query) =>
      (await allPages(`instances?instanceIdPrefix=pé-&${query}`)).map((page) =>
        page.map(({ instanceId }) => instanceId.at(-1)).join(""),
      );
    assert.deepEqual(await ids("top=3"), ["123", "4"]);
    assert.deepEqual(await ids("runtimeStatus=Failed,Running&runtimeStatus=Pending"), ["4"]);
    assert.deepEqual(await ids("name=Echo"), ["123"]);
    assert.deepEqual(await ids("version=9"), ["4"]);
    assert.deepEqual(await ids("createdTimeFrom=2999-01-01T00:00:00+01:00"), [""]);
    assert.deepEqual(await ids("createdTimeTo=2001-01-01"), [""]);
    assert.equal(
      await statusOf("GET", "instances", { headers: { "x-ms-continuation-token": "garbled" } }),
      400,
    );
  });
});

describe("commands", () => {
  test("an event is checked for its instance first, then for its body", async () => {
    const raise = (id, init) => call("POST", `instances/${id}/raiseEvent/go`, init);
    await started("Wait", "listener", "Running");
    await assertAnswer(raise("nobody", raw("{")), 404, "");
    await assertAnswer(raise("listener", raw("{")), 400, /Invalid JSON/);
    await assertAnswer(raise("listener", raw("")), 400, /Invalid JSON/);
    await assertAnswer(raise("listener", raw("1", "text/plain")), 400, /application\/json/);
    await assertAnswer(raise("listener", raw("1", "Application/JSON; charset=utf-8")), 202, "");
    await app.reaches("listener", "Completed");
    await assertAnswer(raise("listener", raw("{")), 410, "");
    await assertAnswer(raise("listener", raw("1")), 410, "");
  });

  test("suspend, resume, terminate and rewind answer by the instance's state", async () => {
    const post = (command) => call("POST", `instances/steered/${command}?reason=a%26b`);
    for (const command of ["suspend", "resume", "terminate", "rewind"])
      await assertAnswer(post(command), 404, "");
    await started("Wait", "steered", "Running");
    await assertAnswer(post("resume"), 409, /\w/);
    await assertAnswer(post("rewind"), 409, /\w/);
    await assertAnswer(post("suspend"), 202, "");
    await app.reaches("steered", "Suspended");
    await assertAnswer(post("suspend"), 409, /\w/);
    await assertAnswer(post("resume"), 202, "");
    await assertAnswer(post("terminate"), 202, "");
    assert.equal((await app.reaches("steered", "Terminated")).output, "a&b");
    for (const command of ["suspend", "resume", "terminate", "rewind"])
      await assertAnswer(post(command), 410, "");

    await started("Flaky", "rewound", "Failed");
    await assertAnswer(call("POST", "instances/rewound/rewind"), 202, "");
    await app.reaches("rewound", "Completed");
  });

  test("cancel reaches children, and leaves instances that can be listed and purged", async () => {
    await assertAnswer(call("POST", "instances/dropped/cancel"), 404, "");
    const { cancelPostUri } = await bodyOf("POST", "orchestrators/Parent/dropped");
    await app.reaches("dropped-child", "Running");
    await assertAnswer(call("POST", "instances/dropped/cancel?recursive=true"), 400, /recursive/);
    await assertAnswer(call("POST", `instances/dropped/cancel?reason=${"x".repeat(20_000)}`), 413, /reason/);
    await assertAnswer(call("POST", cancelPostUri.replace("{text}", "a%26b")), 202, "");
    await app.reaches("dropped", "Canceled");
    const query = "showHistory=true&showHistoryOutput=true&returnInternalServerErrorOnFailure=true";
    const response = await call("GET", `instances/dropped?${query}`);
    const { output, historyEvents } = await response.json();
    assert.deepEqual([response.status, output], [200, "a&b"]);
    assert.deepEqual(
      historyEvents
        .slice(1)
        .map((event) => [event.EventType, event.FailureDetails?.ErrorType ?? event.Reason ?? event.Result]),
      [
        ["CancelRequested", "a&b"],
        ["SubOrchestrationInstanceFailed", "CanceledError"],
        ["ExecutionCompleted", "a&b"],
      ],
    );
    for (const command of ["cancel", "rewind"])
      await assertAnswer(call("POST", `instances/dropped/${command}`), 410, "");
    const filter = "instances?runtimeStatus=Canceled&createdTimeFrom=2001-01-01";
    assert.equal((await bodyOf("GET", filter)).length, 2);
    await assertAnswer(call("DELETE", filter), 200, '{"instancesDeleted":2}');
  });

  test("purge by id counts what it deleted", async () => {
    await started("Parent", "family", "Running");
    await app.reaches("family-child", "Running");
    await assertAnswer(call("DELETE", "instances/family?recursive=true"), 200, '{"instancesDeleted":2}');
    await assertAnswer(call("DELETE", "instances/family"), 404, "");
  });

  test("purge by filter refuses a filter that it cannot read in full", async () => {
    await started("Echo", "old-1", "Completed");
    const purge = (query) => call("DELETE", `instances/?instanceIdPrefix=old-&${query}`);
    const unbounded = await purge("");
    assert.deepEqual([unbounded.status, typeof (await unbounded.json())], [400, "string"]);
    await assertAnswer(purge("createdTimeFrom=2001-01-01&runtimeStatus=failed"), 400, /not a runtime status/);
    await assertAnswer(purge("createdTimeFrom=2001-01-01&createdTimeTo=yesterday"), 400, /createdTimeTo/);
    await assertAnswer(purge("createdTimeFrom=2001-01-01&runtimeStatus=Running"), 404, "");
    await assertAnswer(
      purge("createdTimeFrom=2001-01-01&runtimeStatus=Completed"),
      200,
      '{"instancesDeleted":1}',
    );
  });
});

describe("entities", () => {
  const hasState = (path, state) =>
    eventually(async () => assert.deepEqual(await bodyOf("GET", path), state));

  test("are signalled, read, listed and deleted", async () => {
    await assertAnswer(call("GET", "entities/Log/Key"), 404, "");
    await assertAnswer(call("POST", "entities/Log/Key?op=json", { json: { a: 1 } }), 202, "");
    await call("POST", "entities/LOG/Key?op=text", raw("{plain", "text/plain"));
    await call("POST", "entities/log/$");
    await hasState("entities/log/Key", [
      ["json", { a: 1 }],
      ["text", "{plain"],
    ]);
    await hasState("entities/log/$", [["", null]]);

    const listed = (await allPages("entities/Log?top=1")).flat();
    assert.deepEqual(
      listed.map(({ entityId }) => entityId),
      [
        { name: "log", key: "" },
        { name: "log", key: "Key" },
      ],
    );
    assert.deepEqual(Object.keys(listed[0]), ["entityId", "lastOperationTime"]);
    assert.deepEqual((await bodyOf("GET", "entities?fetchState=true"))[0].state, [["", null]]);
    assert.deepEqual(await bodyOf("GET", "entities?lastOperationTimeTo=2001-01-01"), []);

    await assertAnswer(call("DELETE", "entities/log/Key"), 202, "");
    await eventually(() => assertAnswer(call("GET", "entities/log/Key"), 404, ""));
    assert.equal((await bodyOf("GET", "entities")).length, 1);
  });

  test("refuse bad JSON, keys and names", async () => {
    assert.equal(await statusOf("POST", "entities/Log/x", raw("{")), 400);
    assert.equal(await statusOf("POST", "entities/Log/a%23b"), 400);
    assert.equal(await statusOf("POST", "entities/Nobody/x"), 400);
  });
});

describe("the hub", () => {
  test("names its functions, and reports its health", async () => {
    assert.deepEqual((await bodyOf("GET", "functions")).entities, ["Log"]);
    const { partitions, workers } = await bodyOf("GET", "health");
    assert.deepEqual(
      partitions.map(({ owner }) => owner),
      Array(4).fill(workers[0].id),
    );
    await assertAnswer(call("GET", "health?taskHub=Other"), 400, /own task hub/);
  });

  test("counts unfinished instances by version, in the hub that is named", async () => {
    for (const version of ["1", "2", "2", ""])
      await call("POST", `orchestrators/Wait?taskHub=Other&version=${version}`);
    await call("POST", "orchestrators/Echo?taskHub=Other&timeout=10");
    const counts = (await allPages("versions?taskHub=Other")).flat();
    assert.deepEqual(
      new Set(counts.map(({ name, version, unfinished }) => `${name} ${version}: ${unfinished}`)),
      new Set(["Wait 1: 1", "Wait 2: 2", "Wait null: 1"]),
    );
  });

  test("makeprimary takes any method, and needs the app lease", async () => {
    await assertAnswer(call("PUT", "makePrimary"), 200, "");
    await assertAnswer(app.newCaller({ makePrimary: undefined })("POST", "makeprimary"), 500, /useAppLease/);
  });
});

describe("addresses", () => {
  test("fixed words and query names ignore case, while ids do not", async () => {
    await call("POST", "/API/DurableTask/ORCHESTRATORS/wait/RaiseEvent?VERSION=5");
    assert.equal((await bodyOf("GET", "Instances/RaiseEvent/")).version, "5");
    assert.equal(await statusOf("POST", "Instances/RaiseEvent/RAISEEVENT/go", { json: 1 }), 202);
    assert.equal(await statusOf("GET", "instances/raiseevent"), 404);
  });

  test("an id is decoded once", async () => {
    for (const id of ["100%", "%41", "a%2Fb", "a+b c", "it's", "😀", "{text}"]) {
      const links = await bodyOf("POST", `orchestrators/Wait/${encodeURIComponent(id)}`);
      assert.equal((await bodyOf("GET", links.statusQueryGetUri)).instanceId, id);
    }
  });

  test("an unknown route or method is 404", async () => {
    for (const [method, path] of [
      ["GET", "nothing"],
      ["GET", "orchestrators/Echo"],
      ["PUT", "instances/x"],
      ["GET", "/api/durabletaskx/instances"],
    ]) {
      await assertAnswer(call(method, path), 404, "");
    }
  });

  test("links follow forwarding headers only when told to", async () => {
    async function linkOrigin(useForwardedHost, headers) {
      const caller = app.newCaller({ useForwardedHost });
      const response = await caller("POST", `orchestrators/Echo?code=${app.hub.format.secret}`, { headers });
      return new URL(response.headers.get("location")).origin;
    }
    const proxied = { "x-forwarded-host": "shop.example, inner", "x-forwarded-proto": "https" };
    assert.equal(await linkOrigin(false, proxied), "http://localhost:7071");
    assert.equal(await linkOrigin(true, proxied), "https://shop.example");
    assert.equal(
      await linkOrigin(true, { forwarded: 'for=x;Host="a.example:8443";proto=https' }),
      "https://a.example:8443",
    );
    assert.equal(await linkOrigin(true, { "x-forwarded-host": "not a host" }), "http://localhost:7071");
  });
});
