import { installCore } from "../hosting/core/install-core";
import { silentLogger } from "../system/logger";
import { TestHub, type TestHubOptions } from "./test-hub";

export type { HistoryEvent } from "../model/history";
export { StuckError } from "./test-engine";
export type { Duration, HttpAnswer, HttpCall, LogLine, TestHub, TestHubOptions } from "./test-hub";
export type { RecordedCall } from "./call-log";
export type { TestRequestInit } from "./test-site";

// Files imported after this one register their hooks and HTTP functions without a test-mode warning.
installCore(silentLogger);

/** A new, empty task hub in memory that runs every function registered in this process. It needs no clean-up. */
export function createTestHub(options?: TestHubOptions): TestHub {
  return new TestHub(options);
}
