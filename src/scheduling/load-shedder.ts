import { performance } from 'node:perf_hooks';

export const TICK_MS = 1000;

/** How many ticks with completed work it takes to estimate the throughput. */
const MIN_SAMPLE_TICKS = 3;
/** A burst peaks at once. A queue that reaches a new peak this many times is offered more than it can serve. */
const PEAKS_FOR_OVERLOAD = 4;
/** Shedding a call that could have been served is worse than shedding one late, so the throughput is overestimated. */
const THROUGHPUT_SAFETY_FACTOR = 1.5;

/**
 * Decides which calls to shed from a standing queue. A burst may use all of its callers' timeout. Under
 * sustained overload that would only make every response late, also long after the overload, so the queue
 * is then limited to about a second of work.
 */
export class LoadShedder {
  private servedCount = 0;
  private hasShed = false;
  private tickStartedAt = performance.now();
  private samples: { servedCount: number; durationMs: number }[] = [];
  private sampleCount = 0;
  /** In calls a millisecond. */
  private rate = 0;
  private bestRate = 0;
  private peakLength = 0;
  private peakCount = 0;
  private lastBatchSize = 0;

  get isOverloaded(): boolean {
    return this.peakCount >= PEAKS_FOR_OVERLOAD;
  }

  recordServed(count: number): void {
    this.servedCount += count;
    this.lastBatchSize = count;
  }

  recordShed(): void {
    this.hasShed = true;
  }

  /** Whether the call at `position` in the queue should be kept, if it must start within `remainingMs`. */
  shouldAdmit(position: number, remainingMs: number, serviceMs: number): boolean {
    // While nothing completes there is an outage or a lock, which may end at any moment.
    if (this.sampleCount < MIN_SAMPLE_TICKS) return true;
    if (position > this.bestRate * THROUGHPUT_SAFETY_FACTOR * remainingMs) return false;
    // The queue must be able to fill a larger batch, or small batches and a short queue would sustain each other.
    const maxLength = Math.max(this.rate * TICK_MS, 2 * this.lastBatchSize, this.rate * (serviceMs / 2));
    return !this.isOverloaded || position <= maxLength;
  }

  /** Returns false if the overload has ended, and this shedder can be discarded. */
  recordTick(queueLength: number): boolean {
    const now = performance.now();
    const { servedCount, hasShed } = this;
    if (this.isOverloaded && !hasShed && queueLength <= this.rate * TICK_MS) return false;
    this.samples = [
      ...this.samples.slice(1 - MIN_SAMPLE_TICKS),
      { servedCount, durationMs: now - this.tickStartedAt },
    ];
    [this.tickStartedAt, this.servedCount, this.hasShed] = [now, 0, false];
    if (servedCount === 0) return true;

    this.sampleCount++;
    const sumSamples = (field: 'servedCount' | 'durationMs'): number =>
      this.samples.reduce((sum, sample) => sum + sample[field], 0);
    this.rate = sumSamples('servedCount') / sumSamples('durationMs');
    this.bestRate = Math.max(this.bestRate, this.rate);
    if (queueLength > this.peakLength || hasShed) this.peakCount++;
    this.peakLength = Math.max(this.peakLength, queueLength);
    return true;
  }
}
