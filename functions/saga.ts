import { type ActivityContext, app, CanceledError, NonRetriableError } from "perdure";
import { z } from "zod";

// A saga: when a step fails for good, or the instance is cancelled, the steps before it are undone, the latest first.
//   curl http://127.0.0.1:7071/api/run/bookTrip -d '{"city": "Lisbon", "price": 900}'
//   curl http://127.0.0.1:7071/api/run/bookTrip -d '{"city": "Lisbon", "price": 9000}'

const Trip = z.object({ city: z.string().min(1), price: z.number().positive() });

type Outcome = { booked: true; references: string[] } | { booked: false; reason: string };

class CardDeclinedError extends NonRetriableError {}

const CARD_LIMIT = 5000;
const RETRY = { firstRetryIntervalInMilliseconds: 1000, backoffCoefficient: 2, maxNumberOfAttempts: 4 };

// A real app would give each service the idempotency key, so that a repeated call books or charges only once.
// These steps ignore their signal, so that one which is cancelled half way still gives the reference to undo.

export const bookFlight = app.activity("bookFlight", {
  handler: (_city: string, { idempotencyKey }: ActivityContext) => `flight-${idempotencyKey}`,
});

export const bookHotel = app.activity("bookHotel", {
  handler: (_city: string, { idempotencyKey }: ActivityContext) => `hotel-${idempotencyKey}`,
});

export const chargeCard = app.activity("chargeCard", {
  handler(price: number, { idempotencyKey }: ActivityContext) {
    if (price > CARD_LIMIT) throw new CardDeclinedError(`The card's limit is ${CARD_LIMIT}.`);
    return `payment-${idempotencyKey}`;
  },
});

export const cancelBooking = app.activity("cancelBooking", {
  handler: (reference: string, context) => context.log(`Cancelled ${reference}.`),
});

export const bookTrip = app.orchestration("bookTrip", {
  input: Trip,
  async handler({ df }): Promise<Outcome> {
    const trip = df.getInput();
    const references: string[] = [];
    try {
      for (const step of [bookFlight(trip.city), bookHotel(trip.city), chargeCard(trip.price)]) {
        references.push(await step.withRetry(RETRY));
      }
      return { booked: true, references };
    } catch (error) {
      const isCanceled = error instanceof CanceledError;
      // The step that was under way may have succeeded even so.
      if (isCanceled) references.push(...error.lateResults.map(({ result }) => result as string));
      // If the undoing fails too, so does the instance, and a rewind carries on from there.
      for (const reference of references.toReversed()) await undo(reference);
      if (isCanceled) throw error;
      // Returned, not thrown: with its bookings cancelled, there is nothing left to rewind.
      return { booked: false, reason: (error as Error).message };
    }
  },
});

async function undo(reference: string): Promise<void> {
  try {
    await cancelBooking(reference).withRetry(RETRY);
  } catch (error) {
    if (!(error instanceof CanceledError)) throw error;
    // The trip was cancelled while a failure was being undone. That can happen only once.
    await undo(reference);
  }
}
