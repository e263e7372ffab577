import type { Hub } from "../store/hub";

export class HubLimits {
  constructor(readonly hub: Hub) {}
}
