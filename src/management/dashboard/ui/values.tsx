import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { Failure } from "../../../model/history";
import { parseExactly, showExactly } from "../api/exact-json";
import { count } from "./format";

/** A browser takes seconds to lay out megabytes of text. */
const LONGEST_SHOWN = 20_000;

export function ValueView({ value }: { value: unknown }): VNode {
  const text = useMemo(() => showExactly(value, 2), [value]);
  return text === "null" ? <p class="muted">None</p> : <TextView text={text} />;
}

/** For JSON text, which may have been cut short. */
export function PayloadView({ json }: { json: string }): VNode {
  return <TextView text={useMemo(() => indented(json), [json])} />;
}

function indented(json: string): string {
  try {
    return JSON.stringify(parseExactly(json), undefined, 2);
  } catch {
    return json;
  }
}

export function TextView({ text, kind }: { text: string; kind?: "failure" | "stack-trace" }): VNode {
  return (
    <>
      <pre class={kind} tabIndex={0}>
        {text.slice(0, LONGEST_SHOWN)}
      </pre>
      {text.length > LONGEST_SHOWN && (
        <p class="muted">
          The first {count(LONGEST_SHOWN)} of {count(text.length)} characters.{" "}
          <button class="link" onClick={() => download(text)}>
            Download all
          </button>
        </p>
      )}
    </>
  );
}

export function FailureView({ failure }: { failure: Failure }): VNode {
  const { errorType, errorMessage, stackTrace = "", properties, innerFailure } = failure;
  // A stack starts by repeating the message.
  const frames = stackTrace.match(/(?<=^ +)at .*/gm)?.join("\n") ?? stackTrace;
  return (
    <div class="failure-view">
      <TextView text={`${errorType}: ${errorMessage}`} kind="failure" />
      {properties && <ValueView value={properties} />}
      {frames && <TextView text={frames} kind="stack-trace" />}
      {innerFailure && <h4>Caused by</h4>}
      {innerFailure && <FailureView failure={innerFailure} />}
    </div>
  );
}

function download(text: string): void {
  const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
  Object.assign(document.createElement("a"), { href, download: "value.txt" }).click();
  URL.revokeObjectURL(href);
}
