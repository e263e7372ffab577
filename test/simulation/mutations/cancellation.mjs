export const workloads = ["cancelledJobs", "cancelledWait", "cancelledFamily", "cancelledLosers"];

export const mutations = {
  "a-cancellation-is-recorded-once": {
    file: "step/orchestration/intake",
    from: "if (run.cancelledBy)",
    to: "if (false)",
  },
  "clean-up-waits-for-work-to-stop": {
    file: "replay/orchestrator",
    from: "this.#isStoppingWork = true",
    to: "",
    workloads: ["cancelledBranches"],
  },
  "a-cancellation-replaces-a-task's-own": {
    file: "replay/tasks/task-node",
    from: "task.cancellation && !isOfInstance",
    to: "task.cancellation",
    workloads: ["cancelledUnheard"],
  },
  "an-unheard-cancellation-is-carried": {
    file: "replay/orchestrator",
    from: "this.#hasWaited ||= !this.exit",
    to: "",
    workloads: ["cancelledUnheard"],
  },
  "a-carried-cancellation-waits-for-work-to-stop": {
    file: "replay/execution",
    from: "this.#tracker.openWorkCount > 0",
    to: "false",
    workloads: ["cancelledUnheard"],
  },
  "a-cancellation-has-no-losers": {
    file: "replay/async/combinators",
    from: "host.cancellation && !cleanUp",
    to: "false",
    workloads: ["cancelledBranches"],
  },
  "a-join-in-a-clean-up-has-no-losers": {
    file: "replay/async/combinators",
    from: "cleanUp?.keepBranchesOf(lineage)",
    to: "undefined",
    workloads: ["cancelledBranches"],
  },
  "no-combinator-hides-a-failed-clean-up": {
    file: "replay/async/combinators",
    from: "errors.length > 0",
    to: "false",
    workloads: ["cancelledBranches"],
  },
  "the-end-waits-for-each-branch": {
    file: "replay/async/clean-up",
    from: "this.#isBranch(waiter)",
    to: "false",
    workloads: ["cancelledBranches"],
  },
  "the-end-waits-for-nothing-on-the-side": {
    file: "replay/async/clean-up",
    from: "this.#isBranch(waiter)",
    to: "true",
    workloads: ["cancelledBranches"],
  },
  "a-wait-for-an-own-promise-is-cancelled": {
    file: "replay/async/clean-up",
    from: "!rejectWait ||",
    to: "true ||",
    workloads: ["cancelledBranches"],
  },
  "an-earlier-loser-cleans-up": {
    file: "replay/async/async-driver",
    from: "wait.cancellation = error",
    to: "wait.end()",
    workloads: ["cancelledBranches"],
  },
  "a-received-item-is-not-recalled": {
    file: "worker/activities/sent-items",
    from: "return [];",
    to: "return [sent];",
  },
  "a-recalled-item-is-answered": {
    file: "worker/activities/sent-items",
    from: "queues.send(taken.map(",
    to: "queues.send([].map(",
  },
  "a-cancelled-call-fails-once-it-has-stopped": {
    file: "replay/tasks/calls",
    from: "return scheduler.tracker.cancelWork(current)",
    to: "scheduler.tracker.cancelWork(current)",
  },
  "children-are-cancelled": {
    file: "step/orchestration/episode",
    from: "(step, run, cancelledWork)",
    to: "(step, run, [])",
  },
  "a-child's-cancellation-waits-for-its-start": {
    file: "step/orchestration/admission",
    from: /\(0, messages_1\.isStopOfChild\)\(message\)(?= && mayWait)/,
    to: 'message.kind === "terminateChild"',
    workloads: ["cancelledUnbornChild"],
  },
  "a-local-activity-gets-its-signal": {
    file: "worker/sessions/chain",
    from: "state.abort.abort((0, run_activity_1.cancelled)())",
    to: "",
  },
  "a-waiting-activity-is-dropped": {
    file: "worker/sessions/chain",
    from: "ids.has(item.taskId)",
    to: "false",
  },
  "the-row-lists-cancelled-activities": {
    file: "store/stored-instance",
    from: "cancelled: (0, cancelled_activities_1.shownInRow)(run.cancelled)",
    to: "cancelled: undefined",
  },
  "a-cancelled-work-item-is-dropped": {
    file: "worker/activities/work-items",
    from: /await runWatch\.isCancelled\(item\)/g,
    to: "false",
  },
  "another-worker's-activity-gets-its-signal": {
    file: "worker/activities/run-watch",
    from: "await this.isCancelled(item).catch(() => false)",
    to: "false",
  },
  "a-lost-cancelled-activity-stays-lost": {
    file: "worker/sessions/chain",
    from: "else if (task.isCancelled)",
    to: "else if (false)",
    workloads: ["cancelledAndLost"],
  },
  "an-answered-cancellation-stays-listed": {
    file: "model/cancelled-activities",
    from: "index < RANGES_KEPT_WHEN_ANSWERED",
    to: "false",
    workloads: ["cancelledCopy"],
  },
  "a-cancelled-id-is-of-one-execution": {
    file: "model/cancelled-activities",
    from: /const ids = list\?\.find\(\(each\) => each\.executionId === executionId\)/,
    to: "const ids = list?.at(0)",
    workloads: ["cancelledLosers", "cancelledUnbornChild"],
  },
  "a-delayed-start-is-cancelled-at-once": {
    file: "step/orchestration/play",
    from: "!request ||",
    to: "true ||",
    workloads: ["cancelledBeforeItsTime"],
  },
  "a-cancelled-lock-is-given-back": {
    file: "step/orchestration/decide",
    from: /\(0, turn_1\.isUnwantedGrant\)\([^)]*\)/,
    to: "false",
    workloads: ["cancelledLockers"],
  },
  "a-deadline-is-sent": {
    file: "step/orchestration/start",
    from: "...deadlineOf(step, claim)",
    to: "",
    workloads: ["timedOut", "timedOutChild"],
  },
  "a-deadline-counts-from-a-delayed-start": {
    file: "step/orchestration/start",
    from: "Math.max(startAt, createdAt)",
    to: "createdAt",
    workloads: ["timedOut"],
  },
  "a-cancel-message-names-format-2": {
    file: "store/queues",
    from: "messages.some(messages_1.needsFormat2)",
    to: "false",
  },
  "a-cancelled-ledger-names-format-2": {
    file: "model/ledger",
    from: "isBeyondFormat1(tagged) ?",
    to: "false ?",
  },
  "an-early-cancellation-names-format-2": {
    file: "model/ledger",
    from: "order.early.some",
    to: "[].some",
    workloads: ["cancelledOutOfTurn"],
  },
};
