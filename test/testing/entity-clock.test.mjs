import assert from "node:assert/strict";
import { test } from "node:test";
import { createTestHub } from "perdure/testing";
import { app, DummyEntityContext, EntityId } from "perdure";

const HOUR = 3_600_000;
const SEAT = new EntityId("seat", "12A");

function seat({ df }) {
  const now = df.currentUtcDateTime.getTime();
  if (df.operationName === "hold") {
    df.setState(now + HOUR);
    df.signalEntity(df.entityId, "expire", undefined, { deliverAt: new Date(now + HOUR) });
  } else if (now >= df.getState()) {
    df.destructOnExit();
  }
}
app.entity("seat", seat);

test("an entity's clock is the test hub's, and has reached deliverAt when the signal comes", async () => {
  const hub = createTestHub();
  const heldUntil = async () => (await hub.client.readEntityState(SEAT)).entityState;
  await hub.client.signalEntity(SEAT, "hold");
  assert.equal(await heldUntil(), Date.parse("2030-01-01T01:00:00Z"));
  await hub.advance({ minutes: 30 });
  await hub.client.signalEntity(SEAT, "hold");
  await hub.advance({ minutes: 59 });
  assert.equal(await heldUntil(), Date.parse("2030-01-01T01:30:00Z"));
  await hub.advance({ minutes: 1 });
  assert.equal(await heldUntil(), undefined);
});

test("a dummy context has a df to stub, which sets the time", (t) => {
  const context = new DummyEntityContext();
  assert.ok(Object.hasOwn(context, "df"));
  const destructOnExit = t.mock.fn();
  context.df = { currentUtcDateTime: new Date(HOUR), getState: () => HOUR, destructOnExit };
  seat(context);
  assert.equal(destructOnExit.mock.callCount(), 1);
});
