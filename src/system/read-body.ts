/** Gives undefined as soon as the body is known to be longer than `limit` bytes. */
export async function readBody(message: Request | Response, limit: number): Promise<Buffer | undefined> {
  if (Number(message.headers.get("content-length")) > limit) return undefined;
  // Cancelling a request's body would close the connection before the refusal is sent.
  return readChunks(message.body?.values({ preventCancel: "method" in message }) ?? [], limit);
}

/** Gives undefined as soon as there are more than `limit` bytes. */
export async function readChunks(
  source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  limit: number,
): Promise<Buffer | undefined> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of source) {
    length += chunk.length;
    if (length > limit) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
