import type * as Iconv from "iconv-lite";

const CHARSET = /;\s*charset\s*=\s*["']?([^\s"';,]+)/i;
/** UTF-8 covers ASCII, and is what text so labelled tends to be when it is not ASCII after all. */
const AS_UTF8 = /^(utf-?8|(us-)?ascii|binary)$/i;
/** UTF-32's mark comes first, since it begins like UTF-16's. */
const BYTE_ORDER_MARKS = Object.entries({
  "utf-32le": "fffe0000",
  "utf-32be": "0000feff",
  "utf-8": "efbbbf",
  "utf-16le": "fffe",
  "utf-16be": "feff",
});

export function decodeText(bytes: Buffer, contentType: string | undefined): string {
  const start = bytes.toString("hex", 0, 4);
  const charset = BYTE_ORDER_MARKS.find(([, mark]) => start.startsWith(mark))?.[0] ?? charsetOf(contentType);
  if (isTakenAsUtf8(charset)) return new TextDecoder().decode(bytes);
  return iconv().decode(bytes, charset);
}

/** Refuses text that the charset cannot hold, rather than send question marks. */
export function encodeText(text: string, contentType: string | undefined): Buffer {
  const charset = charsetOf(contentType);
  if (isTakenAsUtf8(charset)) return Buffer.from(text);
  const bytes = iconv().encode(text, charset);
  if (iconv().decode(bytes, charset) === text) return bytes;
  throw new Error(`its body cannot be written in the charset ${charset}`);
}

/** An unknown charset tends to be another name for it, such as `utf8mb4`. */
function isTakenAsUtf8(charset: string): boolean {
  return AS_UTF8.test(charset) || !iconv().encodingExists(charset);
}

function charsetOf(contentType = ""): string {
  return CHARSET.exec(contentType)?.[1] ?? "utf-8";
}

/** Few calls need it, so it is kept out of start-up. */
function iconv(): typeof Iconv {
  return require("iconv-lite");
}
