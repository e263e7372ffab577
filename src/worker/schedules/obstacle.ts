import { compareVersions } from "../../api/versions";
import type { Obstacle, Peer } from "../../model/obstacle";
import { quote } from "../../replay/descriptions";
import { functionKey } from "../../store/catalogue";
import { HOLDS } from "../../model/holds";
import type { Hub } from "../../store/hub";
import { isRecent } from "../../store/sharing";
import type { Peers } from "../peers";

// A schedule follows the code of whichever worker takes its step. This says when that must be another worker.

interface ScheduleNeed {
  /** Its name in lower case. */
  readonly key: string;
  /** The app that it belongs to. */
  readonly app: string | undefined;
  readonly isInCode: boolean;
  /** It is not in use, and a process that has it has just asked for it. */
  readonly isNewlyAskedFor: boolean;
  readonly format: number;
}

export async function scheduleObstacle(
  hub: Hub,
  peers: Peers,
  need: ScheduleNeed,
): Promise<Obstacle | undefined> {
  const { catalogue, settings } = hub;
  const { key, app, isInCode, isNewlyAskedFor, format } = need;
  if (format === 1)
    return { hold: `${HOLDS.worker}of Perdure 0.1 to stop, so that schedules can begin`, suits: () => false };
  if (app !== undefined && (await isAnotherApps(hub, key, app))) {
    const suits = (peer: Peer): boolean => catalogue.get(peer.deployment)?.app === app;
    return { hold: `${HOLDS.worker}of the app ${quote(app)}`, suits };
  }
  // While a live worker of this version has the schedule, it has not been removed.
  const hasWhatThisLacks = (peer: Peer): boolean =>
    !isInCode &&
    compareVersions(peer.version, settings.defaultVersion) === 0 &&
    catalogue.get(peer.deployment)?.functions.has(functionKey("schedule", key)) === true;
  const suits = (peer: Peer): boolean => isLaterVersion(hub, peer) || hasWhatThisLacks(peer);
  if (peers.live.some(suits)) return { hold: `${HOLDS.worker}of another release`, suits };
  // The asker's worker may not have been seen in the roster yet.
  const mayBeEarly = isNewlyAskedFor && !isInCode;
  return mayBeEarly ? { hold: `${HOLDS.worker}that has the schedule ${quote(key)}`, suits } : undefined;
}

/** A worker that is kept for the instances of an old version must not go on starting more of them. */
export function isLaterVersion({ catalogue, settings }: Hub, peer: Peer): boolean {
  const isSameApp = catalogue.get(peer.deployment)?.app === catalogue.own?.app;
  return isSameApp && peer.format > 1 && compareVersions(peer.version, settings.defaultVersion) > 0;
}

/** Whether `app` is another than this one, has the schedule, and still uses the hub. */
export async function isAnotherApps(hub: Hub, key: string, app: string): Promise<boolean> {
  const { catalogue } = hub;
  if (catalogue.own?.app === undefined || catalogue.own.app === app) return false;
  const found = await catalogue.find(
    (other) => other.app === app && other.functions.has(functionKey("schedule", key)) && isRecent(hub, other),
  );
  return found !== undefined;
}
