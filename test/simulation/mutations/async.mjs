export const mutations = {
  "a-turn-lasts-until-the-code-rests": {
    file: "replay/async/turns",
    from: "while (this.hasRunAJob)",
    to: "while (false)",
    workloads: ["branches"],
  },
  "a-branch-may-reject-unawaited": {
    file: "replay/async/turns",
    from: "promise.constructor === Promise",
    to: "false",
    workloads: ["branches"],
  },
  "a-lost-wait-takes-no-event": {
    file: "replay/async/combinators",
    from: "combination.settle();",
    to: "",
    workloads: ["lostRaces"],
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
