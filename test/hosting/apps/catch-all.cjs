// As an Express or Hono adapter registers itself, before Perdure is imported. CATCH_ALL is `<name> <authLevel>`.
const { app } = require("@azure/functions");

const [name, authLevel] = process.env.CATCH_ALL.split(" ");
app.http(name, {
  route: "{*rest}",
  methods: ["GET", "POST", "DELETE"],
  authLevel,
  handler: (request) => ({ status: 404, body: `no page ${request.params.rest}` }),
});
