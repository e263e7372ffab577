import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { HubClient } from "#src/client/hub-client";
import { StorageError } from "#src/storage/errors";
import { interceptStorage } from "#src/storage/intercept";
import { openHub } from "#src/store/open-hub";
import { eventually, startManagedApp } from "../support/managed-app.mjs";
import { smallFunctions } from "../support/small-functions.mjs";

const TOKEN = "x-ms-continuation-token";
const NOTHING = { done: 0, skipped: 0, leftToParents: 0, failed: 0, failures: [] };
const outage = () => Promise.reject(new StorageError("unavailable", "No answer."));

/** An app of the test's own. `operator` and `call` reach storage through `faults.intercept`; its worker does not. */
async function startApp(t) {
  const ran = [];
  const broken = new Set(["Charge"]);
  const app = await startManagedApp({
    orchestrators: {
      ...smallFunctions.orchestrators,
      *Order(df) {
        yield df.callActivity("Reserve", df.instanceId);
        yield df.callActivity("Charge", df.instanceId);
      },
      *Basket(df) {
        yield df.callSubOrchestrator("Order", undefined, `${df.instanceId}-order`);
      },
      *Saga(df) {
        try {
          yield df.callActivity("Charge", df.instanceId);
        } finally {
          yield df.callActivity("Reserve", df.instanceId);
        }
      },
      *Eternal(df) {
        df.setCustomStatus(df.getInput());
        yield df.waitForExternalEvent("again");
        df.continueAsNew(df.getInput() + 1);
      },
    },
    activities: {
      Reserve: (id) => ran.push(`Reserve ${id}`),
      Charge(id) {
        ran.push(`Charge ${id}`);
        if (broken.has("Charge")) throw new Error("Declined");
      },
    },
  });
  t.after(app.stop);
  const faults = { intercept: (_, perform) => perform() };
  const { settings, system } = app.hub;
  const storage = interceptStorage(app.hub.storage, (...request) => faults.intercept(...request));
  const hubClient = new HubClient(await openHub({ settings, system, storage }));
  const open = async () => hubClient;
  const operator = app.newClient({ open });

  return {
    ...app,
    ran,
    broken,
    faults,
    call: app.newCaller({ open }),
    async started(name, ids, status, input) {
      for (const instanceId of ids) await app.client.startNew(name, { instanceId, input });
      for (const instanceId of ids) await app.reaches(instanceId, status);
    },
    /** A listing may lag. What the test does next is later than the count. */
    async plan(action, target, count) {
      const plan = await eventually(async () => {
        const made = await operator.bulk.plan(action, target);
        assert.equal(made.count, count);
        return made;
      });
      await setTimeout(2);
      return plan;
    },
    statusOf: async (id) => (await hubClient.status(id))?.runtimeStatus,
  };
}

const numbered = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

describe("client.bulk", { concurrency: 4 }, () => {
  test("counts and acts on only the runs to which the action applies", async (t) => {
    const app = await startApp(t);
    await app.started("Wait", ["a-1", "a-2", "b-1"], "Running");
    await app.started("Echo", ["a-done"], "Completed");
    await app.started("Fail", ["a-failed"], "Failed");
    const filter = { instanceIdPrefix: "a-" };
    await app.plan("rewind", filter, 1);
    await app.plan("purge", filter, 2);
    await app.plan("terminate", "all", 3);
    const misfit = await app.plan("terminate", { runtimeStatus: ["Completed"] }, 0);
    assert.deepEqual(await misfit.run(), NOTHING);

    const seen = [];
    const plan = await app.plan("cancel", filter, 2);
    const report = await plan.run({ reason: "Stuck", onProgress: ({ done }) => seen.push(done) });
    assert.deepEqual([report, seen.at(-1), seen.length], [{ ...NOTHING, done: 2 }, 2, 2]);
    for (const id of ["a-1", "a-2"]) assert.equal((await app.reaches(id, "Canceled")).output, "Stuck");
    assert.equal((await (await app.plan("purge", filter, 4)).run()).done, 4);
    assert.deepEqual([await app.statusOf("a-done"), await app.statusOf("b-1")], [undefined, "Running"]);
  });

  test("refuses whatever could mean more than was meant", async (t) => {
    const { bulk } = (await startApp(t)).client;
    const targets = [
      [undefined, /must be a filter/],
      ["order-1", /must be a filter/],
      [{}, /no condition/],
      [{ noVersion: false }, /no condition|not an option/],
      [{ nmae: "Wait" }, /not an option/],
      [{ name: "Wait", version: undefined }, /version must not be empty/],
      [{ name: "Wait", createdTimeFrom: null }, /createdTimeFrom must not be empty/],
      [{ name: "Wait", runtimeStatus: [] }, /runtimeStatus must not be empty/],
      [{ name: "Wait", tags: {} }, /tags/],
      [{ runtimeStatus: ["Stuck"] }, /not a runtime status/],
      [[undefined], /valid string/],
      [[{ instanceId: "a", runID: "b" }], /not an option/],
    ];
    for (const [target, message] of targets) await assert.rejects(bulk.plan("terminate", target), message);
    await assert.rejects(bulk.plan("suspend", "all"), /one of cancel/);
    const plan = await bulk.plan("purge", []);
    await assert.rejects(plan.run({ recursive: true }), /not an option/);
    assert.deepEqual(await plan.run(), NOTHING);
  });

  test("leaves a run that started after the count, but not one that continued as new", async (t) => {
    const app = await startApp(t);
    await app.started("Eternal", ["old"], "Running", 1);
    const plan = await app.plan("terminate", { name: "Eternal" }, 1);
    await app.client.raiseEvent("old", "again");
    await eventually(async () => assert.equal((await app.client.getStatus("old")).customStatus, 2));
    await app.started("Eternal", ["new"], "Running", 1);
    await app.plan("terminate", { name: "Eternal" }, 2);
    assert.deepEqual(await plan.run(), { ...NOTHING, done: 1, skipped: 1 });
    await app.reaches("old", "Terminated");
    assert.equal(await app.statusOf("new"), "Running");
  });

  test("a selection is held to the runs that were counted", async (t) => {
    const app = await startApp(t);
    await app.started("Echo", ["kept", "reused"], "Completed");
    await app.started("Wait", ["ends-later"], "Running");
    await app.started("Order", ["rewound"], "Failed");
    const plan = await app.plan("purge", ["kept", "kept", "reused", "ends-later", "rewound", "absent"], 3);
    await app.client.raiseEvent("ends-later", "go");
    await app.reaches("ends-later", "Completed");
    await app.started("Echo", ["reused", "absent"], "Completed");
    await app.client.rewind("rewound");
    assert.deepEqual(await plan.run(), { ...NOTHING, done: 1, skipped: 4 });
  });

  test("a rewind reports refusals, and takes no run twice", async (t) => {
    const app = await startApp(t);
    await app.started("Order", ["order"], "Failed");
    await app.started("Saga", ["saga"], "Failed");
    const plan = await app.plan("rewind", "all", 2);
    const { done, failures } = await plan.run();
    assert.deepEqual([done, failures.map(({ instanceId }) => instanceId)], [1, ["saga"]]);
    assert.match(failures[0].message, /would forget/);
    await app.reaches("order", "Failed");
    assert.equal((await plan.run({ force: true })).done, 1);
    await app.reaches("saga", "Failed");
    assert.deepEqual(
      app.ran.filter((call) => call.endsWith("order")),
      ["Reserve order", "Charge order", "Charge order"],
    );
  });

  test("a failed child is left to its parent, so that its finished steps do not run again", async (t) => {
    const app = await startApp(t);
    await app.started("Basket", ["basket"], "Failed");
    app.broken.clear();
    const childOnly = await app.plan("rewind", { name: "Order" }, 1);
    assert.deepEqual(await childOnly.run({ force: true }), { ...NOTHING, skipped: 1, leftToParents: 1 });
    const { done, failed } = await (await app.plan("rewind", "all", 2)).run();
    assert.deepEqual([done, failed], [1, 0]);
    await app.reaches("basket", "Completed");
    assert.deepEqual(app.ran, ["Reserve basket-order", "Charge basket-order", "Charge basket-order"]);
  });

  test("goes on past one failure, stops for an outage or an abort, and can carry on", async (t) => {
    const app = await startApp(t);
    const ids = numbered("n", 60);
    await app.started("Echo", ids, "Completed");
    const plan = await app.plan("purge", { name: "Echo" }, 60);
    const healthy = app.faults.intercept;

    app.faults.intercept = outage;
    assert.deepEqual(await plan.run(), { ...NOTHING, stopped: "Storage is failing: No answer." });

    // These purges are cut short after they have marked their rows.
    app.faults.intercept = (request, perform) => (request.service === "blob" ? outage() : perform());
    const down = await plan.run();
    assert.match(down.stopped, /Storage is failing/);
    assert.ok(down.done === 0 && down.failed >= 3 && down.failed < 20, JSON.stringify(down));
    assert.match(down.failures[0].message, /may have taken effect/);

    app.faults.intercept = healthy;
    const abort = new AbortController();
    const aborted = await plan.run({ signal: abort.signal, onProgress: () => abort.abort() });
    assert.ok(aborted.done > 0 && aborted.done < 20 && /aborted/.test(aborted.stopped));
    await assert.rejects(app.client.bulk.plan("purge", "all", { signal: abort.signal }), /abort/);

    const left = async () =>
      (await Promise.all(ids.map((id) => app.hub.instances.get(id)))).flatMap((row) => row?.instanceId ?? []);
    const [unlucky] = await left();
    app.faults.intercept = ({ resource, args }, perform) =>
      resource.endsWith("History") && args[0] === unlucky ? outage() : perform();
    const rest = await plan.run();
    assert.deepEqual([rest.failed, rest.failures[0].instanceId, rest.stopped], [1, unlucky, undefined]);
    assert.deepEqual([aborted.done + rest.done, await left()], [59, [unlucky]]);
  });

  test("a write whose reply is lost counts once", async (t) => {
    const app = await startApp(t);
    await app.started("Order", ["one", "two"], "Failed");
    app.broken.clear();
    app.faults.intercept = async ({ writes }, perform) => (writes && (await perform()), perform());
    assert.deepEqual(await (await app.plan("rewind", "all", 2)).run(), { ...NOTHING, done: 2 });
    for (const id of ["one", "two"]) await app.reaches(id, "Completed");
    assert.equal(app.ran.length, 6);
    assert.deepEqual(await (await app.plan("purge", "all", 2)).run(), { ...NOTHING, done: 2 });
  });
});

describe("/bulk", { concurrency: 4 }, () => {
  async function pages(call, method, path) {
    const bodies = [];
    let token;
    do {
      const response = await call(method, path, { headers: token && { [TOKEN]: token } });
      assert.equal(response.status, 200);
      bodies.push(await response.json());
      token = response.headers.get(TOKEN);
    } while (token);
    return bodies;
  }
  const sum = (bodies, field) => bodies.reduce((total, body) => total + body[field], 0);

  test("counts, and then acts in batches on what was counted", async (t) => {
    const app = await startApp(t);
    await app.started("Wait", numbered("w", 130), "Running");
    await app.plan("terminate", "all", 130);
    const counts = await pages(app.call, "GET", "bulk/terminate?name=wait");
    assert.equal(sum(counts, "count"), 130);
    await setTimeout(2);
    await app.started("Wait", ["late"], "Running");

    const batches = await pages(
      app.call,
      "POST",
      `bulk/terminate?name=wait&reason=Stuck&asOf=${counts[0].asOf}`,
    );
    assert.equal(sum(batches, "done"), 130);
    assert.ok(batches.every(({ done, failed }) => done <= 100 && failed.length === 0));
    assert.equal((await app.reaches("w129", "Terminated")).output, "Stuck");
    assert.equal(await app.statusOf("late"), "Running");
  });

  test("a selection skips other runs, and reports a bad id", async (t) => {
    const app = await startApp(t);
    await app.started("Wait", ["mine", "other"], "Running");
    const { runId } = await app.hub.instances.get("mine");
    const instances = [{ instanceId: "mine", runId }, { instanceId: "other", runId }, { instanceId: "a/b" }];
    const { done, skipped, failed } = await (
      await app.call("POST", "bulk/cancel", { json: { instances } })
    ).json();
    assert.deepEqual([done, skipped, failed.map(({ instanceId }) => instanceId)], [1, 1, ["a/b"]]);
    await app.reaches("mine", "Canceled");
    assert.equal(await app.statusOf("other"), "Running");
  });

  test("refuses a request that it cannot read in full, and a link", async (t) => {
    const app = await startApp(t);
    await app.started("Wait", ["spared"], "Running");
    const instances = [{ instanceId: "spared" }];
    const refused = [
      ["bulk/terminate"],
      ["bulk/terminate?all=false"],
      ["bulk/terminate?nmae=Wait&all=true"],
      ["bulk/terminate?name=Wait&version="],
      ["bulk/terminate?name=Wait&force=true"],
      ["bulk/terminate?name=Wait&asOf=soon"],
      ["bulk/suspend?all=true"],
      ["bulk/terminate?all=true", { json: { name: "Other" } }],
      ["bulk/terminate", { json: { instances, name: "Other" } }],
      ["bulk/terminate?name=Other", { json: { instances } }],
      ["bulk/terminate?all=true", { headers: { [TOKEN]: "bm9uc2Vuc2U" } }],
    ];
    for (const request of refused) assert.equal((await app.call("POST", ...request)).status, 400, request[0]);
    assert.equal((await app.call("GET", "bulk/terminate")).status, 400);
    const tooMany = { instances: numbered("n", 101).map((instanceId) => ({ instanceId })) };
    assert.equal((await app.call("POST", "bulk/terminate", { json: tooMany })).status, 413);

    const link = new URL(app.client.createHttpManagementPayload("spared").terminatePostUri);
    const path = `bulk/terminate?all=true&code=${link.searchParams.get("code")}`;
    const deployed = app.newCaller({ localDevelopment: false });
    for (const method of ["GET", "POST"]) assert.equal((await deployed(method, path)).status, 401);
    assert.equal(await app.statusOf("spared"), "Running");
  });

  test("says when storage has stopped it", async (t) => {
    const app = await startApp(t);
    await app.started("Wait", numbered("w", 110), "Running");
    await app.plan("cancel", "all", 110);
    app.faults.intercept = (request, perform) => (request.service === "queue" ? outage() : perform());
    const last = (await pages(app.call, "POST", "bulk/cancel?all=true")).at(-1);
    assert.match(last.stopped, /Storage is failing/);
    assert.ok(last.done === 0 && last.failed.length < 20);
  });
});
