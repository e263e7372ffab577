const overlaps = ["scheduleOverlaps"];
const deploys = ["scheduleDeploys"];
const planner = "step/schedule/planner";

export const mutations = {
  "schedule-moves-its-cursor": {
    file: planner,
    from: "this.passOver(due.at(-1) ?? cursor);",
    to: "",
    workloads: deploys,
  },
  "schedule-waits-for-its-run": {
    file: planner,
    from: "firings.every(({ hasEnded }) => hasEnded)",
    to: "true",
    workloads: overlaps,
  },
  "schedule-catches-up-on-the-latest": {
    file: planner,
    from: "wantsAll || !wasDown ? MOST_CAUGHT_UP : 1",
    to: "MOST_CAUGHT_UP",
    workloads: deploys,
  },
  "schedule-catches-up-on-all": {
    file: planner,
    from: "wantsAll || !wasDown ? MOST_CAUGHT_UP : 1",
    to: "1",
    workloads: deploys,
  },
  "schedule-keeps-missed-times-in-line": {
    file: planner,
    from: "this.change({ missed: blocked })",
    to: "undefined",
    workloads: overlaps,
  },
  "schedule-reports-the-times-it-leaves-out": {
    file: planner,
    from: 'this.skip(lastUnwanted, "missed")',
    to: "undefined",
    workloads: deploys,
  },
  "schedule-runs-due-times-before-it-changes": {
    file: planner,
    from: "this.runDueTimes(code);",
    to: "this.redefine(code), this.runDueTimes(code);",
    workloads: deploys,
  },
  "schedule-survives-a-brief-absence": {
    file: planner,
    from: "now - removedAt > BRIEF_ABSENCE_MS",
    to: "true",
    workloads: deploys,
  },
  "schedule-passes-over-its-pause": {
    file: planner,
    from: "this.passOver(askedAt);",
    to: "",
    workloads: overlaps,
  },
  "schedule-reads-again-for-an-unknown-tick": {
    file: "worker/kinds/schedule",
    from: /expects: .*/,
    to: "expects: () => true,",
    workloads: [...overlaps, ...deploys],
  },
};
