import assert from "node:assert/strict";
import { app, EntityId } from "perdure";
import { failureOf, MINUTE, range, retry, scenario, SECOND } from "./scenario.mjs";

const BAD_IDS = [
  "@a",
  "a/b",
  "a\\b",
  "a?b",
  "a#b",
  "a\nb",
  "a\u0000",
  "a\u007f",
  "a\u0085",
  "\ud800",
  "x".repeat(257),
];
const circular = {};
circular.self = circular;

function registerBasics() {
  const echo = app.activity("echo", { handler: (value) => value });
  app.entity("cell", ({ df }) => df.setState(df.getInput()));
  app.orchestration("good", function* () {
    return yield echo("fine");
  });
}

/** Registers an orchestration that gives, for each of `attempts`, the message of what it threw. */
function registerAttempts(attempts) {
  app.orchestration("attempts", function* ({ df }) {
    const messages = [];
    for (const attempt of attempts) {
      try {
        const task = attempt(df);
        if (task) yield task;
        messages.push("It did not fail.");
      } catch (error) {
        messages.push(error.message);
      }
    }
    return messages;
  });
}

scenario("an unknown function is refused by name, or fails only what called it", async (stage) => {
  registerBasics();
  registerAttempts([
    (df) => df.callActivity("nope"),
    (df) => df.callSubOrchestrator("nope"),
    (df) => df.callEntity(new EntityId("nope", "a"), "op"),
    (df) => df.callActivity("nope/\u0000\ud800"),
    (df) => df.callSubOrchestrator("nope".repeat(20_000)),
    (df) => df.callActivity("nope".repeat(20_000)),
  ]);
  const { client, run } = await stage.start();
  await assert.rejects(client.startNew("nope"), /The function 'nope' doesn't exist/);
  await assert.rejects(
    client.signalEntity(new EntityId("nope", "a"), "op"),
    /The function 'nope' doesn't exist/,
  );
  for (const message of await run("attempts")) assert.match(message, /nope|name/);
  const outsider = await stage.start({}, { isWorker: false });
  assert.match((await outsider.fail("nope")).output, /The function 'nope' doesn't exist/);
  assert.equal(await run("GOOD"), "fine");
});

scenario("a bad id or key is refused wherever it is given", async (stage) => {
  registerBasics();
  const badKeys = BAD_IDS.slice(1);
  app.entity("relay", ({ df }) => df.signalEntity(new EntityId("cell", badKeys[df.getInput()]), "set", 1));
  registerAttempts([
    ...BAD_IDS.map((id) => (df) => df.callSubOrchestrator("good", null, id)),
    (df) => df.callSubOrchestrator("good", null, df.instanceId),
    (df) => df.callEntity(new EntityId("cell", "x".repeat(2000)), "set", 1),
    (df) => df.callEntity(new EntityId("x".repeat(2000), "a"), "set", 1),
    (df) => df.lock(new EntityId("cell", "x".repeat(2000))),
    (df) => df.callEntity(new EntityId("cell", "^".repeat(256)), "set", 1),
    (df) => df.callEntity(new EntityId("relay", "a"), "go", badKeys.length - 1),
  ]);
  const { client, run } = await stage.start();
  for (const id of BAD_IDS)
    await assert.rejects(client.startNew("good", { instanceId: id }), {
      name: "RequestError",
      message: /must not/,
    });
  for (const key of badKeys)
    await assert.rejects(client.signalEntity(new EntityId("cell", key), "set", 1), /must not/);
  assert.deepEqual(
    (await run("attempts")).filter((message) => !/must|may not|cannot|not a valid|too long/i.test(message)),
    [],
  );
  assert.equal((await client.getStatusAll()).length, 1);
});

scenario("a value that is not JSON is refused on every path", async (stage) => {
  registerBasics();
  const cell = new EntityId("cell", "a");
  app.activity("bigint", { handler: () => 1n });
  app.entity("awkward", ({ df }) => (df.operationName === "state" ? df.setState(circular) : df.return(1n)));
  app.orchestration("returns", function* () {
    return circular;
  });
  registerAttempts([
    (df) => df.callActivity("echo", circular),
    (df) => df.callActivity("bigint"),
    (df) => df.callSubOrchestrator("good", 1n),
    (df) => df.callSubOrchestrator("returns"),
    (df) => df.callEntity(cell, "set", circular),
    (df) => df.signalEntity(cell, "set", circular),
    (df) => df.callEntity(new EntityId("awkward", "a"), "state"),
    (df) => df.callEntity(new EntityId("awkward", "a"), "result"),
    (df) => df.continueAsNew(circular),
  ]);
  app.orchestration("status", function* ({ df }) {
    df.setCustomStatus(circular);
  });
  const { client, run, fail } = await stage.start();
  const refusal = /cannot be serialised/;
  await assert.rejects(client.startNew("good", { input: circular }), refusal);
  await assert.rejects(client.raiseEvent("any", "event", 1n), refusal);
  await assert.rejects(client.signalEntity(cell, "set", circular), refusal);
  for (const message of await run("attempts")) assert.match(message, refusal);
  assert.match((await fail("status")).output, refusal);
});

scenario("a time that storage cannot hold is refused, and stalls nothing", async (stage) => {
  registerBasics();
  const cell = new EntityId("cell", "a");
  const times = [new Date(NaN), new Date(8.64e15), new Date(-8.64e15), new Date("1500-01-01")];
  app.entity("relay", ({ df }) => df.signalEntity(cell, "set", 1, { deliverAt: times[df.getInput()] }));
  app.orchestration("extreme", function* ({ df }) {
    const [use, index] = df.getInput();
    if (use === "signal") return df.signalEntity(cell, "set", 1, { deliverAt: times[index] });
    if (use === "relay") return yield df.callEntity(new EntityId("relay", "a"), "go", index);
    yield df.Task.any([df.createTimer(times[index]), df.callActivity("echo")]);
  });
  const { client, reach } = await stage.start();
  for (const [index, time] of times.entries()) {
    await assert.rejects(client.startNew("good", { startAt: time }), /valid/);
    await assert.rejects(client.signalEntity(cell, "set", 1, { deliverAt: time }), /valid/);
    for (const use of ["timer", "signal", "relay"])
      await reach(await client.startNew("extreme", { input: [use, index] }), "Completed", "Failed");
  }
  assert.deepEqual(stage.messages(/unreadable/), []);
});

const CELL = new EntityId("cell", "a");
const LONG = "x".repeat(40_000);
const deep = () => JSON.parse(`${"[".repeat(100_000)}${"]".repeat(100_000)}`);
const EXTREME_CALLS = {
  "an endless activity timeout": (df) => df.callActivity("echo", 1, { timeoutMs: Infinity }),
  "an activity timeout that is NaN": (df) => df.callActivity("echo", 1, { timeoutMs: NaN }),
  "an activity timeout in quotes": (df) => df.callActivity("echo", 1, { timeoutMs: "1000" }),
  "an endless event timeout": (df) => df.waitForExternalEvent("e", { timeoutMs: Infinity }),
  "endless retries": (df) => df.callActivityWithRetry("echo", retry(Infinity)),
  "a back-off that is NaN": (df) => df.callActivityWithRetry("nope", retry(3, { backoffCoefficient: NaN })),
  "a back-off that overflows": (df) =>
    df.callActivityWithRetry(
      "nope",
      retry(3, { backoffCoefficient: 1e308, maxRetryIntervalInMilliseconds: Infinity }),
    ),
  "a retry interval of a fraction": (df) =>
    df.callActivityWithRetry("nope", retry(2, { firstRetryIntervalInMilliseconds: 0.5 })),
  "a child's id that is a number": (df) => df.callSubOrchestrator("good", null, 42),
  "a child's version that is a number": (df) => df.callSubOrchestrator("good", null, undefined, 2),
  "a child's version that is null": (df) => df.callSubOrchestrator("good", null, null, null),
  "a child's long version": (df) => df.callSubOrchestrator("good", null, undefined, LONG),
  "a long event name": (df) => df.waitForExternalEvent(LONG),
  "a long operation name": (df) => df.callEntity(CELL, LONG),
  "an operation name that is a number": (df) => df.callEntity(CELL, 7),
  "a lock on many long keys": (df) =>
    df.lock(range(150).map((n) => new EntityId("cell", `${n}`.padEnd(256, "k")))),
  "a deeply nested input": (df) => df.callActivity("echo", deep()),
  "a function as input": (df) => df.callActivity("echo", () => {}),
  "an HTTP call without a URL": (df) => df.callHttp({ method: "GET" }),
};

scenario("extreme arguments work or fail, and never leave an instance stuck", async (stage) => {
  registerBasics();
  app.orchestration("extreme", function* ({ df }) {
    const task = EXTREME_CALLS[df.getInput()](df);
    // These wait for ever by design, so only the commit of the wait is checked.
    const isEndless = /event|overflows/.test(df.getInput());
    yield isEndless
      ? df.Task.any([task, df.createTimer(new Date(df.currentUtcDateTime.getTime() + 10 * SECOND))])
      : task;
  });
  const { client } = await stage.start({ versionMatchStrategy: "None" });
  stage.isChaotic = true;
  for (const input of Object.keys(EXTREME_CALLS)) await client.startNew("extreme", { input });
  await stage.sleep(30 * SECOND);
  const stuck = await client.getStatusBy({ name: "extreme", runtimeStatus: ["Pending", "Running"] });
  assert.deepEqual(
    stuck.map(({ input }) => input),
    [],
  );
  assert.deepEqual(stage.messages(/unreadable/), []);
});

scenario("anything that is thrown fails its task with a message", async (stage) => {
  const hostile = Object.defineProperty(new Error("x"), "message", { get: () => assert.fail("No message.") });
  const thrown = [
    "text",
    42,
    null,
    undefined,
    { code: 1 },
    circular,
    Symbol("s"),
    1n,
    Object.create(null),
    hostile,
    Object.assign(new Error("looped"), { circular, big: 1n }),
  ];
  const raise = (index) => {
    throw thrown[index];
  };
  app.activity("raise", { handler: raise });
  app.entity("raiser", ({ df }) => raise(df.getInput()));
  app.orchestration("raising", function* ({ df }) {
    raise(df.getInput());
  });
  app.orchestration("catching", function* ({ df }) {
    for (const index of thrown.keys()) {
      const tasks = [
        df.callActivity("raise", index),
        df.callSubOrchestrator("raising", index),
        df.callEntity(new EntityId("raiser", "a"), "go", index),
      ];
      for (const task of tasks) assert.match((yield* failureOf(task)).message, /./);
    }
  });
  await (await stage.start()).run("catching");
});

scenario("an orchestrator that is not a generator of tasks fails with the rule it broke", async (stage) => {
  app.orchestration("yields-promise", function* () {
    yield Promise.resolve();
  });
  app.orchestration("async-generator", async function* () {});
  const { fail } = await stage.start();
  for (const name of ["yields-promise", "async-generator"])
    assert.match((await fail(name)).output, /programming constraint violation/);
});

scenario("an unreadable message is set aside whole, and its neighbours are served", async (stage) => {
  registerBasics();
  const base64 = (value) => Buffer.from(JSON.stringify(value)).toString("base64");
  const bodies = [
    { to: "x" },
    { to: "x", messages: [{ kind: "unheard of" }] },
    { to: "x".repeat(2000), messages: [{ kind: "start", runId: "r", rewinds: 0 }] },
  ];
  const texts = [
    "not base64",
    "",
    base64(null),
    base64({ perdure: 1, to: "x", blob: "@messages/damaged" }),
    ...bodies.map((body) => base64({ perdure: 1, body })),
  ];
  const { hub, run } = await stage.start({ storageProvider: { partitionCount: 1 } });
  await hub.largeValues.container.create();
  await hub.largeValues.container.put("@messages/damaged", Buffer.from("not gzip"));
  for (const queue of [...hub.queues.controlQueues, hub.queues.workItemQueue])
    for (const text of texts) await queue.send(text);
  assert.equal(await run("good"), "fine");
  await stage.sleep(MINUTE);
  assert.deepEqual(stage.messages(), []);
  assert.deepEqual(
    stage
      .messages(/unreadable/)
      .map(({ text }) => text)
      .toSorted(),
    [...texts, ...texts].toSorted(),
  );
});

scenario("a message in a newer format is left for a worker that reads it", async (stage) => {
  registerBasics();
  const { hub, run } = await stage.start();
  const text = Buffer.from('{"perdure":999,"body":{}}').toString("base64");
  await hub.queues.controlQueues[0].send(text);
  assert.equal(await run("good"), "fine");
  await stage.sleep(45 * SECOND);
  assert.deepEqual(
    stage.messages().map((message) => message.text),
    [text],
  );
});
