import { StorageError } from "#src/storage/errors";

// What `disturbStorage` can do to a request.

export const hanging = (perform, mended) => mended.then(perform);

export async function failing() {
  throw new StorageError("unavailable", "Storage is away.");
}

export const losingReplies = (perform) => perform().then(failing);

/** Picks the storage requests of some operations whose arguments mention `text`. */
export function requests(operations, text = "") {
  return ({ operation, args }) => operations.includes(operation) && JSON.stringify(args).includes(text);
}

/** The app gets the page's next such request, and the page never gets the answer. */
export async function loseNextAnswer(page, method, url) {
  let isLost = false;
  await page.route(url, async (route) => {
    if (isLost || route.request().method() !== method) return route.fallback();
    isLost = true;
    await route.fetch();
    await route.abort();
  });
}
