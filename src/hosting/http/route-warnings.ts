import { isManagement, MANAGEMENT_ROUTE } from "../management-function";
import { hostRefusal, type Route, sharesMethod } from "./router";

/** Names each function that requests for its own route would not reach under the Functions host. */
export function routeWarnings(routes: readonly Route[]): string[] {
  return routes.flatMap((route, index) => {
    const { name } = route.target;
    if (isManagement(route.target)) return [];
    const refusal = hostRefusal(route, routes);
    if (refusal) return `The Functions host does not serve "${name}": ${refusal}.`;
    if (route.ownPath.toLowerCase().startsWith(`${MANAGEMENT_ROUTE}/`))
      return `"${name}" is never reached: the management API answers everything under ${MANAGEMENT_ROUTE}/.`;
    const earlier = routes
      .slice(0, index)
      .find((other) => sharesMethod(other, route) && other.template.match(route.template.example));
    return earlier
      ? `"${earlier.target.name}" also matches ${route.path} and answers in place of "${name}", since routes are ` +
          `tried in the order of their functions' names. Rename one of them.`
      : [];
  });
}
