export const workloads = ["retagged"];

export const mutations = {
  "tags-are-merged": {
    file: "step/orchestration/episode",
    from: "run.tags, episode.tagChanges",
    to: "undefined, episode.tagChanges",
  },
  "a-ledger-with-tags-names-format-2": {
    file: "model/ledger",
    from: "|| run.tags",
    to: "",
  },
};
