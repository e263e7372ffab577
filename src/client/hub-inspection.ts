import type { Hub } from "../store/hub";
import type { KnownFunctions } from "./rewind-check";

export class HubInspection {
  constructor(
    readonly hub: Hub,
    readonly functions: KnownFunctions | undefined,
  ) {}
}
