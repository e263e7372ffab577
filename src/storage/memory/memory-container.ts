import { StorageError } from "../errors";
import { checkBlobName, checkEtag, checkLeaseIds, checkLeaseSeconds } from "../limits";
import type { BlobConditions, BlobEntry, Container, Lease, Page, StoredBlob } from "../port";
import { Resource } from "./account";
import { LeaseState } from "./lease-state";
import { compareText, SortedList } from "./sorted-list";

interface LeasableBlob extends StoredBlob {
  readonly lease: LeaseState;
}

const MAX_PAGE_BLOBS = 5000;

export class MemoryContainer extends Resource implements Container {
  protected readonly kind = "container";
  readonly #blobs = new Map<string, LeasableBlob>();
  readonly #names = new SortedList(compareText);
  readonly #ownLease = new LeaseState(this.account.options.clock);

  url(blobName: string): string {
    return `https://memory.invalid/${this.name}/${blobName.split("/").map(encodeURIComponent).join("/")}`;
  }

  async get(blobName: string): Promise<StoredBlob | undefined> {
    const blob = this.#find(blobName);
    return blob && { content: Buffer.from(blob.content), etag: blob.etag };
  }

  async put(blobName: string, content: Uint8Array, conditions: BlobConditions = {}): Promise<string> {
    const { ifAbsent, etag, leaseId } = conditions;
    if (etag !== undefined) checkEtag(etag);
    if (leaseId !== undefined) checkLeaseIds(leaseId);
    const blob = this.#find(blobName);
    if (ifAbsent && blob) throw new StorageError("conflict", `${this.#describe(blobName)} already exists.`);
    if (etag !== undefined && etag !== blob?.etag) {
      throw new StorageError("conflict", `${this.#describe(blobName)} has changed.`);
    }
    const lease = blob?.lease ?? new LeaseState(this.account.options.clock);
    lease.admitWrite(leaseId);
    return this.#store(blobName, Buffer.from(content), lease);
  }

  async delete(blobName: string): Promise<void> {
    this.#find(blobName)?.lease.admitWrite(undefined);
    this.#blobs.delete(blobName);
    this.#names.delete(blobName);
  }

  async list(prefix: string, continuation?: string): Promise<Page<BlobEntry>> {
    this.checkExists();
    const found: BlobEntry[] = [];
    for (const name of this.#names.from(continuation ?? prefix)) {
      if (found.length > MAX_PAGE_BLOBS || !name.startsWith(prefix)) break;
      found.push({ name, leased: this.#blobs.get(name)?.lease.active === true });
    }
    const items = found.slice(0, this.account.pageLength(Math.min(found.length, MAX_PAGE_BLOBS)));
    const next = found[items.length];
    return next ? { items, continuation: next.name } : { items };
  }

  lease(blobName?: string): Lease {
    const stateFor = (...leaseIds: string[]): LeaseState => {
      checkLeaseIds(...leaseIds);
      this.checkExists();
      if (blobName === undefined) return this.#ownLease;
      const blob = this.#find(blobName);
      if (!blob) throw new StorageError("notFound", `${this.#describe(blobName)} does not exist.`);
      return blob.lease;
    };
    return {
      acquire: async (leaseId, seconds) => {
        checkLeaseSeconds(seconds);
        stateFor(leaseId).acquire(leaseId, seconds);
      },
      renew: async (leaseId) => stateFor(leaseId).renew(leaseId),
      change: async (leaseId, newLeaseId) => stateFor(leaseId, newLeaseId).change(leaseId, newLeaseId),
      release: async (leaseId) => stateFor(leaseId).release(leaseId),
    };
  }

  dump(): Record<string, string> {
    const blobs = [...this.#blobs].toSorted(([a], [b]) => compareText(a, b));
    return Object.fromEntries(
      blobs.map(([name, blob]) => [name, Buffer.from(blob.content).toString("base64")]),
    );
  }

  restore(blobs: Record<string, string>): void {
    this.exists = true;
    for (const [name, content] of Object.entries(blobs)) {
      this.#store(name, Buffer.from(content, "base64"), new LeaseState(this.account.options.clock));
    }
  }

  #find(blobName: string): LeasableBlob | undefined {
    checkBlobName(blobName);
    this.checkExists();
    return this.#blobs.get(blobName);
  }

  #store(blobName: string, content: Uint8Array, lease: LeaseState): string {
    const etag = `"${this.account.nextId()}"`;
    if (!this.#blobs.has(blobName)) this.#names.add(blobName);
    this.#blobs.set(blobName, { content, etag, lease });
    return etag;
  }

  #describe(blobName: string): string {
    return `Blob ${JSON.stringify(blobName)} in container ${this.name}`;
  }
}
