// The cases are in tested/. No runner gets a configuration file, nor an option but which files to run.
import assert from "node:assert/strict";
import { before, describe, test } from "node:test";
import { launch } from "../support/app-process.mjs";
import { installedApp, run } from "./packed.mjs";

const JEST = "node_modules/jest/bin/jest.js";
const RUNS = {
  Jest: [[JEST, "jest-"], /Tests: +8 passed, 8 total/],
  "ts-jest": [[JEST, "--preset=ts-jest", "--testRegex=ts-jest-cases"], /Tests: +2 passed, 2 total/],
  Vitest: [["node_modules/vitest/vitest.mjs", "run", "vitest-"], /Tests +4 passed \(4\)/],
  sinon: [["--test-reporter=tap", "sinon-cases.js"], /# pass 3\n/],
};

describe("an app's own tests", () => {
  let root;
  before(() => (root = installedApp("tested")));

  async function check([args, expected]) {
    const { code, output } = await launch(process.execPath, args, { cwd: root, env: { NO_COLOR: "1" } })
      .ended;
    assert.equal(code, 0, output);
    assert.match(output, expected);
  }

  for (const [runner, expectation] of Object.entries(RUNS))
    test(`pass in ${runner}`, () => check(expectation));

  test("pass in Jest 29", () => {
    run(root, "npm", "install", "--no-audit", "--no-fund", "--prefer-offline", "--loglevel=error", "jest@29");
    return check(RUNS.Jest);
  });
});
