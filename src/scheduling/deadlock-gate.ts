import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { WaitingQueue, type Waiter } from './waiting-queue';

/** A conflict that took this long was a deadlock that the server was slow to detect. */
const COSTLY_MS = 500;
/** Two costly conflicts within this time close the gate, for as long again. */
const WINDOW_MS = 5000;
/** The next call starts after this even if the one before has not ended, which may be waiting for it. */
const MAX_HOLD_MS = 2500;

/**
 * Runs the calls of one operation one at a time, while they deadlock with each other. PostgreSQL detects
 * a deadlock only after a second, and by then the others in the pool have queued up for the next.
 */
export class DeadlockGate<Entry extends Waiter> {
  private readonly queue = new WaitingQueue<Entry>();
  private costlyConflictCount = 0;
  private expiry?: NodeJS.Timeout;
  private isBusy = false;

  constructor(
    private readonly release: (entry: Entry, leave: () => void) => void,
    /** Called when no call will be sent here again. Those that are waiting are still served. */
    private readonly onExpiry: () => void,
  ) {
    this.extendWindow();
  }

  get isClosed(): boolean {
    return this.costlyConflictCount >= 2;
  }

  recordConflict(durationMs: number): void {
    if (durationMs < COSTLY_MS) return;
    this.costlyConflictCount++;
    // Calls are slow only until the calls that began before the gate closed have ended.
    this.queue.resetThroughput();
    this.extendWindow();
  }

  join(entry: Entry): void {
    this.queue.push(entry);
    if (!this.isBusy) this.releaseNext();
  }

  private extendWindow(): void {
    clearTimeout(this.expiry);
    this.expiry = setTimeout(this.onExpiry, WINDOW_MS).unref();
  }

  private releaseNext(): void {
    const entry = this.queue.shift();
    this.isBusy = entry !== undefined;
    if (!entry) return;
    const startedAt = performance.now();
    let hasLeft = false;
    const leave = (): void => {
      if (hasLeft) return;
      hasLeft = true;
      clearTimeout(timer);
      this.queue.recordServed(1, performance.now() - startedAt);
      this.releaseNext();
    };
    const timer = setTimeout(leave, MAX_HOLD_MS).unref();
    this.release(entry, leave);
  }
}
