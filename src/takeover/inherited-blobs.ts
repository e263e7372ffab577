import { isFault, tolerating } from "../storage/errors";
import { allPages } from "../storage/paging";
import type { BlobConditions, BlobEntry, Container, Lease, Page, StoredBlob } from "../storage/port";
import type { UnopenedHub } from "../store/hub";
import { unescapeKey } from "../store/keys";
import { hubNames } from "../store/names";
import { errorText } from "../system/logger";

/** The ending that `LargeValues` gives a blob. The random part of Microsoft's names is shorter or longer. */
const OUR_ENDING = /[/-][\dA-F]{16}-\w+(\.utf16)?\.json\.gz$/;

/**
 * The large values of a hub that Microsoft's engine wrote. With a tracking store, that engine's blobs are in the
 * tracking account. Ours are in the main account on every hub, where workers of any release look for them.
 */
export class InheritedBlobs implements Container {
  readonly name: string;
  private readonly main: Container;
  private hasWarned = false;

  constructor(private readonly hub: UnopenedHub) {
    this.name = hubNames(hub.settings).largeValuesContainer;
    this.main = hub.storage.container(this.name);
  }

  create(): Promise<void> {
    return this.main.create();
  }

  url(blobName: string): string {
    return (this.trackedHomeOf(blobName) ?? this.main).url(blobName);
  }

  /** Someone may have copied Microsoft's blobs to the main account. */
  async get(blobName: string): Promise<StoredBlob | undefined> {
    const tracked = this.trackedHomeOf(blobName);
    if (!tracked) return this.main.get(blobName);
    return (await tolerating(this.main.get(blobName), "notFound")) ?? tracked.get(blobName);
  }

  put(blobName: string, content: Uint8Array, conditions?: BlobConditions): Promise<string> {
    return this.main.put(blobName, content, conditions);
  }

  async delete(blobName: string): Promise<void> {
    await tolerating(this.main.delete(blobName), "notFound");
    if (!OUR_ENDING.test(blobName)) await this.cleanUpTracked((tracked) => tracked.delete(blobName));
  }

  /** Gives all in one page, since a prefix lies within one instance's folder. */
  async list(prefix: string): Promise<Page<BlobEntry>> {
    const [main, tracked = []] = await Promise.all([
      entriesOfInstance(this.main, prefix),
      this.cleanUpTracked((container) => entriesOfInstance(container, prefix)),
    ]);
    return { items: [...main, ...tracked.filter(({ name }) => !OUR_ENDING.test(name))] };
  }

  lease(blobName?: string): Lease {
    return this.main.lease(blobName);
  }

  private trackedHomeOf(blobName: string): Container | undefined {
    const { settings, trackingStorage } = this.hub;
    if (!settings.trackingStore || OUR_ENDING.test(blobName)) return undefined;
    return trackingStorage.container(this.name);
  }

  /** A connection that opens only tables leaves blobs behind, but must not stop purges and commits. */
  private async cleanUpTracked<Result>(
    request: (tracked: Container) => Promise<Result>,
  ): Promise<Result | undefined> {
    const { settings, system, trackingStorage } = this.hub;
    if (!settings.trackingStore) return undefined;
    try {
      return await tolerating(request(trackingStorage.container(this.name)), "notFound");
    } catch (error) {
      if (!isFault(error, "forbidden", "invalid")) throw error;
      if (!this.hasWarned) {
        system.logger.warn(
          "Cannot delete the large values that Microsoft's engine left in the tracking store",
          {
            container: this.name,
            error: errorText(error),
          },
        );
      }
      this.hasWarned = true;
      return undefined;
    }
  }
}

/**
 * Microsoft's engine puts a message's blob under the id as it is, not escaped. So the folder of `a` also holds the
 * messages of `a/b`, and that of `a^` those of `a^^`, while the messages of `a^` are outside it.
 */
async function entriesOfInstance(container: Container, prefix: string): Promise<BlobEntry[]> {
  const folder = prefix.slice(0, prefix.indexOf("/") + 1);
  const messages = `${unescapeKey(folder)}message-`;
  const isOwn = ({ name }: BlobEntry): boolean =>
    name.startsWith(messages)
      ? !name.includes("/", messages.length)
      : !name.includes("/", folder.length) && !name.startsWith(`${folder}message-`);
  const prefixes = prefix === folder && !messages.startsWith(folder) ? [prefix, messages] : [prefix];
  const entries = await Promise.all(
    prefixes.map((start) => tolerating(entriesOf(container, start), "notFound")),
  );
  return entries.flatMap((found) => found ?? []).filter(isOwn);
}

async function entriesOf(container: Container, prefix: string): Promise<BlobEntry[]> {
  const entries: BlobEntry[] = [];
  for await (const page of allPages((continuation) => container.list(prefix, continuation)))
    entries.push(...page);
  return entries;
}
