import { test } from "node:test";
import { app } from "perdure";
import { awaiting } from "../simulation/topics/common.mjs";
import { inMode, playOnce } from "./scenario.mjs";

const STYLES = { generator: (code) => code, async: awaiting };

/**
 * Plays `body` in each style, with the code kept in memory and with a replay at every step. Its second argument
 * registers a generator as it is, or as async code that awaits what it yields.
 */
export function inBothStyles(name, body) {
  test(name, async () => {
    for (const [style, inStyle] of Object.entries(STYLES)) {
      const register = (called, code) => app.orchestration(called, inStyle(code));
      for (const extendedSessionsEnabled of [true, false]) {
        const play = (stage) => body(Object.assign(stage, { mode: { extendedSessionsEnabled } }), register);
        await inMode({ style, extendedSessionsEnabled }, () => playOnce(play));
      }
    }
  });
}
