import { app } from "perdure";
import { awaiting } from "../simulation/topics/common.mjs";

/** Plays `body` twice. Its second argument registers a generator as it is, or as async code that awaits what it yields. */
export function inBothStyles(play, name, body) {
  play(`${name} (generator)`, (stage) => body(stage, app.orchestration));
  play(`${name} (async)`, (stage) =>
    body(stage, (called, code) => app.orchestration(called, awaiting(code))),
  );
}
