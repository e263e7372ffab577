import { Shared } from "../shared";

/** Kept for this tab only, and never put in an address. */
const KEY_ITEM = "perdure-key";

export const hubKey = new Shared(sessionStorage.getItem(KEY_ITEM));

export interface KeyQuestion {
  readonly wasRefused: boolean;
  readonly answer: PromiseWithResolvers<void>;
}

/** Requests that are refused together share one question. */
export const keyQuestion = new Shared<KeyQuestion | undefined>(undefined);

/** Resolves once there is another key to try. */
export async function replaceKey(refused: string | null): Promise<void> {
  if (refused !== hubKey.value) return;
  // A key may have spaces around it, but more often they came with the paste.
  if (refused && refused !== refused.trim()) return signIn(refused.trim());
  if (!keyQuestion.value) keyQuestion.set({ wasRefused: refused !== null, answer: Promise.withResolvers() });
  await keyQuestion.value?.answer.promise;
}

export function signIn(key: string): void {
  sessionStorage.setItem(KEY_ITEM, key);
  hubKey.set(key);
  keyQuestion.value?.answer.resolve();
  keyQuestion.set(undefined);
}

/** The reload drops all that the key has shown. */
export function signOut(): void {
  // The app may have pages of its own on this origin.
  for (const item of Object.keys(sessionStorage))
    if (item.startsWith("perdure-")) sessionStorage.removeItem(item);
  location.reload();
}
