import type { StandardSchema } from "./schema";

declare const dataTypes: unique symbol;

/** What `defineEvent` returns. A sender gives `Input`, and a wait gets `Data`. */
export interface DefinedEvent<Input = unknown, Data = Input> {
  readonly eventName: string;
  readonly input: StandardSchema<Input, Data> | undefined;
  readonly [dataTypes]?: { readonly input: Input; readonly data: Data };
}
