import { app } from "perdure";

app.orchestration("chatty", async (context) => {
  context.log("Said on every replay");
  context.df.log("Said once");
  await context.df.callActivity("refuse", "Declined");
});
