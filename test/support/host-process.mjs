// The one thing that the stand-in host needs a process for: to be its handler's parent, and to die alone.
// Runs the command in its arguments with its output piped, as the host does.
import { spawn } from "node:child_process";

const [command, ...args] = process.argv.slice(2);
const handler = spawn(command, args, { stdio: ["ignore", "pipe", "pipe"] });
console.log(`The handler is process ${handler.pid}.`);
handler.stdout.pipe(process.stdout);
handler.stderr.pipe(process.stderr);
