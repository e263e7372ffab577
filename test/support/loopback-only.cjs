// Preloaded where a credential is used, in every thread: a connection to any other host ends the process unmade.
const { writeSync } = require("node:fs");
const { Socket } = require("node:net");

const connect = Reflect.get(Socket.prototype, "connect");
Socket.prototype.connect = function (...args) {
  const [first, second] = args.flat();
  const host = typeof first === "object" ? first.host : second;
  if (typeof host !== "string" || ["127.0.0.1", "::1", "localhost"].includes(host))
    return connect.apply(this, args);
  // An error would only move a chain of credentials on to its next one.
  writeSync(2, `Refused to connect to ${host}\n`);
  return process.kill(process.pid, "SIGKILL");
};
