import { createHash, timingSafeEqual } from "node:crypto";

/** Digests make the lengths equal, so that comparing reveals nothing of the key. */
export function isSameSecret(offered: string, wanted: string): boolean {
  const digest = (secret: string): Buffer => createHash("sha256").update(secret).digest();
  return timingSafeEqual(digest(offered), digest(wanted));
}
