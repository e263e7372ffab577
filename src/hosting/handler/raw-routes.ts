import { isEnabled } from "../app-config";
import { functionTable, hasType, type HostFunction } from "../core/function-table";
import type { HostedApp } from "../hosted-app";
import {
  AUTH_LEVELS,
  createRoutes,
  hostRefusal,
  pathSegments,
  type RouteMatch,
  takesMethod,
} from "../http/router";
import { generatedFolders, isCurrent, writtenBindings } from "./function-folders";

// The host relays a request without naming the function whose key it has checked, so the handler routes it again.

/** The host relays requests as they are only to a function with nothing but an HTTP trigger and response. */
export function canGoRaw({ trigger, bindings }: HostFunction): boolean {
  return (
    hasType(trigger, "httpTrigger") &&
    bindings.length === 2 &&
    bindings.some((binding) => hasType(binding, "http"))
  );
}

type RawRouter = (method: string, pathname: string) => RouteMatch | undefined;

/**
 * Takes the first matching route, as the host does. Where the host may have chosen otherwise, it takes no function
 * that asks more of a caller than any of the host's possible choices did.
 */
export function createRawRouter({ config, listedFunctions }: HostedApp): RawRouter {
  const coded = createRoutes(listedFunctions, config.host.routePrefix);
  const outdated = createRoutes(outdatedFolders(config.root), config.host.routePrefix);
  const isBuilt = outdated.length === 0 && coded.every(({ target }) => isCurrent(config.root, target));
  const served = coded.filter((route) => !hostRefusal(route, coded));
  const routes = [...served, ...outdated].filter(({ target }) => canGoRaw(target));

  return (method, pathname) => {
    const segments = pathSegments(pathname);
    const matches: RouteMatch[] = [];
    let checked = Infinity;
    for (const route of routes.filter((candidate) => takesMethod(candidate, method))) {
      const params = route.template.match(segments);
      const isClear = route.template.isClear(segments);
      if (params || !isClear) checked = Math.min(checked, AUTH_LEVELS.indexOf(route.authLevel));
      if (params) matches.push({ route, params });
      if (params && isClear && isBuilt) break;
    }
    return matches.find(
      ({ route: { target, authLevel } }) =>
        AUTH_LEVELS.indexOf(authLevel) <= checked &&
        listedFunctions.includes(target) &&
        isEnabled(target.name, config),
    );
  };
}

/** What the host still takes for functions, though the code has changed since the last build. */
function outdatedFolders(root: string): HostFunction[] {
  const current = functionTable.hosted.filter((target) => isCurrent(root, target)).map(({ name }) => name);
  return generatedFolders(root).flatMap((name) => {
    const bindings = current.includes(name) ? [] : (writtenBindings(root, name) ?? []);
    const trigger = bindings.find((binding) => hasType(binding, "httpTrigger"));
    return trigger ? { name, trigger, bindings, clientInputs: [], retry: undefined, handler() {} } : [];
  });
}
