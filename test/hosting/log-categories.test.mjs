import assert from "node:assert/strict";
import { test } from "node:test";
import { mergeHostConfiguration } from "#src/config/host-configuration";
import { readLogLevels, SEVERITY_NAMES } from "#src/config/log-levels";
import { createConsoleLogger } from "#src/hosting/console-logger";
import { Hooks } from "#src/hosting/core/hooks";

const read = (logLevel, env = {}, more = {}) =>
  readLogLevels(mergeHostConfiguration({ logging: { logLevel, ...more } }, env));

test("a category takes the level of its longest match, as in .NET", () => {
  const override = "AzureFunctionsJobHost__logging__logLevel__";
  for (const [logLevel, expected, env] of [
    [{}, "Information"],
    [{ Default: "warning", Host: "Trace" }, "Warning"],
    [{ default: "Warning", Function: "Information" }, "Information"],
    [{ "Function.charge.User": "Debug", "Function.charge": "Error", Function: "None" }, "Debug"],
    [{ "FUNCTION.CH": "Error", Function: "Debug" }, "Error"],
    [{ "Function.*.User": "Critical", "Function.ch": "Debug" }, "Critical"],
    [{ "Function.*.Other": "None", unction: "None" }, "Information"],
    [{ Functi: "Error", "*.User": "Debug" }, "Debug"],
    [{ "*.User": "Debug", Functi: "Error" }, "Debug"],
    [{ default: 4, Function: "" }, "Error"],
    [{ Function: "Error" }, "Trace", { [`${override}function`]: "Trace" }],
    [{ Function: "Error" }, "None", { [`${override}Function.charge`]: "None" }],
  ]) {
    const { levels, warnings } = read(logLevel, env);
    const level = SEVERITY_NAMES[levels.lowestIn("Function.charge.User")];
    assert.deepEqual([level, warnings], [expected, []], JSON.stringify(logLevel));
  }
});

test("a level that can have no effect is reported", () => {
  const { levels, warnings } = read(
    { default: "Verbose", "*.charge.*": "None", Function: { charge: "None" } },
    {},
    { console: { isEnabled: true }, ApplicationInsights: { logLevel: { default: "None" } } },
  );
  assert.deepEqual(levels.rules, []);
  assert.deepEqual(
    warnings.map((text) => text.split(" is ignored")[0]),
    [
      "logging.logLevel.default",
      "logging.logLevel.*.charge.*",
      "logging.logLevel.Function.charge",
      "logging.ApplicationInsights.logLevel",
    ],
  );
});

/** Gives a logger under the host, and the entries that the host would make of its lines, before filtering them. */
function underHost(t, logLevel) {
  const entries = [];
  const reader = (levelOf) => (text) =>
    entries.push(...text.split("\n").map((line) => [levelOf(line), line.slice(25)]));
  const ofStderr = (line) => (/warn/i.test(line) ? "Warning" : /error/i.test(line) ? "Error" : "Information");
  t.mock.method(
    console,
    "log",
    reader(() => "Information"),
  );
  t.mock.method(console, "error", reader(ofStderr));
  const logger = createConsoleLogger(read(logLevel).levels, { underHost: true });
  const userLog = (functionName, level, message) =>
    new Hooks().log(logger, { level, message, invocationContext: { functionName } });
  return { logger, userLog, entries };
}

test("a function's lines are filtered by its name, at each of the host's levels", (t) => {
  const { logger, userLog, entries } = underHost(t, {
    "Function.a": "Debug",
    "Function.b.User": "Critical",
    "Function.c": "None",
  });
  for (const name of ["a", "b", "c"]) {
    for (const level of ["trace", "debug", "error", "critical"]) userLog(name, level, `${name} ${level}`);
    logger.error("The function failed", { function: name });
  }
  assert.deepEqual(
    entries.map(([, text]) => text.slice(6)),
    [
      "a debug",
      "a error",
      "a critical",
      "The function failed function=a",
      "b critical",
      "The function failed function=b",
    ],
  );
});

test("the host reads each entry whole and at its level, whatever its words", (t) => {
  const { logger, entries } = underHost(t, {});
  logger.error("Failed\n    at sendWarning", { name: "warn" });
  logger.warn("Slow\nno error yet");
  logger.info("A warning of an error\nis information");
  assert.deepEqual(entries, [
    ["Error", String.raw`error Failed name=w\u0061rn\n    at sendW\u0061rning`],
    ["Warning", String.raw`warn  Slow\nno error yet`],
    ["Information", String.raw`info  A warning of an error\nis information`],
  ]);
});

test("a line that its category asks for passes the host's filter for the console, or the log says why not", (t) => {
  const advice = /Add "Host.Function.Console": "Information"/;
  const logged = (logLevel) => {
    const { userLog, entries } = underHost(t, logLevel);
    userLog("charge", "information", "charged");
    t.mock.restoreAll();
    return entries;
  };
  const [notice, raised] = logged({ default: "Warning", Function: "Information" });
  assert.match(notice[1], advice);
  assert.deepEqual([notice[0], raised], ["Warning", ["Warning", "info  charged sentAs=warning"]]);

  const [loss, unraised] = logged({ default: "Error", "Function.charge": "Debug" });
  assert.match(loss[1], advice);
  assert.deepEqual([loss[0], unraised[0]], ["Error", "Information"]);

  const advised = { default: "Error", Function: "Debug", "Host.Function.Console": "Information" };
  assert.deepEqual(logged(advised), [["Information", "info  charged"]]);
  assert.deepEqual(logged({ default: "Warning", "Host.Results": "Information" }), []);
});
