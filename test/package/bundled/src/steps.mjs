// Both function files import this one, so with a bundle for each it runs twice.
import { existsSync, writeFileSync } from "node:fs";
import { app, NonRetriableError } from "durable-functions";

export const twice = app.activity("twice", { handler: (number) => number * 2 });

export const decline = app.activity("decline", {
  handler() {
    throw new NonRetriableError("Declined.");
  },
});

/** Holds the event loop for as long as the file exists. */
export const block = app.activity("block", {
  handler(file) {
    writeFileSync(file, "");
    while (existsSync(file)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  },
});
