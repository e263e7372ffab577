import Module from "node:module";
import type { Logger } from "../../system/logger";
import { CORE_MODULE } from "./core-api";

/** Jest gives this to each module that it loads. */
declare const jest:
  { doMock(name: string, make: () => object, options: { virtual: true }): void } | undefined;

let installed = false;

/**
 * Makes `@azure/functions` register with the function table, as it would with the Node worker. Call it
 * before loading the app's files: the library looks for its core once, and stays in test mode without one.
 */
export function installCore(logger: Logger): void {
  if (installed) return;
  installed = true;

  // Required anew each time, since `jest.resetModules` makes a new function table.
  const makeCore = (): object =>
    (require("./create-core") as typeof import("./create-core")).createCore(logger);
  // Jest loads modules by itself, past Node's `require`.
  if (typeof jest !== "undefined") return jest.doMock(CORE_MODULE, makeCore, { virtual: true });

  const core = makeCore();
  // oxlint-disable-next-line typescript/unbound-method -- the proxy passes `this` on
  Module.prototype.require = new Proxy(Module.prototype.require, {
    apply: (target, self, args) => (args[0] === CORE_MODULE ? core : Reflect.apply(target, self, args)),
  });
}
