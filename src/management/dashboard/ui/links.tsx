import type { VNode } from "preact";
import type { Tags } from "../../../api/tags";
import { entityAddress } from "../../../model/entity-protocol";
import type { EntityId, Query } from "../api/paths";
import { addressOf } from "../frame/visit";
import { visibleId } from "./format";

export function instancesAddress(filter: Query): string {
  return addressOf(["instances"], filter);
}

/** For the id of an orchestration, or of an entity, as in `@stock@oslo`. */
export function InstanceLink({ id }: { id: string }): VNode {
  if (id.startsWith("@")) return <EntityLink entity={entityAddress(id)} label={id} />;
  return (
    <a class="id" href={addressOf(["instances", id])} title={id}>
      {visibleId(id)}
    </a>
  );
}

export function EntityLink({ entity, label }: { entity: EntityId; label: string }): VNode {
  return (
    <a class="id" href={addressOf(["entities", entity.name, entity.key])} title={label}>
      {visibleId(label)}
    </a>
  );
}

/** Each leads to the instances that have it. */
export function TagLinks({ tags }: { tags: Tags }): VNode {
  const pairs = Object.entries(tags).map(([key, value]) => `${key}=${value}`);
  return (
    <span class="tags">
      {pairs.map((tag) => (
        <a class="tag" href={instancesAddress({ tag })} title={tag}>
          {tag}
        </a>
      ))}
    </span>
  );
}
