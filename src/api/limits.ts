/** Holds across all workers. Calls that are over it wait in order. */
export interface ConcurrencyLimit<Input = unknown> {
  /** How many may run at once, up to 10,000. */
  limit: number;
  /** Gives each of its values a limit of its own. It gets the input as it was sent, before any schema. */
  // oxlint-disable-next-line typescript/no-explicit-any -- a handler that names no input type leaves it open here too
  key?: (input: unknown extends Input ? any : Input) => string | number;
  /** Functions that give the same name share the limit. The default is the function's name. */
  name?: string;
}

export interface RateLimit<Input = unknown> extends ConcurrencyLimit<Input> {
  /** How many may begin in any one period, retries included. Up to 1,000,000. */
  limit: number;
  /** Up to 7 days. */
  periodMs: number;
}

/** Options of activities and orchestrations. */
export interface LimitOptions<Input = unknown> {
  concurrency?: ConcurrencyLimit<Input>;
  rateLimit?: RateLimit<Input>;
}
