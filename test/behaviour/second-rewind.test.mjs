import assert from "node:assert/strict";
import { app } from "perdure";
import { scenario, SECOND } from "./scenario.mjs";

scenario(
  "a second rewind, after a sibling's late failure, keeps what the first has retried",
  async (stage) => {
    const runs = [];
    let isBroken = true;
    app.activity("work", {
      async handler(name) {
        const fails = isBroken;
        runs.push(name);
        await stage.sleep(name === "slow" ? 5 * SECOND : 10);
        assert.ok(!fails, "Broken");
        return name;
      },
    });
    app.orchestration("both", async ({ df }) =>
      Promise.all(["quick", "slow"].map((name) => df.callActivity("work", name))),
    );
    const { client, fail, reach } = await stage.start();
    const { instanceId } = await fail("both");
    await stage.until(() => runs.length === 2);
    isBroken = false;
    await client.rewind(instanceId);
    await reach(instanceId, "Failed");
    await client.rewind(instanceId);
    assert.deepEqual(await client.waitForResult(instanceId), ["quick", "slow"]);
    assert.equal(runs.filter((name) => name === "quick").length, 2);
  },
);
