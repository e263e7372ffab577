const FNV_OFFSET = 2166136261;
const FNV_PRIME = 16777619;

/** 32-bit FNV-1a over UTF-8, as Microsoft's engine computes it. */
export function fnv1a(text: string): number {
  let hash = FNV_OFFSET;
  for (const byte of Buffer.from(text)) hash = Math.imul(hash ^ byte, FNV_PRIME);
  return hash >>> 0;
}

export function partitionOf(instanceId: string, partitionCount: number): number {
  return fnv1a(instanceId) % partitionCount;
}

/** Each is escaped as a caret and its position here. */
const NUMBERED = "/\\#?";
const CONTROL_SHIFT = 0xc0;

/** The partition key of an instance's rows. */
export function escapeKey(instanceId: string): string {
  return instanceId.replace(/[\^/\\#?\p{Control}]/gu, (character) => {
    if (character === "^") return "^^";
    if (NUMBERED.includes(character)) return `^${NUMBERED.indexOf(character)}`;
    return `^${String.fromCharCode(character.charCodeAt(0) + CONTROL_SHIFT)}`;
  });
}

export function unescapeKey(key: string): string {
  return key.replace(/\^(.)/g, (_, escaped: string) => {
    if (escaped === "^") return "^";
    return NUMBERED[Number(escaped)] ?? String.fromCharCode(escaped.charCodeAt(0) - CONTROL_SHIFT);
  });
}

/** The row key of the event at `position` in its history. */
export function eventRowKey(position: number): string {
  return position.toString(16).toUpperCase().padStart(16, "0");
}
