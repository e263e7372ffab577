export const workloads = ["failedOperation"];

export const mutations = {
  "a-failure-outlasts-later-operations": {
    file: "step/entity/decide",
    from: /batch.lastFailure \?\?.*/,
    to: "batch.lastFailure;",
  },
  "the-sweep-spares-an-entity-that-has-moved-on": {
    file: "client/purge-entity",
    from: "head && isAtRest(head, record)",
    to: "head",
  },
};
