import type { Bulk } from "../api/bulk";
import type { AskHub } from "./hub-client";

export function bulkClient(_ask: AskHub): Bulk {
  return {};
}
