export const workloads = ["updates"];

const ofRewinds = { workloads: ["rewoundUpdates"] };
const ofCallbacks = { workloads: ["callbacks"] };

export const mutations = {
  "an-answered-update-is-not-applied-again": {
    file: "worker/kinds/answered-updates",
    from: "answered.add(key)",
    to: "",
  },
  "a-reply-in-the-ledger-counts-too": {
    file: "worker/kinds/answered-updates",
    from: "ledger.run?.replies?.map",
    to: "[].map",
  },
  "a-waiting-update-is-not-applied-twice": {
    file: "replay/updates/updates",
    from: "waiting.hasCopyOf(update)",
    to: "false",
    ...ofRewinds,
  },
  "a-reply-of-the-same-episode-counts-too": {
    file: "replay/updates/updates",
    from: "this.#replies.has(update.updateId)",
    to: "false",
    ...ofRewinds,
  },
  "a-reply-has-its-row-only-after-its-commit": {
    file: "step/orchestration/updates",
    from: "put: hasSideRows ? stored : []",
    to: "put: [...new Map([...stored, ...added].map((row) => [row.key, row])).values()]",
  },
  "a-reply-is-of-one-run": {
    file: "model/updates",
    from: "update-${runId}-",
    to: "update-",
  },
  "an-update-is-carried": {
    file: "replay/updates/updates",
    from: "place.isAfterExit || this.waiting.handlersOf(update)",
    to: "false",
  },
  "a-carried-update-keeps-its-place": {
    file: "replay/updates/updates",
    from: "place.events - 0.5",
    to: "-1",
  },
  "validate-is-not-replayed": {
    file: "replay/updates/updates",
    from: "const refusal = isNew &&",
    to: "const refusal =",
  },
  "a-refused-update-is-not-replayed": {
    file: "replay/updates/waiting-updates",
    from: 'outcome === "applied" ||',
    to: "true ||",
    ...ofRewinds,
  },
  "the-end-drops-waiting-updates": {
    file: "replay/execution",
    from: "this.#scheduler.updates?.waiting.dropUnanswered()",
    to: "",
    ...ofRewinds,
  },
  "a-rewind-takes-no-older-update": {
    file: "step/orchestration/intake",
    from: "message.rewinds === run.rewinds",
    to: "true",
    ...ofRewinds,
  },
  "a-callback-keeps-its-url": {
    file: "replay/updates/callbacks",
    from: "this.#recorded.set(place, url)",
    to: "",
    ...ofCallbacks,
  },
  "a-callback-is-settled-once": {
    file: "replay/updates/callbacks",
    from: "this.open.delete(name)",
    to: "",
    ...ofCallbacks,
  },
  "only-the-first-post-is-told-that-it-won": {
    file: "client/hub-callbacks",
    from: "sighting.reply?.usedBy === updateId",
    to: "sighting.reply?.usedBy",
    ...ofCallbacks,
  },
  "a-callback-leaves-the-nursery": {
    file: "worker/nursery/young-instance",
    from: "ledger.run.replies",
    to: "false",
    ...ofCallbacks,
  },
  "a-callback-is-not-pipelined": {
    file: "worker/sessions/pipelining",
    from: "ledger.run.replies",
    to: "false",
    ...ofCallbacks,
  },
};
