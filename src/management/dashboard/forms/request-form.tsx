import type { ComponentChildren, VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type ApiError, asApiError } from "../api/errors";
import { notify } from "../frame/notices";
import { go } from "../frame/visit";
import { randomId } from "../random-id";
import { Callout } from "../ui/layout";
import { useErrand } from "./errand";
import { closeDialog, Modal } from "./modal";

export interface Submission {
  /** What was typed in a field. For a ticked box it is "true". */
  readonly field: (name: string) => string;
  readonly idempotencyKey: string;
  /** This very request was sent before, and may have taken effect. */
  readonly isRepeat: boolean;
}

export interface Outcome {
  readonly notice: string;
  /** An address to go to. */
  readonly next?: string;
}

interface RequestFormProps {
  readonly title: string;
  readonly target?: string;
  readonly text?: string;
  readonly confirm: string;
  readonly isDestructive?: boolean;
  /** The route takes no idempotency key, so a repeat acts again. */
  readonly actsEachTime?: boolean;
  readonly submit: (submission: Submission) => Promise<Outcome>;
  readonly onDone?: () => void;
  readonly children?: ComponentChildren;
}

/** A form that sends one request. It stays open until the answer has come, and after a failure. */
export function RequestForm(props: RequestFormProps): VNode {
  const { title, target, text, confirm, isDestructive, actsEachTime, submit, onDone, children } = props;
  const errand = useErrand();
  /** By the form's values, the idempotency key of each request that may have taken effect. */
  const doubtful = useMemo(() => new Map<string, string>(), []);
  const [isSending, setSending] = useState(false);
  const [error, setError] = useState<ApiError>();
  const label = target === undefined ? title : `${title} ${target}`;

  async function send(values: FormData): Promise<void> {
    const request = JSON.stringify([...values]);
    const idempotencyKey = doubtful.get(request) ?? randomId();
    const field = (name: string): string =>
      values
        .getAll(name)
        .filter((value) => typeof value === "string")
        .join();
    setSending(true);
    setError(undefined);
    try {
      const { notice, next } = await submit({ field, idempotencyKey, isRepeat: doubtful.has(request) });
      doubtful.delete(request);
      notify("good", notice);
      errand.leaveWord(
        doubtful.size > 0 ? `${label}: an earlier try with other values may have happened too.` : undefined,
      );
      onDone?.();
      if (errand.isFormOpen) closeDialog();
      if (errand.isFormOpen && next) go(next);
    } catch (thrown) {
      const failure = asApiError(thrown);
      if (failure.mayHaveHappened) doubtful.set(request, idempotencyKey);
      if (doubtful.size > 0)
        errand.leaveWord(
          `${label}: this may have happened. Check before you do it again. ${failure.message}`,
        );
      else if (!errand.isFormOpen) errand.leaveWord(`${label}: this was not done. ${failure.message}`);
      setError(failure);
      setSending(false);
    }
  }

  function onSubmit(values: FormData): void {
    if (!errand.isUnderWay) void errand.run(`${label}: still under way.`, () => send(values));
  }

  return (
    <Modal title={title} target={target} onSubmit={onSubmit} onDismiss={isSending ? undefined : closeDialog}>
      {text && <p class="muted">{text}</p>}
      {children && <fieldset disabled={isSending}>{children}</fieldset>}
      {error && <Failure error={error} wasInDoubt={doubtful.size > 0} actsEachTime={actsEachTime} />}
      <div class="buttons">
        <span class="muted" role="status">
          {isSending && "Sent. It cannot be called back."}
        </span>
        {/* Not "Cancel", which is something that one does to an instance. A stray Enter must not destroy anything. */}
        <button type="button" disabled={isSending} autofocus={isDestructive} onClick={closeDialog}>
          Close
        </button>
        <button class={isDestructive ? "danger" : "primary"} aria-disabled={isSending}>
          {confirm}
        </button>
      </div>
    </Modal>
  );
}

interface FailureProps {
  readonly error: ApiError;
  readonly wasInDoubt: boolean;
  readonly actsEachTime: boolean | undefined;
}

function Failure({ error, wasInDoubt, actsEachTime }: FailureProps): VNode {
  if (error.mayHaveHappened) {
    return (
      <Callout tone="warning" title="This may have happened" role="alert">
        <p>{error.message}</p>
        <p>
          {actsEachTime
            ? "Check before you send it again, or it may happen twice."
            : "Send it again from this form, unchanged, and it will not happen twice."}
        </p>
      </Callout>
    );
  }
  return (
    <Callout
      tone="bad"
      title={wasInDoubt ? "This try failed, but an earlier one may have happened" : "That failed"}
      role="alert"
    >
      {error.message}
    </Callout>
  );
}
