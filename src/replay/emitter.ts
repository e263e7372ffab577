import { toJson } from "../api/values";

/** Gathers what the code emits during an episode. */
export class Emitter {
  #values: string[] = [];

  emit(value: unknown, isReplaying: boolean): void {
    const json = toJson(value, "An emitted value") ?? "null";
    if (!isReplaying) this.#values.push(json);
  }

  flush(): string[] | undefined {
    return this.#values.length > 0 ? this.#values.splice(0) : undefined;
  }
}
