import type { IncomingMessage } from "node:http";
import { promisify } from "node:util";
import zlib from "node:zlib";
import type { DurableHttpResponse } from "../../api/http-call";
import { MAX_VALUE_BYTES } from "../../api/values";
import { readChunks } from "../../system/read-body";
import { decodeText } from "./charsets";

const TOO_LARGE = "the response is larger than the limit of 64 MiB";
const MAX_CODINGS = 5;

type Decompress = (bytes: Buffer, options: zlib.ZlibOptions, done: zlib.CompressCallback) => void;

/** Undefined where this version of Node lacks one. Any other coding, such as `identity`, is passed over. */
const DECOMPRESSORS = new Map<string, Decompress | undefined>([
  ["gzip", zlib.gunzip],
  ["x-gzip", zlib.gunzip],
  ["br", zlib.brotliDecompress],
  ["zstd", (zlib as { zstdDecompress?: Decompress }).zstdDecompress],
  // Some servers leave out zlib's header, which names method 8.
  [
    "deflate",
    (bytes, ...rest) => (bytes.readUInt8() % 16 === 8 ? zlib.inflate : zlib.inflateRaw)(bytes, ...rest),
  ],
]);

export async function readResponse(
  response: IncomingMessage,
  method: string,
): Promise<Omit<DurableHttpResponse, "getHeader">> {
  const { statusCode = 0, headers } = response;
  const hasBody = method !== "HEAD" && statusCode !== 304;
  const isTooLarge = hasBody && Number(headers["content-length"]) > MAX_VALUE_BYTES;
  const bytes = isTooLarge ? undefined : await readChunks(response, MAX_VALUE_BYTES);
  if (!bytes) {
    response.destroy();
    throw new Error(TOO_LARGE);
  }
  const content = decodeText(await decompress(bytes, headers["content-encoding"]), headers["content-type"]);
  return { statusCode, headers: headersOf(response), content };
}

async function decompress(received: Buffer, contentEncoding = ""): Promise<Buffer> {
  const codings = contentEncoding.toLowerCase().split(/\s*,\s*/);
  if (codings.length > MAX_CODINGS) throw new Error(`the response has more than ${MAX_CODINGS} encodings`);
  let bytes = received;
  for (const coding of codings.toReversed()) {
    if (bytes.length === 0 || !DECOMPRESSORS.has(coding)) continue;
    const decompressor = DECOMPRESSORS.get(coding);
    if (!decompressor) throw new Error(`this version of Node cannot read a response in ${coding}`);
    try {
      bytes = await promisify(decompressor)(bytes, { maxOutputLength: MAX_VALUE_BYTES });
    } catch (error) {
      const isTooLarge = (error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE";
      throw new Error(isTooLarge ? TOO_LARGE : `the response is not valid ${coding}`);
    }
  }
  return bytes;
}

/** Repeated headers are joined, except cookies, which may hold commas. */
function headersOf({ headersDistinct }: IncomingMessage): DurableHttpResponse["headers"] {
  return Object.fromEntries(
    Object.entries(headersDistinct).map(([name, values = []]) => [
      name,
      name === "set-cookie" && values.length > 1 ? values : values.join(", "),
    ]),
  );
}
