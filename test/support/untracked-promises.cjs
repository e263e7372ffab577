// Preloaded by test/run.mjs. Node's test runner keeps an async hook on every promise, to know which test made it, and
// that costs a test on a virtual clock as much again as its own work. Here the hook is on only while a suite is being
// declared, which is how the tests in it find their suite.
//
// An uncaught error still fails the run, but is charged to its file. `node <file>` charges it to its test.
const asyncHooks = require("node:async_hooks");

const { AsyncResource, createHook } = asyncHooks;

asyncHooks.createHook = (callbacks) => {
  const hook = createHook(callbacks);
  if (!new Error().stack.includes("node:internal/test_runner/harness")) return hook;
  asyncHooks.createHook = createHook;
  enableWithinSuites(hook, callbacks);
  // The runner gives only the message of an error that it cannot charge to a test.
  for (const event of ["uncaughtException", "unhandledRejection"]) {
    process.on(event, (error) => {
      console.error(error);
      process.exitCode = 1;
    });
  }
  return { enable() {}, disable() {} };
};

function enableWithinSuites(hook, callbacks) {
  let openSuites = 0;
  const close = () => --openSuites === 0 && hook.disable();
  // oxlint-disable-next-line typescript/unbound-method -- the proxy passes `this` on
  AsyncResource.prototype.runInAsyncScope = new Proxy(AsyncResource.prototype.runInAsyncScope, {
    apply(target, resource, args) {
      if (resource.constructor.name !== "Suite") return Reflect.apply(target, resource, args);
      callbacks.init(resource.asyncId(), "Test", resource.triggerAsyncId(), resource);
      openSuites++;
      hook.enable();
      let declared;
      try {
        return (declared = Reflect.apply(target, resource, args));
      } finally {
        Promise.resolve(declared).then(close, close);
      }
    },
  });
}
