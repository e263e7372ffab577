import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside the components. Those that read it with `useShared` are redrawn when it is set. */
export class Shared<Value> {
  readonly listeners = new Set<() => void>();

  constructor(private current: Value) {}

  get value(): Value {
    return this.current;
  }

  set(value: Value): void {
    this.current = value;
    for (const listener of this.listeners) listener();
  }
}

export function useShared<Value>(shared: Shared<Value>): Value {
  const [, redraw] = useState({});
  useLayoutEffect(() => {
    const listener = (): void => redraw({});
    shared.listeners.add(listener);
    return () => void shared.listeners.delete(listener);
  }, [shared]);
  return shared.value;
}
