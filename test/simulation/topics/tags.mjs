import assert from "node:assert/strict";

export const orchestrators = {
  *retagger(df) {
    const round = df.getInput();
    df.setTags({ [`round${round}`]: "begun", [`round${round - 1}`]: null });
    yield df.callActivity("step", { durationMs: 700 });
    if (round < 2) return df.continueAsNew(round + 1);
    df.setTags({ stage: "calling" });
    yield df.callSubOrchestrator("chain", [20], `${df.instanceId}-child`).withTags({ of: df.instanceId });
    df.setTags({ stage: "done" });
    return round;
  },
};

export const workloads = {
  /** A start with tags waits for format 2, so this one has only those that its code sets. */
  async retagged(sim, user, id) {
    await user.start("retagger", id, 0);
    await user.output(id);
    const tagsOf = async (instanceId) => (await user.insist((client) => client.status(instanceId))).tags;
    assert.deepEqual(await tagsOf(id), { round2: "begun", stage: "done" });
    assert.deepEqual(await tagsOf(`${id}-child`), { of: id });
  },
};
