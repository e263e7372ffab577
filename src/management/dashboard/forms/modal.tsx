import { type ComponentChildren, Fragment, type VNode } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { visit } from "../frame/visit";
import { Shared, useShared } from "../shared";
import { focusHeading } from "../ui/layout";

const dialog = new Shared<VNode | undefined>(undefined);

export function openDialog(content: VNode): void {
  dialog.set(content);
}

export function closeDialog(): void {
  dialog.set(undefined);
}

// A form that outlasted its page would seem to be about the next one.
visit.listeners.add(closeDialog);

export function OpenDialog(): VNode {
  const content = useShared(dialog);
  return <Fragment key={content}>{content}</Fragment>;
}

interface ModalProps {
  readonly title: string;
  /** What the form acts on. */
  readonly target?: string;
  readonly onSubmit: (values: FormData) => void;
  /** Without it, Escape does nothing. */
  readonly onDismiss?: () => void;
  readonly children: ComponentChildren;
}

export function Modal({ title, target, onSubmit, onDismiss, children }: ModalProps): VNode {
  const element = useRef<HTMLDialogElement>(null);
  const headingId = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    const shown = element.current;
    shown?.showModal();
    return () => {
      shown?.close();
      // The button that opened it may have gone, as Resume does.
      if (!opener?.isConnected) focusHeading();
    };
  }, []);
  function onClose(): void {
    if (!element.current?.isConnected) return;
    // A browser without `closedby` closes a dialog at Escape, whatever the page wants.
    if (onDismiss) onDismiss();
    else element.current.showModal();
  }
  return (
    <dialog
      ref={element}
      aria-labelledby={headingId}
      closedby={onDismiss ? "closerequest" : "none"}
      onClose={onClose}
    >
      <form
        onSubmit={(event) => {
          event.preventDefault();
          // The fields may be disabled next, which would drop the focus.
          event.submitter?.focus();
          onSubmit(new FormData(event.currentTarget));
        }}
      >
        <h2 id={headingId}>
          {title} {target !== undefined && <span class="target">{target}</span>}
        </h2>
        {children}
      </form>
    </dialog>
  );
}
