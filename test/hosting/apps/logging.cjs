const df = require("perdure");

df.app.activity("loud", { handler: (_, context) => context.log("said aloud") });
df.app.activity("quiet", { handler: (_, context) => context.warn("kept quiet") });
df.app.orchestration("chatter", function* ({ df }) {
  yield df.callActivity("quiet");
  yield df.callActivity("loud");
});
