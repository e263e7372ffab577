export const workloads = ["crashBeforeIndex", "indexOutage", "entryAfterPurge", "purgerDiesBeforeIndex"];

export const mutations = {
  "I1-the-anchor-covers-the-index": {
    file: "store/stored-instance",
    from: "get isIndexed() {",
    to: "get isIndexed() { return true;",
  },
  "I1-a-seat-covers-the-index": {
    file: "worker/nursery/recovery",
    from: 'await hub.index.store(record, "now");',
    to: "",
  },
  "I1-a-nudge-takes-the-anchors-place": {
    file: "worker/sessions/session",
    from: /await queues\.send\(.*/,
    to: "",
  },
  "I2-a-reminder-comes-first": {
    file: "store/run-index/chores",
    from: "JSON.stringify(reminder)",
    to: "undefined",
  },
  "I2-the-sweep-heeds-reminders": {
    file: "client/tidy",
    from: "await hub.index.recheck(run, isLast ? reminder : undefined);",
    to: "",
  },
  "I4-the-later-revision-stays": {
    file: "store/run-index/shard-writer",
    from: "manifest.revision >= offer.revision",
    to: "manifest.revision === offer.revision",
  },
  "I4-a-purged-run-stays-out": {
    file: "store/run-index/shard-writer",
    from: "!manifest.entry ||",
    to: "manifest.entry &&",
  },
};
