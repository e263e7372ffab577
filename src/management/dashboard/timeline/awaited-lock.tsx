import type { VNode } from "preact";
import { entityAddress } from "../../../model/entity-protocol";
import type { EntityJson } from "../../json/entities";
import { entityPath } from "../api/paths";
import { ifFound, read } from "../api/request";
import { usePoll } from "../api/use-poll";
import { Facts } from "../ui/layout";
import { InstanceLink } from "../ui/links";
import { ReadTrouble } from "../ui/liveness";

const QUERY = { showDetails: true, includeStateless: true };

interface Props {
  readonly instanceId: string;
  /** In the order that they are locked in. */
  readonly entityIds: readonly string[];
}

/** History does not say how far a request for locks has come, so this asks the entities. */
export function AwaitedLock({ instanceId, entityIds }: Props): VNode {
  async function firstNotHeld(signal: AbortSignal): Promise<{ id?: string; holder?: string | null }> {
    for (const id of entityIds) {
      const entity = await ifFound(read<EntityJson>(entityPath(entityAddress(id)), { query: QUERY, signal }));
      const holder = entity?.details?.lockedBy;
      if (holder !== instanceId) return { id, holder };
    }
    return {};
  }
  const poll = usePoll(firstNotHeld, () => 2000, []);
  const { id, holder } = poll.value ?? {};
  return (
    <>
      <ReadTrouble poll={poll} />
      <Facts
        facts={{
          "Waits for": id && <InstanceLink id={id} />,
          "Locked by": holder && <InstanceLink id={holder} />,
        }}
      />
    </>
  );
}
