import type { InstanceRecord } from "../model/instance-record";
import type { Hub } from "../store/hub";

export class Streams {
  constructor(
    readonly hub: Hub,
    readonly read: (instanceId: string) => Promise<InstanceRecord | undefined>,
  ) {}
}
