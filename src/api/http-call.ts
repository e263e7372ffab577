/** Has `callHttp` send a bearer token for `resource`, from the app's Azure identity. */
export class ManagedIdentityTokenSource {
  readonly kind?: string = "AzureManagedIdentity";

  constructor(readonly resource: string) {}
}

export type TokenSource = ManagedIdentityTokenSource;

export interface CallHttpOptions {
  method: string;
  url: string;
  /** An object is sent as JSON. */
  body?: string | object;
  /** A list gives a line for each value. */
  headers?: { [key: string]: string | string[] };
  tokenSource?: TokenSource;
  /** Whether to follow a 202 response's `Location` until it gives another status. Default true. */
  enablePolling?: boolean;
  /** The older name of `enablePolling`. */
  asynchronousPatternEnabled?: boolean;
}

/** Any status is a response: only a network error fails the call. */
export interface DurableHttpResponse {
  readonly statusCode: number;
  readonly content: string;
  readonly headers: Record<string, string | string[]>;
  /** Looks a header up ignoring case. */
  getHeader(name: string): string | string[] | undefined;
}
