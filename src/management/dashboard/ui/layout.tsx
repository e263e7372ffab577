import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { listAddress } from "../frame/visit";

interface HeadingProps {
  readonly title: string;
  /** The section whose list this page belongs to. */
  readonly under?: string;
  readonly buttons?: ComponentChildren;
  readonly children?: ComponentChildren;
}

/** Takes the focus, so that a screen reader says which page has come. */
export function PageHeading({ title, under, buttons, children }: HeadingProps): VNode {
  useLayoutEffect(() => {
    document.title = `${title} · Perdure`;
    focusHeading();
  }, [title]);
  return (
    <div class="page-heading">
      {under && (
        <p class="crumb">
          <a href={listAddress(under.toLowerCase())}>{under}</a>
        </p>
      )}
      <h1 tabIndex={-1}>{title}</h1>
      {children}
      {buttons && <div class="buttons">{buttons}</div>}
    </div>
  );
}

export function focusHeading(): void {
  document.querySelector("h1")?.focus({ preventScroll: true });
}

interface CardProps {
  readonly title?: string;
  /** The content reaches the card's edges, as a table does. */
  readonly isFlush?: boolean;
  readonly children: ComponentChildren;
}

export function Card({ title, isFlush, children }: CardProps): VNode {
  return (
    <section class={isFlush ? "card flush" : "card"} aria-label={title}>
      {title && <h2>{title}</h2>}
      {children}
    </section>
  );
}

interface CalloutProps {
  readonly tone: "good" | "plain" | "warning" | "bad";
  readonly title: string;
  readonly role?: "alert" | "status";
  readonly children?: ComponentChildren;
}

export function Callout({ tone, title, role, children }: CalloutProps): VNode {
  return (
    <div class="callout" data-tone={tone} role={role}>
      <strong>{title}</strong> <div>{children}</div>
    </div>
  );
}

/** Takes values by label, and leaves out those that are missing. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  const known = Object.entries(facts).filter(([, value]) => (value ?? false) !== false);
  return (
    <dl class="facts">
      {known.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Badge({ state }: { state: string }): VNode {
  return (
    <span class="badge" data-state={state}>
      {state}
    </span>
  );
}

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <p class="empty">{children}</p>;
}
