import { firstCopy } from "./first-copy";

// What importing `perdure/testing` runs. Its types are those of ../testing/index.ts.
export const { createTestHub, StuckError } = firstCopy().testing();
