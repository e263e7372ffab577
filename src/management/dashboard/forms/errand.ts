import { useLayoutEffect, useMemo } from "preact/hooks";
import { notify } from "../frame/notices";

/** What a form has sent. A request cannot be called back, so it is still reported if its form closes first. */
export class Errand {
  isFormOpen = true;
  #doubt: string | undefined;
  #underWay: string | undefined;
  #endNotice: (() => void) | undefined;

  /** `underWay` is the notice for as long as the work outlasts the form. */
  async run(underWay: string, work: () => Promise<void>): Promise<void> {
    const askBeforeLeaving = (event: Event): void => event.preventDefault();
    addEventListener("beforeunload", askBeforeLeaving);
    this.#underWay = underWay;
    try {
      await work();
    } finally {
      removeEventListener("beforeunload", askBeforeLeaving);
      this.#underWay = undefined;
      this.#endNotice?.();
      this.#reportIfClosed();
    }
  }

  get isUnderWay(): boolean {
    return this.#underWay !== undefined;
  }

  /** Sets what the user must still be told once the form has gone. */
  leaveWord(doubt: string | undefined): void {
    this.#doubt = doubt;
  }

  formClosed(): void {
    this.isFormOpen = false;
    if (this.#underWay) this.#endNotice = notify("working", this.#underWay);
    else this.#reportIfClosed();
  }

  #reportIfClosed(): void {
    if (this.#doubt && !this.isFormOpen) notify("trouble", this.#doubt);
  }
}

export function useErrand(): Errand {
  const errand = useMemo(() => new Errand(), []);
  useLayoutEffect(() => () => errand.formClosed(), []);
  return errand;
}
