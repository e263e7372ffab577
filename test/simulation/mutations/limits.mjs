export const workloads = ["limitedActivities", "limitedOrchestrations"];

export const mutations = {
  "activities-ask-their-limits": {
    file: "registration/limits",
    from: '["concurrency", concurrency],',
    to: "",
  },
  "a-limit-counts-its-holders": {
    file: "step/limit/slots",
    from: "new Map(run.holders.map((holder) => [holder.serial, holder]))",
    to: "new Map()",
  },
  "a-line-counts-those-who-leave": { file: "step/limit/line", from: "- this.left.length", to: "" },
  "a-rate-is-counted-where-work-begins": {
    file: "store/permit-rows",
    from: "return stored ? stored.writtenAt",
    to: "return false ? stored.writtenAt",
  },
  "a-rate-goes-by-the-services-clock": {
    file: "store/service-clock",
    from: "this.clock.elapsed() + Math.max(...this.offsets)",
    to: "this.clock.now()",
  },
  "a-late-turn-is-not-used": {
    file: "store/permit-rows",
    from: "clock.elapsed() - askedAt < withinMs",
    to: "true",
  },
  "a-run-takes-its-turn-at-a-rate": {
    file: "worker/kinds/orchestration",
    from: "if (!rate)",
    to: "if (true)",
  },
  "one-copy-has-the-permit": {
    file: "worker/activities/item-permits",
    from: 'return !this.standing || this.standing.is === "holder"',
    to: "return true",
  },
  "a-later-delivery-keeps-the-permit": {
    file: "store/permit-rows",
    from: "return note?.serial !== claim.serial ||",
    to: "return true ||",
  },
  "waiters-go-in-order": {
    file: "step/limit/line",
    from: "appended)(this.span.end, this.joined)",
    to: "appended)(this.span.end, this.joined.reverse())",
  },
  "an-activity-gives-its-permit-back": {
    file: "worker/activities/work-items",
    from: "await permits?.giveBack();",
    to: "",
  },
  "an-ending-gives-its-permit-back": {
    file: "step/orchestration/effects",
    from: /, \.\.\.\(0, limits_1\.leaveLimits\)\(step, run\)/,
    to: "",
  },
  "an-unwanted-permit-goes-back": {
    file: "step/orchestration/limits",
    from: "return isTaken ?",
    to: "return true ?",
  },
  "a-repeated-permit-stays-held": {
    file: "step/orchestration/limits",
    from: "return isTaken ?",
    to: "return false ?",
  },
  "a-rewind-asks-again": {
    file: "step/orchestration/limits",
    from: "!(marker || (isDue",
    to: "!((isDue",
  },
  "a-lost-alarm-is-set-again": {
    file: "step/limit/decide",
    from: ' || kind === "nudge"',
    to: "",
  },
};
