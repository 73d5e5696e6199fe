import { performance } from 'node:perf_hooks';

/** The database server's clock, as of the first statement of the latest transaction plus the time since. */
export class ServerClock {
  private offsetMs = Date.now() - performance.now();

  observe(serverTimeMs: number): void {
    this.offsetMs = serverTimeMs - performance.now();
  }

  /** In milliseconds since the epoch. It lags by the latency of one response. */
  getTime(): number {
    return Math.floor(this.offsetMs + performance.now());
  }
}
