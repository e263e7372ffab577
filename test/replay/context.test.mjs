import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { compareVersions } from "#src/api/versions";
import { describeFailure, reviveFailure, setExceptionPropertiesProvider } from "#src/replay/failures";
import { createOrchestrationLog } from "#src/replay/log";
import { Run, START } from "./run.mjs";

test("the context describes the instance, and hands its input over unchanged", () => {
  function* describe(df) {
    return [df.name, df.instanceId, df.parentInstanceId, df.version, typeof df.getInput()?.Timestamp];
  }
  assert.deepEqual(new Run(describe).output, ["checkout", "order-1", null, null, "undefined"]);
  const start = {
    version: "2",
    parent: { instanceId: "p" },
    input: '{"Timestamp":"2024","hasOwnProperty":1}',
  };
  assert.deepEqual(new Run(describe, start).output, ["checkout", "order-1", "p", "2", "string"]);
});

test("newGuid gives the values of durable-functions, and the clock never goes back", () => {
  const run = new Run(function* (df) {
    const guids = [df.newGuid("abc"), df.newGuid("abc"), df.newGuid()];
    yield df.callActivity("a");
    guids.push(df.newGuid("abc"));
    yield df.callActivity("b");
    return [...guids, df.newGuid("é☃")];
  });
  run.now = START + 1500;
  run.complete(0).now = START;
  assert.deepEqual(run.complete(1).output, [
    "8a8d618e-31a8-5816-b7bd-5e13c3bd6758",
    "66b0ea18-6b60-51b5-8b5d-01d0225d15b4",
    "456c7448-1e70-5d83-b143-3fc71860098e",
    "bf546fff-4ac6-5ef6-8c5f-0295ecb96986",
    "759c41fd-cb83-5e6c-aa29-e3c019884871",
  ]);
});

test("under format 2, newGuid differs between instances and executions, and is the same on replay", () => {
  function* guids(df) {
    const first = [df.newGuid("order"), df.newGuid("order"), df.newGuid(), df.newGuid(df.instanceId)];
    yield df.callActivity("a");
    return first;
  }
  const starts = [{}, { instanceId: "order-2" }, { executionId: "run2" }];
  const all = starts.flatMap(
    (start) => new Run(guids, { ...start, options: { format: 2 } }).complete(0).output,
  );
  assert.equal(new Set(all).size, 12);
  // Running executions depend on this value.
  assert.equal(all[0], "5ca0a69b-1d10-5974-90e9-f2f768c48f55");
});

test("an execution keeps the rules of its first episode, whatever later workers would begin with", () => {
  function* observe(df) {
    yield df.callActivity("a");
    return [df.newGuid("order"), compareVersions("9", "10")];
  }
  const outputs = [1, 2].map((format) => {
    const begun = new Run(observe, { options: { format } });
    const other = 3 - format;
    const later = ["OrchestratorStarted", "OrchestratorCompleted"].map((type) => ({
      type,
      timestamp: START,
      format: other,
    }));
    const resumed = new Run(observe, { history: [...begun.history, ...later], options: { format: other } });
    assert.deepEqual(resumed.complete(0).output, begun.complete(0).output);
    return resumed.output;
  });
  assert.notEqual(outputs[0][0], outputs[1][0]);
  assert.deepEqual([outputs[0][1], outputs[1][1]], [1, -1]);
});

test("the log is silent on replay, unless replays are traced", () => {
  for (const [traceReplays, expected] of [
    [false, []],
    [true, ["before", "after"]],
  ]) {
    const lines = [];
    const write = (line) => lines.push(line);
    const run = new Run(function* (df) {
      df.log = createOrchestrationLog(df, { log: write, warn: write }, traceReplays);
      df.log("before");
      yield df.callActivity("a");
      df.log.warn("after");
    }).complete(0);
    assert.ok(lines.includes("before") && lines.includes("after"));
    lines.length = 0;
    run.restore();
    assert.deepEqual(lines, expected);
  }
});

test("a custom status keeps falsy values, and fails the instance when too long", () => {
  const withStatus = (status) =>
    new Run(function* (df) {
      yield df.callActivity("a");
      df.setCustomStatus(status);
    });
  assert.equal(withStatus(0).episode.customStatus, undefined);
  const stored = [0, false, "", undefined].map(
    (status) => withStatus(status).complete(0).episode.customStatus,
  );
  assert.deepEqual(stored, ["0", "false", '""', "null"]);
  assert.equal(withStatus("x".repeat(8701)).complete(0).output, null);
  assert.match(withStatus("x".repeat(8702)).complete(0).failure.errorMessage, /limit is 16 KB/);
});

test("a bad yield, an async generator and the action limit fail the instance, and cannot be caught", () => {
  const guarded = (makeTask) =>
    function* (df) {
      try {
        yield makeTask(df);
      } catch {
        return "caught";
      }
    };
  const violations = [guarded(() => 5), guarded(() => undefined), async function* () {}, () => 5];
  for (const orchestrator of violations) {
    assert.match(
      new Run(orchestrator).failure.errorMessage,
      /^Durable Functions programming constraint violation/,
    );
  }
  const fanOut = guarded((df) => df.Task.all(["a", "b", "c"].map((name) => df.callActivity(name))));
  assert.equal(new Run(fanOut, { options: { maxActions: 3 } }).asked.length, 3);
  const over = new Run(fanOut, { options: { maxActions: 2 } });
  assert.match(over.failure.errorMessage, /maxOrchestrationActions/);
  assert.deepEqual(over.asked, []);
});

test("changed code is reported with the position, the recorded call and the attempted one", () => {
  const steps = (...names) =>
    function* (df) {
      for (const name of names) yield df.callActivity(name);
    };
  const failureAfter = (...names) =>
    new Run(steps("a", "b")).complete(0).deploy(steps(...names)).execution.replayFailure;
  assert.equal(failureAfter("A", "b", "c"), undefined);
  assert.match(
    failureAfter("a", "x").errorMessage,
    /action 1 .*has activity "b", but the code asked for activity "x"/,
  );
  assert.match(failureAfter("a").errorMessage, /has activity "b", but the code had ended/);
});

test("describeFailure is bounded, and survives anything thrown", () => {
  const loop = new Error("x".repeat(1e6));
  loop.cause = loop;
  Object.assign(loop, {
    big: "y".repeat(1e6),
    code: 7,
    amount: 1n,
    request: new URL("https://example.test"),
  });
  const { errorMessage, properties, innerFailure } = describeFailure(loop);
  assert.ok(errorMessage.length < 140_000);
  const { big, ...others } = properties;
  assert.ok(big.length < 70_000);
  assert.deepEqual([others, innerFailure], [{ code: 7, amount: "1", shortenedMembers: ["big"] }, undefined]);

  const deep = Array.from({ length: 1000 }).reduce((cause) => new Error("wrapped", { cause }), "root");
  assert.equal(JSON.stringify(describeFailure(deep)).match(/innerFailure/g).length, 8);

  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  const messages = [proxy, null, 0, { reason: 1 }, Symbol("s")].map(
    (thrown) => describeFailure(thrown).errorMessage,
  );
  assert.deepEqual(messages, ["Unknown error", "Unknown error", "0", '{"reason":1}', "Symbol(s)"]);
});

test("a failure is the same after passing through an orchestrator, and a provider adds to it", (t) => {
  t.after(() => setExceptionPropertiesProvider(undefined));
  const error = Object.assign(new TypeError("outer", { cause: new Error("inner") }), { code: 7 });
  assert.deepEqual(
    describeFailure(reviveFailure(describeFailure(error), "charge", 0)),
    describeFailure(error),
  );
  setExceptionPropertiesProvider({ getExceptionProperties: () => ({ tenant: "a" }) });
  assert.deepEqual(describeFailure(error).properties, { tenant: "a", code: 7 });
  setExceptionPropertiesProvider({ getExceptionProperties: () => assert.fail() });
  assert.deepEqual(describeFailure(error).properties, { code: 7 });
});

test("compareVersions orders leading numbers by number, and the rest as text", () => {
  const older = [
    [null, "0"],
    ["1.9", "1.10"],
    ["1.0", "1.0.0"],
    ["9", "10"],
    ["9.5", "10"],
    ["1", "1.0"],
    ["9-beta", "10"],
    ["1.0-beta", "2.0"],
    ["9007199254740992", "9007199254740993"],
    ["99999999999", "100000000000"],
    ["v10", "v9"],
    ["1.0.0", "1.0.0-beta"],
  ];
  for (const [a, b] of older) assert.deepEqual([compareVersions(a, b), compareVersions(b, a)], [-1, 1]);
  for (const [a, b] of [
    [undefined, " "],
    ["V1", "v1"],
    ["1.01", "1.1"],
  ])
    assert.equal(compareVersions(a, b), 0);
});

test("compareVersions is one consistent order over mixed forms", () => {
  const version = fc.array(fc.constantFrom("1", "9", "10", "0", ".", "-", "x", " "), { maxLength: 5 });
  const property = fc.property(
    fc.array(
      version.map((parts) => parts.join("")),
      { minLength: 30 },
    ),
    (versions) => {
      const sorted = versions.toSorted(compareVersions);
      return sorted.every((a, index) =>
        sorted.slice(index).every((b) => compareVersions(a, b) <= 0 && compareVersions(b, a) >= 0),
      );
    },
  );
  fc.assert(property, { seed: 1 });
});
