import type { ProgressClient } from "../api/progress";
import type { AskHub } from "./hub-client";
import type { KnownRuns } from "./known-runs";

export async function* watch(
  _ask: AskHub,
  _runs: KnownRuns,
  ..._given: Parameters<ProgressClient["watch"]>
): AsyncIterable<unknown> {}
