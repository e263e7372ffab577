import type { BlobConditions, Container } from "../storage/port";

export interface JsonBlob<Content> {
  readonly content: Partial<Content>;
  readonly etag: string;
}

export async function getJson<Content>(
  container: Container,
  name: string,
): Promise<JsonBlob<Content> | undefined> {
  const blob = await container.get(name);
  if (!blob) return undefined;
  return {
    content: JSON.parse(new TextDecoder().decode(blob.content) || "{}") as Partial<Content>,
    etag: blob.etag,
  };
}

export async function putJson(
  container: Container,
  name: string,
  content: object,
  conditions?: BlobConditions,
): Promise<void> {
  await container.put(name, Buffer.from(JSON.stringify(content)), conditions);
}
