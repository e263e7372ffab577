export const workloads = ["keyedStart", "keyedMessages", "keyedRewind"];

export const mutations = {
  "keyed-message-leaves-a-mark": {
    file: "model/message-order",
    from: "markApplied(order, once);",
    to: "",
  },
  "shelved-key-is-read": {
    file: "store/order-rows",
    from: "askAbout(once.from, once.seq);",
    to: ";",
  },
  "early-message-has-its-key-read": {
    file: "store/order-rows",
    from: "...early.map((each) => each.message)",
    to: "",
  },
  "purge-remembers-a-keyed-run": {
    file: "store/late-claims",
    from: /await \(0, \w+\.rememberKeyedRun\)\(hub, record\);/,
    to: "",
  },
  "reuse-remembers-a-keyed-run": {
    file: "client/starts",
    from: /await \(0, \w+\.rememberKeyedRun\)\(this\.hub, previous\);/,
    to: ";",
  },
  "slow-try-withdraws-its-claim": {
    file: "client/starts",
    from: "await this.checkKeyIsUnspent(draft, keyMark, claim);",
    to: ";",
  },
  "late-keyed-claim-is-deleted": {
    file: "store/keyed-runs",
    from: "keyMark !== undefined &&",
    to: "false &&",
  },
  "repeat-finishes-a-start": {
    file: "client/starts",
    from: /if \(\(0, \w+\.isClaim\)\(record\)\)/,
    to: "if (false)",
  },
  "key-stands-for-one-failure": {
    file: "client/rewind",
    from: "let receipt = await keyed?.find();",
    to: "let receipt;",
  },
};
