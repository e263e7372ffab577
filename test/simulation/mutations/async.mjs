export const mutations = {
  "a-turn-lasts-until-the-code-rests": {
    file: "replay/async/turns",
    from: "while (this.jobCount > jobsBefore)",
    to: "while (false)",
    workloads: ["branches"],
  },
  "a-branch-may-reject-unawaited": {
    file: "replay/async/promise-hooks",
    from: "call(promise, settled, settled)",
    to: "call(promise, settled)",
    workloads: ["branches"],
  },
  "a-lost-wait-takes-no-event": {
    file: "replay/async/combinators",
    from: "lineage.letGo()",
    to: "[]",
    workloads: ["lostRaces"],
  },
  "a-lost-function's-wait-takes-no-event": {
    file: "replay/async/promise-hooks",
    from: "adopter?.follow([lineage])",
    to: "",
    workloads: ["lostRaces"],
  },
  "a-lost-function's-helper-takes-no-event": {
    file: "replay/async/promise-hooks",
    from: "promise.constructor === Promise",
    to: "false",
    workloads: ["lostRaces"],
  },
  "a-lost-function's-read-takes-no-event": {
    file: "replay/async/promise-hooks",
    from: "branch?.isWanted === false",
    to: "false",
    workloads: ["lostRaces"],
  },
  "code-that-wakes-by-itself-is-known": {
    file: "replay/async/turns",
    from: "this.isOpen || this.#isWatchingStray",
    to: "true",
    workloads: ["nonDurableAwait"],
  },
  "async-code-waits-for-its-pages": {
    file: "replay/async/async-driver",
    from: "events.backlog?.stockUp() === false",
    to: "false",
    workloads: ["asyncBacklog"],
  },
  "a-stray-is-reported": {
    file: "replay/scheduler",
    from: "this.options.onStray?.(this.started, failure)",
    to: "undefined",
    workloads: ["nonDurableAwait"],
  },
  "a-rewind-restarts-cancelled-work": {
    file: "replay/tasks/calls",
    from: 'waiter.cancellation === "abandoned"',
    to: "false",
    workloads: ["rewoundFanOut"],
  },
};
