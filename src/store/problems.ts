import type { Problem } from "../model/health";
import { tolerating } from "../storage/errors";
import type { Hub } from "./hub";
import type { NoteKinds } from "./notes";
import { missingResources } from "./resources";

/** Workers report a hold again at each try, and never pause this long between two. */
const HOLD_LIFE_MS = 15 * 60_000;
const LOSS_SHOWN_MS = 24 * 3600_000;
const MOST_OF_A_KIND = 50;

/** What is wrong in the hub, or was lost within the last day. Only reads. */
export async function readProblems(hub: Hub): Promise<Problem[]> {
  const recent = async <Kind extends keyof NoteKinds>(
    kind: Kind,
    withinMs: number,
  ): Promise<NoteKinds[Kind][]> =>
    (await tolerating(hub.notes.recent(kind, withinMs, MOST_OF_A_KIND), "notFound")) ?? [];
  const [missing, lostResources, lostMessages, holds] = await Promise.all([
    missingResources(hub),
    recent("lostResource", LOSS_SHOWN_MS),
    recent("lostMessage", LOSS_SHOWN_MS),
    recent("hold", HOLD_LIFE_MS),
  ]);
  const standing = await Promise.all(holds.map((hold) => ifStillHeld(hub, hold)));
  return [
    ...missing.map(({ kind, name }) => ({ cause: `The ${kind} ${name} is missing.` })),
    ...[...lostResources, ...lostMessages].map(({ cause }) => ({ cause })),
    ...standing.flat(),
  ];
}

async function ifStillHeld({ instances }: Hub, { hold, instanceId }: NoteKinds["hold"]): Promise<Problem[]> {
  const record = await tolerating(instances.get(instanceId), "notFound");
  return record?.waitingFor.includes(hold) ? [{ cause: `Work is waiting for ${hold}`, instanceId }] : [];
}
