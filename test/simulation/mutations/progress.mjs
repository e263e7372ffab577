export const workloads = ["progress", "progressThroughFault"];

export const mutations = {
  "a-replay-emits-nothing": { file: "replay/emitter", from: "if (isReplaying)", to: "if (false)" },
  "batches-are-one-sequence": {
    file: "worker/activities/reporter",
    from: "this.latest?.stamp",
    to: "undefined",
  },
  "an-outcome-brings-its-unacknowledged-batch": {
    file: "worker/activities/reporter",
    from: "[unacknowledged, last]",
    to: "[last]",
  },
  "a-broken-chain-gives-its-batches-back": {
    file: "worker/sessions/chain",
    from: "acknowledge?.(false)",
    to: "acknowledge?.(true)",
  },
  "a-chains-batches-have-their-marks-read": {
    file: "worker/sessions/stepper",
    from: 'kind === "progress"',
    to: "false",
  },
  "an-answered-task-emits-no-more": {
    file: "step/orchestration/turn",
    from: /intake\.reports\.filter\(.*\);/,
    to: "intake.reports;",
  },
  "the-ledger-knows-who-may-emit": {
    file: "step/orchestration/stream",
    from: "first <= taskId && taskId <= last",
    to: "false",
  },
  "a-stream-ends-after-its-status": {
    file: "client/stream-feed",
    from: "await this.endAfter(run)",
    to: "run?.status",
  },
};
