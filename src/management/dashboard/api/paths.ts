import { ApiError } from "./errors";

/** Empty, false and missing values are left out. A list repeats its parameter. */
export type Query = Readonly<Record<string, string | number | boolean | readonly string[] | undefined>>;

export interface EntityId {
  readonly name: string;
  readonly key: string;
}

export function withQuery(path: string, query: Query = {}): string {
  const parameters = new URLSearchParams();
  for (const [name, given] of Object.entries(query)) {
    for (const value of [given].flat()) if (value || value === 0) parameters.append(name, String(value));
  }
  return parameters.size === 0 ? path : `${path}${path.includes("?") ? "&" : "?"}${parameters}`;
}

/** For a name, which unlike an id has no other place than the path. */
export function segment(name: string): string {
  if (/^\.{0,2}$/.test(name)) throw new ApiError(`No URL can hold the name "${name}". Use the client.`);
  return encodeURIComponent(name);
}

/** Browsers and hosts alter some paths, such as one with `..` in it, so any but a plain id goes in the query. */
export function pathWithId(before: string, id: string, after = ""): string {
  return /^[\w-]+$/.test(id) ? `${before}/${id}${after}` : withQuery(`${before}/$${after}`, { id });
}

export function instancePath(instanceId: string, after?: string): string {
  return pathWithId("instances", instanceId, after);
}

export function entityPath({ name, key }: EntityId): string {
  return pathWithId(`entities/${segment(name)}`, key);
}
