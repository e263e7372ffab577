// Keyed functions whose routes an anonymous catch-all, last by name, also matches.
const { app } = require("@azure/functions");

const handler = (_, context) => ({ body: context.functionName });
const keyed = (name, route, methods) => app.http(name, { route, methods, authLevel: "function", handler });

keyed("keys", "keys");
keyed("order", "orders/{id:int}");
keyed("report", "reports/{day:datetime}");
keyed("reserved", "administrators");
keyed("twin", "keys", ["GET", "DELETE"]);
if (process.env.EDITED) keyed("added", "added");
else app.http("gone", { route: "orders/0", handler });
app.http("web", { route: "{*rest}", methods: ["GET", "DELETE"], handler });
