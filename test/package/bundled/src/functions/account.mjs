import { app } from "durable-functions";
import { twice } from "../steps.mjs";

app.entity("account", (context) => context.df.return(context.df.getInput() + 1));

app.orchestration("double", function* (context) {
  return yield twice(context.df.getInput());
});
