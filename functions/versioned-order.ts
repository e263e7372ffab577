import { app, compareVersions, type OrchestrationContext } from "perdure";

// Changing a workflow while instances run. Version 2.0 adds a fraud check, and older orders finish without it.
// An instance keeps the version that it starts with, which is "defaultVersion" in host.json's durableTask section.
//   curl "http://127.0.0.1:7071/api/start/fulfilOrder?instanceId=o1" -d '{"total": 2500}'
// Set "defaultVersion": "2.0" and restart. The same order is now refused, yet the first one still ships:
//   curl http://127.0.0.1:7071/api/run/fulfilOrder -d '{"total": 2500}'
//   curl http://127.0.0.1:7071/api/durabletask/instances/o1/raiseEvent/paid --json true

interface Order {
  total: number;
}

// A real app would call its own services in these three.

export const looksFraudulent = app.activity("looksFraudulent", {
  handler: (order: Order) => order.total > 1000,
});

export const sendInvoice = app.activity("sendInvoice", {
  handler: (order: Order, context) => context.log(`Sent an invoice for ${order.total}.`),
});

export const shipOrder = app.activity("shipOrder", {
  handler: (order: Order, context) => context.log(`Shipped an order worth ${order.total}.`),
});

export const fulfilOrder = app.orchestration(
  "fulfilOrder",
  async ({ df }: OrchestrationContext<Order | undefined>) => {
    const order = df.getInput();
    if (!order) throw new TypeError('Start this with an order, such as {"total": 2500}.');

    // Once no older instance is left, the comparison can go.
    if (compareVersions(df.version, "2.0") >= 0) {
      if (await looksFraudulent(order)) return "refused";
    }
    await sendInvoice(order);
    await df.waitForExternalEvent("paid");
    await shipOrder(order);
    return "shipped";
  },
);
