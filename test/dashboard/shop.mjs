import { setTimeout } from "node:timers/promises";
import { EntityId } from "#src/api/entity-id";
import { RetryOptions } from "#src/api/retry-options";
import { smallFunctions } from "../support/small-functions.mjs";

const slowly = (milliseconds, result) => () => setTimeout(milliseconds, result);

/** An app whose orders go through every kind of step that the timeline draws. */
export const shop = {
  orchestrators: {
    ...smallFunctions.orchestrators,
    *FulfilOrder(df) {
      const order = df.getInput();
      yield df.callActivity("ValidateOrder", order);
      yield df.Task.all(order.items.map((item) => df.callActivity("ReserveItem", item)));
      yield df.callEntity(new EntityId("Stock", "oslo"), "take", order.items.length);
      const payment = yield df.callActivityWithRetry("ChargeCard", new RetryOptions(250, 3), {
        total: order.total,
      });
      yield df.waitForExternalEvent("Packed");
      yield df.callSubOrchestrator("ShipParcel", order, `${df.instanceId}-shipping`);
      df.setCustomStatus({ stage: "Shipped", payment: payment.id });
      yield df.waitForExternalEvent("Delivered");
      return { payment };
    },
    *BookTrip(df) {
      try {
        yield df.callActivity("FailOnce", df.instanceId);
      } catch (error) {
        yield df.callActivity("BookCourier");
        throw error;
      }
    },
    async HoldStock(df) {
      try {
        await Promise.all([df.callActivity("WatchShelf"), df.sleep(3_600_000)]);
      } finally {
        await df.callActivity("Hello", "and goodbye");
      }
    },
    *ShipParcel(df) {
      return yield df.callActivity("BookCourier");
    },
    *Count(df) {
      for (let step = 1; step <= df.getInput(); step++) yield df.callActivity("Hello", step);
    },
    *Collect(df) {
      for (const events = []; ; df.setCustomStatus(events))
        events.push(yield df.waitForExternalEvent("item"));
    },
    *Pack(df) {
      yield df.waitForExternalEvent("Packed");
      throw new Error(`No courier serves ${df.getInput()}.`);
    },
    *Transfer(df) {
      yield df.lock(...[df.getInput()].flat().map((key) => new EntityId("Stock", key)));
      yield df.waitForExternalEvent("go");
    },
    *Forever(df) {
      yield df.callActivity("Hello", `round ${df.getInput()}`);
      yield df.waitForExternalEvent("next");
      df.continueAsNew(df.getInput() + 1);
    },
  },
  activities: {
    ...smallFunctions.activities,
    ValidateOrder: slowly(180, { valid: true }),
    ReserveItem: (item) => setTimeout(item.length * 45, { item, shelf: "B-14" }),
    WatchShelf: (_, { signal }) => setTimeout(60_000, null, { signal }),
    BookCourier: slowly(520, { tracking: "NO-7731-0042" }),
    async ChargeCard(_charge, { attempt }) {
      await setTimeout(330);
      if (attempt > 1) return { id: "pay_81f2" };
      const error = Object.assign(new Error("The bank is not answering."), { name: "GatewayError" });
      // A made-up stack keeps this machine's paths out of the picture.
      throw Object.assign(error, { stack: `${String(error)}\n    at charge (payments.js:42:11)` });
    },
  },
  entities: {
    ...smallFunctions.entities,
    async Stock(df) {
      if (df.operationName !== "take") throw new RangeError(`There is no operation "${df.operationName}".`);
      df.setState({ items: df.getState(() => ({ items: 120 })).items - df.getInput() });
      df.return(true);
    },
  },
};

export const ORDER = { items: ["lamp", "armchair", "carpet"], total: 4290 };

/** As in `job-000`, `job-001`. */
export function numbered(prefix, count) {
  return Array.from({ length: count }, (_, index) => `${prefix}-${String(index).padStart(3, "0")}`);
}
