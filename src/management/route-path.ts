/** Stands in a path for the text of the `id` parameter. Without that, it is the empty entity key. */
const PLACEHOLDER = /^(\$|%24)$/;

export interface RoutePath {
  /** Below the base, with its fixed words in lower case. Ids, names and keys keep their case. */
  readonly path: string;
  /** Without `id` if the path has taken it. A route that finds it here refuses it like any stray parameter. */
  readonly parameters: URLSearchParams;
  readonly hasExactId: boolean;
}

/** URL parsers fold `.` and `..` out of a path, even when they are encoded, so such an id comes as a parameter. */
export function routePath(request: Request, basePath: string): RoutePath {
  const { pathname, searchParams: parameters } = new URL(request.url);
  const nowhere = { path: "/", parameters, hasExactId: false };
  const whole = pathname.replace(/\/$/, "");
  if (!whole.toLowerCase().startsWith(`${basePath.toLowerCase()}/`)) return nowhere;
  const segments = whole.slice(basePath.length + 1).split("/");
  for (const index of segments[0]?.toLowerCase() === "instances" ? [0, 2] : [0])
    if (segments[index]) segments[index] = segments[index].toLowerCase();

  const place = segments.findIndex((segment) => PLACEHOLDER.test(segment));
  const [name, id] = [...parameters].find(([key]) => key.toLowerCase() === "id") ?? [];
  if (place < 0 || name === undefined) return { ...nowhere, path: `/${segments.join("/")}` };
  if (!id && segments[0] !== "entities") return nowhere;
  if (id) segments[place] = encodeURIComponent(id);
  parameters.delete(name, id);
  return { path: `/${segments.join("/")}`, parameters, hasExactId: Boolean(id) };
}
