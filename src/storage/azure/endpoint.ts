import type { RequestPolicyFactory } from "@azure/storage-queue";
import { lazy } from "../../system/lazy";
import { StorageError } from "../errors";
import type { StorageService } from "./connection";
import type { Authorization } from "./connection-string";
import { type Destination, toStorageError } from "./failures";
import { type RequestOptions, within } from "./within";

/** How long one try may take. The SDKs have no limit of their own, and would wait on a dead socket. */
export interface Timeouts {
  readonly smallMs: number;
  /** For a transaction or a page of a listing. */
  readonly batchMs: number;
  /** For a blob's content. */
  readonly transferMs: number;
}

export const DEFAULT_TIMEOUTS: Timeouts = { smallMs: 10_000, batchMs: 30_000, transferMs: 120_000 };

const SERVICE_VERSION = "2023-11-03";

/** The queue and blob SDKs ask for their newest version, which the Azurite that users have refuses. */
export const pinServiceVersion: RequestPolicyFactory = {
  create: (next) => ({
    sendRequest(request) {
      request.headers.set("x-ms-version", SERVICE_VERSION);
      return next.sendRequest(request);
    },
  }),
};

/** Makes one try: the SDKs' retries are off, as they would escape the gate. */
export type Send<Client> = <Result>(
  request: (client: Client, options: RequestOptions) => Promise<Result>,
  timeout?: keyof Timeouts,
) => Promise<Result>;

/** One service of an account. */
export class Endpoint implements Destination {
  readonly usesIdentity: boolean;

  constructor(
    readonly service: StorageService,
    readonly uri: string,
    readonly settingName: string,
    readonly authorization: Authorization,
    private readonly timeouts: Timeouts,
  ) {
    this.usesIdentity = authorization.credential !== undefined;
  }

  /** The address for the SDKs. It may hold a secret, unlike `uri`. */
  get signedUri(): string {
    const { signature } = this.authorization;
    return signature ? `${this.uri}?${signature}` : this.uri;
  }

  /** Opens the SDK's client for a queue, table or container with the first request. */
  senderFor<Client extends object>(resource: string, open: () => Client): Send<Client> {
    const opened = lazy(open);
    return async (request, timeout = "smallMs") => {
      const client = opened();
      try {
        return await within(this.timeouts[timeout], (options) => request(client, options));
      } catch (error) {
        throw toStorageError(error, this, resource);
      }
    };
  }
}

/** The SDKs type every part of a reply as optional. */
export function expected<Value>(value: Value | undefined, name: string): Value {
  if (value !== undefined) return value;
  throw new StorageError("unavailable", `The storage service's reply lacks its ${name}.`);
}
