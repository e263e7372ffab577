import type { Run } from "../model/run";
import { StoredInstance } from "./stored-instance";

/** A limit or a schedule. Nobody could purge one, so after its history is lost it goes on with what is left. */
export class InternalInstance<KindOfRun extends Run> extends StoredInstance<KindOfRun> {
  protected override lacksHistory(): boolean {
    return false;
  }
}
