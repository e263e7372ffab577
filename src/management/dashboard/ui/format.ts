const COUNT = new Intl.NumberFormat();
const LONGEST_PREVIEW = 200;

export function count(number: number): string {
  return COUNT.format(number);
}

export function countOf(number: number, singular: string, plural = `${singular}s`): string {
  return `${count(number)} ${number === 1 ? singular : plural}`;
}

export function duration(milliseconds: number): string {
  if (milliseconds < 1000) return `${Math.max(0, Math.round(milliseconds))} ms`;
  const seconds = Math.floor(milliseconds / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes === 0) return `${(milliseconds / 1000).toFixed(1)} s`;
  if (hours === 0) return `${minutes} min ${seconds % 60} s`;
  if (hours < 24) return `${hours} h ${minutes % 60} min`;
  return `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** Cuts text that is to fit on a line or two. */
export function preview(text: string): string {
  return text.length > LONGEST_PREVIEW ? `${text.slice(0, LONGEST_PREVIEW)}…` : text;
}

/** Quotes an id that would be hard to see or to tell from another: one that is empty, dots, or has spaces at an end. */
export function visibleId(id: string): string {
  return /^\.*$|^\s|\s$/.test(id) ? `“${id}”` : id;
}
