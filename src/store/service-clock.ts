import type { Clock } from "../system/clock";
import type { Notes } from "./notes";

const SUBJECT = "clock";
const READING_LIFE_MS = 10_000;
/** A slow reply makes a reading needlessly low, so the best of the last few counts. */
const READINGS_KEPT = 3;

/**
 * The time by the clock that stamps the rows of permits, never ahead of it. With it, workers agree on when a period
 * ends whatever their own clocks say.
 */
export class ServiceClock {
  /** Each is the service's time less this process's elapsed time. */
  private offsets: number[] = [];
  private readAt = -Infinity;
  private reading: Promise<void> | undefined;

  constructor(
    private readonly notes: Notes,
    private readonly clock: Clock,
  ) {}

  /** Call `refresh` first. */
  now(): number {
    return this.clock.elapsed() + Math.max(...this.offsets);
  }

  async refresh(): Promise<void> {
    const ageMs = this.clock.elapsed() - this.readAt;
    if (ageMs < READING_LIFE_MS) return;
    // Clocks drift apart.
    if (ageMs > READINGS_KEPT * READING_LIFE_MS && !this.reading) this.offsets = [];
    await (this.reading ??= this.read().finally(() => (this.reading = undefined)));
  }

  /** The row means nothing but its time, so a crash here changes nothing. */
  private async read(): Promise<void> {
    const etag = await this.notes.set("permit", SUBJECT, { holder: "", serial: 0 });
    const writtenBy = this.clock.elapsed();
    const stored = await this.notes.read("permit", SUBJECT);
    if (!stored) throw new Error("The row that tells the storage service's time was deleted.");
    const isOwn = stored.etag === etag;
    this.readAt = this.clock.elapsed();
    const offset = stored.writtenAt - (isOwn ? writtenBy : this.readAt);
    this.offsets = [...this.offsets, offset].slice(-READINGS_KEPT);
  }
}
