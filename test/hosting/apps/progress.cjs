const { app } = require("perdure");

app.activity("greet", { handler: (_, context) => context.emit("hello") });

app.orchestration("greeting", function* ({ df }) {
  yield df.callActivity("greet");
  df.emit(yield df.waitForExternalEvent("reply"));
});
