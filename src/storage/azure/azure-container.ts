import { buffer } from "node:stream/consumers";
import type { BlobLeaseClient, ContainerClient } from "@azure/storage-blob";
import { checkBlobName, checkEtag, checkLeaseIds, checkLeaseSeconds, checkResourceName } from "../limits";
import type { BlobConditions, BlobEntry, Container, Lease, Page, StoredBlob } from "../port";
import { type Endpoint, expected, pinServiceVersion, type Send } from "./endpoint";
import { unless } from "./failures";
import type { RequestOptions } from "./within";

export class AzureContainer implements Container {
  readonly #send: Send<ContainerClient>;

  constructor(
    readonly name: string,
    private readonly endpoint: Endpoint,
  ) {
    this.#send = endpoint.senderFor(name, () => openContainer(name, endpoint));
  }

  async create(): Promise<void> {
    checkResourceName("container", this.name);
    await this.#send((container, options) => unless(["ContainerAlreadyExists"], container.create(options)));
  }

  url(blobName: string): string {
    return `${this.endpoint.uri}/${this.name}/${blobName.split("/").map(encodeURIComponent).join("/")}`;
  }

  async get(blobName: string): Promise<StoredBlob | undefined> {
    checkBlobName(blobName);
    return this.#send(async (container, options) => {
      const download = container.getBlobClient(blobName).download(0, undefined, options);
      const reply = await unless(["BlobNotFound"], download);
      if (reply === undefined) return undefined;
      const content = await buffer(expected(reply.readableStreamBody, "content"));
      return { content, etag: expected(reply.etag, "ETag") };
    }, "transferMs");
  }

  async put(blobName: string, content: Uint8Array, given: BlobConditions = {}): Promise<string> {
    const { ifAbsent, etag, leaseId } = given;
    checkBlobName(blobName);
    if (etag !== undefined) checkEtag(etag);
    if (leaseId !== undefined) checkLeaseIds(leaseId);
    const conditions = { ifNoneMatch: ifAbsent ? "*" : undefined, ifMatch: etag, leaseId };
    const reply = await this.#send(
      (container, options) =>
        container.getBlockBlobClient(blobName).upload(content, content.length, { ...options, conditions }),
      "transferMs",
    );
    return expected(reply.etag, "ETag");
  }

  async delete(blobName: string): Promise<void> {
    checkBlobName(blobName);
    await this.#send((container, options) =>
      unless(["BlobNotFound"], container.deleteBlob(blobName, { ...options, deleteSnapshots: "include" })),
    );
  }

  async list(prefix: string, continuation?: string): Promise<Page<BlobEntry>> {
    return this.#send(async (container, options) => {
      const pages = container
        .listBlobsFlat({ ...options, prefix })
        .byPage({ continuationToken: continuation });
      for await (const { segment, continuationToken } of pages) {
        const items = segment.blobItems.map(({ name, properties }) => ({
          name,
          leased: properties.leaseStatus === "locked",
        }));
        return continuationToken ? { items, continuation: continuationToken } : { items };
      }
      return { items: [] };
    }, "batchMs");
  }

  lease(blobName?: string): Lease {
    const send = async (
      leaseId: string,
      request: (lease: BlobLeaseClient, options: RequestOptions) => Promise<unknown>,
    ): Promise<void> => {
      checkLeaseIds(leaseId);
      if (blobName !== undefined) checkBlobName(blobName);
      await this.#send((container, options) => {
        const target = blobName === undefined ? container : container.getBlobClient(blobName);
        return request(target.getBlobLeaseClient(leaseId), options);
      });
    };
    return {
      acquire: async (leaseId, seconds) => {
        checkLeaseSeconds(seconds);
        await send(leaseId, (lease, options) => lease.acquireLease(seconds, options));
      },
      renew: (leaseId) => send(leaseId, (lease, options) => lease.renewLease(options)),
      change: async (leaseId, newLeaseId) => {
        checkLeaseIds(newLeaseId);
        await send(leaseId, (lease, options) => lease.changeLease(newLeaseId, options));
      },
      release: (leaseId) => send(leaseId, (lease, options) => lease.releaseLease(options)),
    };
  }
}

function openContainer(name: string, endpoint: Endpoint): ContainerClient {
  const sdk: typeof import("@azure/storage-blob") = require("@azure/storage-blob");
  const { sharedKey, credential } = endpoint.authorization;
  const signer = sharedKey && new sdk.StorageSharedKeyCredential(sharedKey.accountName, sharedKey.accountKey);
  const pipeline = sdk.newPipeline(signer ?? credential, { retryOptions: { maxTries: 1 } });
  pipeline.factories.push(pinServiceVersion);
  return new sdk.BlobServiceClient(endpoint.signedUri, pipeline).getContainerClient(name);
}
