// Compiled, never run.
/* oxlint-disable typescript/await-thenable, unicorn/no-thenable -- awaits that must not compile, and an operation named then */
import { app, defineEvent, type DurableClient, EntityId, type OperationContext } from "perdure";
import type { TestHub } from "perdure/testing";
import { z } from "zod";
import { typeOf } from "./type-of";

declare const client: DurableClient;
declare const hub: TestHub;

const Day = z.iso.date().transform((text) => new Date(text));
const Booking = z.object({ day: Day, seats: z.number().default(1) });
const approved = defineEvent("approved", z.boolean());
const moved = defineEvent("moved", Day);
const noted = defineEvent<string>("noted");

const reserve = app.activity("reserve", {
  input: Booking,
  async handler(booking, { attempt }) {
    typeOf(booking).is<{ day: Date; seats: number }>(true);
    return booking.seats + attempt;
  },
});

// @ts-expect-error The handler's type disagrees with the schema.
app.activity("wrong", { input: z.string(), handler: (count: number) => count });
// @ts-expect-error That is no schema.
app.activity("wrong", { input: {}, handler: () => 1 });

const book = app.orchestration("book", {
  input: Booking,
  async handler({ df }) {
    typeOf(df.getInput()).is<{ day: Date; seats: number }>(true);
    df.continueAsNew({ day: "2030-01-01" });
    // @ts-expect-error It takes the schema's input, and not its output.
    df.continueAsNew(df.getInput());
    return "booked";
  },
});

const bookByGenerator = app.orchestration("bookByGenerator", {
  input: Day,
  *handler({ df }) {
    typeOf(yield* df.waitForExternalEvent(approved)).is<boolean>(true);
    typeOf(yield* df.entity(account("a")).balance()).is<number>(true);
    return df.getInput().getTime();
  },
});

const account = app.entity("account", {
  initialState: { balance: 0 },
  operations: {
    deposit: {
      input: z.string().transform(Number),
      handler({ state }, amount) {
        typeOf(amount).is<number>(true);
        typeOf(state).is<{ balance: number }>(true);
        return (state.balance += amount);
      },
    },
    schedule: { input: Day, handler: async (_, day) => day.toISOString() },
    withdraw({ state, df }, amount: number) {
      state.balance -= amount;
      df.signalEntity(counter("withdrawals"), "add", 1);
      df.signalEntity(account(df.entityKey), "name");
      // @ts-expect-error The input has the wrong type.
      df.signalEntity(counter("withdrawals"), "add", "1");
    },
    balance: ({ state }) => state.balance,
    name: { handler: () => "a name" },
    then: (_, flag?: boolean) => flag,
  },
});

const counter = app.entity("counter", {
  initialState: () => 0,
  operations: {
    add: (entity, amount: number) => (entity.state += amount),
    reset: (entity: OperationContext<number>) => void (entity.state = 0),
  },
});

app.orchestration("caller", async ({ df }) => {
  typeOf(await reserve({ day: "2030-01-01" })).is<number>(true);
  typeOf(await book({ day: "2030-01-01" })).is<string>(true);
  typeOf(await bookByGenerator("2030-01-01")).is<number>(true);
  // @ts-expect-error A caller gives the schema's input.
  await reserve({ day: new Date() });

  typeOf(await df.waitForExternalEvent(moved)).is<Date>(true);
  typeOf(await df.waitForExternalEvent(noted, { timeoutMs: 1 })).is<string>(true);
  typeOf(await df.waitForExternalEvent(approved, { timeoutMs: 1, defaultValue: null })).is<boolean | null>(
    true,
  );

  const alice = account("alice");
  (await df.lock(alice, counter("a"), new EntityId("plain", "a"))).release();
  typeOf(await df.entity(alice).deposit("5")).is<number>(true);
  typeOf(await df.entity(alice).schedule("2030-01-01")).is<string>(true);
  typeOf(await df.entity(alice).withdraw(5)).is<void>(true);
  typeOf(await df.entity(alice).name()).is<string>(true);
  typeOf(await df.entity(counter("a")).add(1)).is<number>(true);
  typeOf(await df.callEntity(alice, "balance")).is<number>(true);
  typeOf(await df.callEntity(alice, "then")).is<boolean | undefined>(true);
  typeOf(alice.name).is<string>(true);
  df.signalEntity(alice, "deposit", "5", { deliverAt: new Date() });
  // @ts-expect-error The input has the wrong type.
  await df.entity(alice).deposit(5);
  // @ts-expect-error The input is missing.
  await df.callEntity(alice, "withdraw");
  // @ts-expect-error There is no such operation.
  await df.callEntity(alice, "depsit", "5");
  // @ts-expect-error There is no such operation.
  df.signalEntity(alice, "constructor");
  // @ts-expect-error The id has no types.
  df.entity(new EntityId("account", "alice"));
});

export async function outside(): Promise<void> {
  typeOf(await client.waitForResult(await client.startNew(book, { input: { day: "" } }))).is<string>(true);
  // @ts-expect-error A client gives the schema's input.
  await client.startNew(book, { input: { day: new Date() } });
  typeOf((await client.readEntityState(counter("a"))).entityState).is<number | undefined>(true);
  typeOf(await hub.run(bookByGenerator, "2030-01-01")).is<number>(true);
  hub.replace(reserve, ({ day }) => day.getTime());
  hub.replace(book, ({ day }) => day.toISOString());
}
