import type { Hub } from "../store/hub";

export class HubSchedules {
  constructor(readonly hub: Hub) {}

  async list(): Promise<unknown[]> {
    return [];
  }
}
