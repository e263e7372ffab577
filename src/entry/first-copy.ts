import type * as library from "../index";
import type * as functionsApp from "../registration/functions-app";
import type * as testing from "../testing/index";

// A process gets several copies of Perdure from a bundle for each function, from the command line beside a bundle,
// or from a package installed under two names. Only the first is loaded, and the others give out its exports. So
// there is one table of functions, one engine, and one of each class.

const { version } = require("../../../package.json") as { version: string };
const FIRST_COPY: unique symbol = Symbol.for("perdure.firstCopy");

export interface Copy {
  readonly version: string;
  library(): typeof library;
  testing(): typeof testing;
  functionsApp(): typeof functionsApp;
}

/** It keeps no module, so that a test runner which resets its modules gets fresh ones. */
const thisCopy: Copy = {
  version,
  library: () => require("../index"),
  testing: () => require("../testing/index"),
  functionsApp: () => require("../registration/functions-app"),
};

export function firstCopy(): Copy {
  const first = ((globalThis as { [FIRST_COPY]?: Copy })[FIRST_COPY] ??= thisCopy);
  if (first.version !== version) {
    throw new Error(
      `Perdure ${first.version} and ${version} are both loaded, and a process can run only one version. Install ` +
        `one, build any bundles again, and run the perdure command of that installation.`,
    );
  }
  return first;
}
