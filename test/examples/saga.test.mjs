import assert from "node:assert/strict";
import { test } from "node:test";
import { createTestHub } from "perdure/testing";
import { bookFlight, bookHotel, bookTrip, cancelBooking, chargeCard } from "../../dist/functions/saga.js";

const AFFORDABLE = { city: "Lisbon", price: 900 };
const TOO_DEAR = { city: "Lisbon", price: 9000 };
const DECLINED = { booked: false, reason: "The card's limit is 5000." };

const referenceOf = (hub, activity) => hub.calls(activity).at(-1).result;
const cancelled = (hub) => hub.calls(cancelBooking).flatMap(({ input, error }) => (error ? [] : [input]));

test("a trip is booked and paid for", async () => {
  const hub = createTestHub();
  assert.deepEqual(await hub.run(bookTrip, AFFORDABLE), {
    booked: true,
    references: [bookFlight, bookHotel, chargeCard].map((activity) => referenceOf(hub, activity)),
  });
  assert.deepEqual(cancelled(hub), []);
});

test("a declined card is not tried again, and the bookings are undone in reverse", async () => {
  const hub = createTestHub();
  assert.deepEqual(await hub.run(bookTrip, TOO_DEAR), DECLINED);
  assert.equal(hub.calls(chargeCard).length, 1);
  assert.deepEqual(cancelled(hub), [referenceOf(hub, bookHotel), referenceOf(hub, bookFlight)]);
});

test("a hotel that stays unreachable undoes only the flight", async () => {
  const hub = createTestHub().replace(bookHotel, () => Promise.reject(new Error("No answer.")));
  assert.deepEqual(await hub.run(bookTrip, AFFORDABLE), { booked: false, reason: "No answer." });
  assert.equal(hub.calls(bookHotel).length, 4);
  assert.equal(hub.calls(chargeCard).length, 0);
  assert.deepEqual(cancelled(hub), [referenceOf(hub, bookFlight)]);
});

test("a rewind carries on from the cancellation that failed", async () => {
  let isAirlineDown = true;
  const hub = createTestHub().replace(cancelBooking, (reference) => {
    if (isAirlineDown && reference.startsWith("flight")) throw new Error("The airline is down.");
  });
  await assert.rejects(hub.run(bookTrip, TOO_DEAR, { instanceId: "trip" }), /The airline is down/);
  isAirlineDown = false;
  await hub.client.rewind("trip");
  assert.deepEqual(await hub.client.waitForResult("trip"), DECLINED);
  assert.deepEqual(cancelled(hub), [referenceOf(hub, bookHotel), referenceOf(hub, bookFlight)]);
});

test("a cancelled trip is undone, with the booking that was under way", async () => {
  const hub = createTestHub().replace(bookHotel, () => hub.sleep({ minutes: 2 }).then(() => "hotel"));
  const id = await hub.client.startNew(bookTrip, { input: AFFORDABLE });
  await hub.advance({ minutes: 1 });
  await hub.client.cancel(id, "Plans changed.");
  await assert.rejects(hub.client.waitForResult(id), /It is Canceled: Plans changed/);
  assert.equal(hub.calls(chargeCard).length, 0);
  assert.deepEqual(cancelled(hub), ["hotel", referenceOf(hub, bookFlight)]);
});

test("cancelling a trip does not cut short the undoing of its failure", async () => {
  const hub = createTestHub().replace(cancelBooking, async (_reference, { signal }) => {
    await hub.sleep({ minutes: 2 });
    signal.throwIfAborted();
  });
  const id = await hub.client.startNew(bookTrip, { input: TOO_DEAR });
  await hub.advance({ minutes: 1 });
  await hub.client.cancel(id);
  assert.deepEqual(await hub.client.waitForResult(id), DECLINED);
  assert.deepEqual(cancelled(hub), [referenceOf(hub, bookHotel), referenceOf(hub, bookFlight)]);
});
