/** The app's process leads a group, so that what it spawns can be ended with it. Windows does that by itself. */
export const HAS_GROUPS = process.platform !== "win32";

export function signalGroup(leader: number | undefined, signal: NodeJS.Signals): void {
  if (!HAS_GROUPS || leader === undefined) return;
  try {
    process.kill(-leader, signal);
  } catch {
    // Nothing is left of it.
  }
}
