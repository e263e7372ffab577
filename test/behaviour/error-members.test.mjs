import assert from "node:assert/strict";
import { app, EntityId, TaskFailedError } from "perdure";
import { z as zod3 } from "zod/v3";
import { z as zod4 } from "zod";
import { failureOf, scenario, storageScenario, timer } from "./scenario.mjs";

for (const [version, z] of Object.entries({ 3: zod3, 4: zod4 })) {
  storageScenario(
    `the issues of zod ${version} reach every kind of caller, and the history`,
    async (stage) => {
      const validate = () => z.object({ sku: z.string(), cents: z.bigint().min(5n) }).parse({ cents: 1n });
      const check = app.activity("check", { handler: validate });
      app.entity("checker", validate);
      const child = app.orchestration("child", function* () {
        throw Object.assign(yield* failureOf(check()), { step: "child" });
      });
      const issuesOf = ({ name, issues }) => [name, issues[0].path, issues[1].code, issues[1].minimum];
      app.orchestration("parent", function* ({ df }) {
        const errors = [
          yield* failureOf(check()),
          yield* failureOf(df.callEntity(new EntityId("checker", "a"), "check")),
          yield* failureOf(child()),
        ];
        df.setCustomStatus(errors.map(issuesOf));
        throw errors[2];
      });

      const { run, history } = await stage.start();
      const { cause, status } = await run("parent").catch((error) => error);
      const expected = ["ZodError", ["sku"], "too_small", "5"];
      assert.deepEqual(status.customStatus, [expected, expected, expected]);
      assert.ok(cause instanceof TaskFailedError);
      assert.deepEqual([issuesOf(cause), cause.step], [expected, "child"]);
      const { failure } = (await history(status.instanceId)).find(({ type }) => type === "TaskFailed");
      assert.deepEqual(failure.properties.issues, cause.issues);
    },
  );
}

scenario("a replay catches the very error that the first run caught", async (stage) => {
  const thrown = [
    "text",
    { code: 402, at: new Date(0), odd: [-0, NaN, undefined] },
    new AggregateError([new RangeError("far", { cause: 1n })], "all"),
  ];
  const fail = app.activity("fail", { handler: (index) => Promise.reject(thrown[index]) });
  const seen = thrown.map(() => []);
  app.orchestration("catcher", function* (context) {
    for (const index of thrown.keys()) {
      const { failureDetails: _, stack, message, ...members } = yield* failureOf(fail(index));
      seen[index].push({ stack, message, ...members });
    }
    context.df.setCustomStatus("caught");
    yield context.df.waitForExternalEvent("go");
    yield timer(context, 0);
  });
  const first = await stage.start();
  const id = await first.client.startNew("catcher");
  await stage.until(async () => (await first.client.getStatus(id)).customStatus);
  await first.stop();
  const second = await stage.start();
  await second.client.raiseEvent(id, "go");
  await second.reach(id, "Completed");
  for (const [original, ...replayed] of seen) {
    assert.ok(replayed.length > 0);
    for (const error of replayed) assert.deepEqual(error, original);
  }
  assert.deepEqual(seen[2][0].errors, [{ name: "RangeError", message: "far", cause: "1" }]);
});
