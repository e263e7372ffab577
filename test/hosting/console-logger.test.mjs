import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { LogLevels, SEVERITY } from "#src/config/log-levels";
import { createConsoleLogger } from "#src/hosting/console-logger";

function capture(t) {
  const lines = [];
  t.mock.method(console, "log", (line) => lines.push(["out", line.slice(25)]));
  t.mock.method(console, "error", (line) => lines.push(["err", line.slice(25)]));
  return lines;
}

test("any text in a field stays on one printable line, and can be read back", (t) => {
  const lines = capture(t);
  const awkward = fc.constantFrom(
    "\n",
    "\r",
    "\u2028",
    "\u0085",
    "\u001b",
    "\u202e",
    '"',
    "\\",
    " ",
    "é",
    "\ud800",
  );
  const check = (text) => {
    createConsoleLogger().info("Started", { id: text });
    const value = lines.pop()[1].slice("info  Started id=".length);
    assert.doesNotMatch(value, /[\p{Control}\u2028\u202e]/u);
    assert.equal(JSON.parse(value), text);
  };
  fc.assert(fc.property(fc.string({ unit: awkward }), check), { seed: 1 });
});

test("problems go to stderr, further lines are indented, and the level filters", (t) => {
  const lines = capture(t);
  const logger = createConsoleLogger(new LogLevels([{ pattern: "", lowest: SEVERITY.warn }]));
  logger.info("hidden");
  logger.error("Failed\nerror forged", { count: 2, missing: undefined });
  assert.deepEqual(lines, [["err", "error Failed count=2\n    error forged"]]);
});
