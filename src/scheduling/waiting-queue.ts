import { performance } from 'node:perf_hooks';
import { clearInterval, setInterval } from 'node:timers';
import Deque from 'denque';
import type { Call } from './call';
import { LoadShedder, TICK_MS } from './load-shedder';

export interface Waiter {
  call: Call;
  /** On the clock of `performance.now()`. */
  enqueuedAt: number;
}

/** Calls that wait for the database, in their order of arrival. Those that cannot start in time are shed. */
export class WaitingQueue<Entry extends Waiter> {
  /** Served in this order. Only `entries` may be shed by the shedder. */
  private readonly urgent = new Deque<Entry>();
  private entries = new Deque<Entry>();
  /** The moving average of the service time. */
  private serviceMs = 0;
  private shedder?: LoadShedder;
  private timer?: NodeJS.Timeout;

  get length(): number {
    return this.urgent.length + this.entries.length;
  }

  /** A call that met a broken connection has waited once already, and may need to find out that it committed. */
  push(entry: Entry, isUrgent = entry.call.mayHaveCommitted || entry.call.lastFault?.isUnreachable): void {
    if (isUrgent) return void this.urgent.push(entry);
    if (
      this.shedder &&
      !this.shedder.shouldAdmit(this.length, this.getRemainingMs(entry.call), this.serviceMs)
    ) {
      this.shedder.recordShed();
      return entry.call.shed();
    }
    this.entries.push(entry);
    this.timer ??= setInterval(() => this.onTick(), TICK_MS).unref();
  }

  /** Returns entries that were just taken to the front. */
  putBack(entries: Entry[]): void {
    for (const entry of entries.toReversed()) this.urgent.unshift(entry);
  }

  /** The next entry whose call still waits, and can finish. */
  shift(): Entry | undefined {
    while (this.length > 0) {
      const entry = this.urgent.shift() ?? this.entries.shift()!;
      this.shedIfLate(entry);
      if (!entry.call.isSettled) return entry;
    }
    return undefined;
  }

  /** Sheds a call that has waited so long that it would time out while being served. */
  shedIfLate({ call, enqueuedAt }: Waiter): void {
    if (
      !call.mayHaveCommitted &&
      this.getRemainingMs(call) < 0 &&
      performance.now() - enqueuedAt > call.timeoutMs / 10
    )
      call.shed();
  }

  /** Records a successful transaction. */
  recordServed(count: number, durationMs: number): void {
    this.serviceMs += (durationMs - this.serviceMs) / (this.serviceMs ? 8 : 1);
    this.shedder?.recordServed(count);
  }

  /** For when past throughput no longer predicts future throughput. */
  resetThroughput(): void {
    this.shedder = undefined;
  }

  /** How long the call can still wait. The margin covers a transaction that is slower than usual. */
  private getRemainingMs({ deadline, timeoutMs }: Call): number {
    return deadline - performance.now() - Math.min(this.serviceMs * 1.5 + timeoutMs / 30, timeoutMs / 2);
  }

  private onTick(): void {
    const waiting = this.entries.toArray().filter(({ call }) => !call.isSettled);
    const isStanding = waiting.length > 0 && performance.now() - waiting[0]!.enqueuedAt >= TICK_MS / 2;
    if (!this.shedder) this.shedder = isStanding ? new LoadShedder() : undefined;
    else if (!(isStanding || this.shedder.isOverloaded) || !this.shedder.recordTick(waiting.length))
      this.shedder = undefined;

    const kept: Entry[] = [];
    const shed: Entry[] = [];
    for (const entry of waiting) {
      const isAdmitted =
        this.shedder?.shouldAdmit(kept.length, this.getRemainingMs(entry.call), this.serviceMs) ?? true;
      (isAdmitted ? kept : shed).push(entry);
    }
    this.entries = new Deque(kept);
    if (!this.shedder && kept.length === 0) {
      clearInterval(this.timer);
      this.timer = undefined;
    }
    // Last, because a caller's `onEvent` runs now and may make another call.
    for (const { call } of shed) call.shed();
  }
}
