import { workerData as parent } from "node:worker_threads";
import { signalGroup } from "./process-group";

// Ends the app's process if `perdure dev` has been killed. It has a thread of its own, as the app may be blocked.

const CHECK_MS = 500;
/** For a polite stop. Azurite is going too, so more would not help. */
const GRACE_MS = 2000;

setInterval(() => {
  if (process.ppid !== parent) setTimeout(() => signalGroup(process.pid, "SIGKILL"), GRACE_MS);
}, CHECK_MS);
