import { topicSituations } from "./app.mjs";
import { auditedCancellations } from "./cancellation-audit.mjs";

/**
 * What the simulation is there to bring about. The workloads and the audits mark each with `sim.reach`. A check
 * proves nothing about a situation that no seed reaches, so the seeds of `npm test` must reach them all.
 */
export const SITUATIONS = [
  ...topicSituations,
  ...auditedCancellations,

  "a returned anchor is recovered",
  "a commit takes several transactions",
  "a message waits for its predecessor",
  "a message is repeated after minutes of its receiver's work",
  "an outbox holds more than one round of sends",
  "a wide outbox is taken up where a fault left it",
  "an unreadable message is set aside",
  "work that kills its worker is given up",
  "the watchdog replaces a killed instance",
  "a poisoned wake is replaced by the rescue function",
  "a poisoned wake is replaced by a restarted process",
  "steady work keeps its instance",
  "a backlog brings Premium instances, and scale-in waits for their activities",
  "a Premium app works though its pump is never invoked",

  "an activity finishes during a polite stop",
  "an activity outlasts the polite stop of a resident worker",
  "an activity outlasts the polite stop of a Flex instance",
  "a worker runs an instance of an older version",

  "added functions are rolled back",
  "an orchestrator waits for a worker that has it",
  "an activity waits for a worker that has it",
  "an entity waits for a worker that has it",
  "another app leaves an instance alone",
  "an execution outlives its format",

  "an id is reused while its terminated run's activities are queued",
  "a damaged instance goes on once it is repaired",
  "a damaged instance is terminated",
  "a client rides out a burst of 503s",

  "the sweep sends an abandoned start",
  "the sweep wakes a sleeping app for a waiting message",
  "the sweep finishes an interrupted purge",
  "retention empties a resident hub",
  "retention empties an on-demand hub",

  "a history row spills to a blob",
  "a ledger spills to a blob",
  "a status spills to a blob",
  "a message spills to a blob",
  "continueAsNew carries a large value",
  "an entity's large state is replaced",

  "an instance outlives a cancelled short timer",
  "an instance outlives a cancelled long timer",
  "an instance ends a day before its cancelled timer is due",
  "callHttp is retried after a 503 and after no response",
  "callHttp polls through several 202s",

  "a failed instance is rewound",
  "an id is given to a second run",
  "a child is refused an id that a client's instance has",
  "two parents want one child id at once",

  "a signal waits for a lock",
  "a deleted entity stays absent",
  "a deleted entity begins afresh",
];

/** For the rarest situations, the workloads that bring them about. A search for these passes over all other seeds. */
const WORKLOADS_FOR = {
  "a wide outbox is taken up where a fault left it": ["wideOutbox"],
  "a stalled worker promotes after its nursery's recovery": ["stalledPromotion"],
  "a stalled worker promotes after a purge": ["stalledPromotion"],
  "a first commit lands without its claim": ["halfStarted"],
  "a claim lands without its first commit": ["halfStarted"],
  "a stale claim is revived while its nursery holds steps": ["revivedWhileYoung"],
  "a run is started in place": ["youngRuns"],
  "an instance outlives a cancelled long timer": ["cancelledTimer"],
  "an instance ends a day before its cancelled timer is due": ["cancelledTimer"],
  "a run is cancelled in place": ["cancelledInPlace", "cancelledYoung"],
  "a run is cancelled while it is young": ["cancelledYoung"],
};

/** Undefined if any seed may be the one. */
export function workloadsFor(situations) {
  const lists = Array.from(situations, (situation) => WORKLOADS_FOR[situation]);
  return lists.every(Boolean) ? lists.flat() : undefined;
}
