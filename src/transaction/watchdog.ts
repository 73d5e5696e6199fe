import { clearInterval, setInterval } from 'node:timers';
import type { Limits } from '../store/limits';

// Time is counted in ticks, so that a blocked event loop is not mistaken for an unresponsive server.
const TICKS_PER_PROBE = 5;
const HEARTBEAT_TICK = 2;
const PROBE_TICK = TICKS_PER_PROBE - 1;

export interface WatchdogTarget {
  /** Sends any statement, so that the server's idle timeout does not end a callback that pauses. */
  sendHeartbeat(): Promise<unknown> | undefined;
  /** Whether the server is still executing the statement. Undefined if that cannot be determined. */
  probeServer(): Promise<boolean | undefined>;
  onUnresponsive(): void;
}

/** Tells a slow transaction from one whose connection is dead, for this process and for the server. */
export class Watchdog {
  /** No other statement may be sent until it has ended. */
  pendingHeartbeat?: Promise<void>;

  /** Set from the first statement on. A transaction that never gets a connection has nothing to watch. */
  private timer?: NodeJS.Timeout;
  private isStopped = false;
  private readonly tickMs: number;
  /** The timeout for when the server cannot be probed, as on a pool with no other connection free. */
  private readonly maxTicks: number;
  /** Counts the statements, so that a late probe result for one is not applied to the next. */
  private statementIndex = 0;
  private isWaiting = false;
  private tickCount = 0;

  constructor(
    { probeAfterMs, idleTimeoutMs }: Limits,
    private readonly target: WatchdogTarget,
  ) {
    this.tickMs = probeAfterMs / TICKS_PER_PROBE;
    this.maxTicks = Math.round((2 * idleTimeoutMs) / this.tickMs);
  }

  /** Sends a statement, and times the wait for its response. */
  async watchStatement<Result>(statement: () => Promise<Result>): Promise<Result> {
    if (this.pendingHeartbeat) await this.pendingHeartbeat;
    this.setWaiting(true);
    try {
      return await statement();
    } finally {
      this.setWaiting(false);
    }
  }

  /** Called directly for the statements that Prisma sends by itself: BEGIN, COMMIT and ROLLBACK. */
  setWaiting(isWaiting: boolean): void {
    if (!this.isStopped) this.timer ??= setInterval(() => this.onTick(), this.tickMs).unref();
    this.statementIndex++;
    this.isWaiting = isWaiting;
    this.tickCount = 0;
  }

  stop(): void {
    this.isStopped = true;
    clearInterval(this.timer);
  }

  private onTick(): void {
    this.tickCount++;
    if (!this.isWaiting) {
      if (this.tickCount >= HEARTBEAT_TICK) this.sendHeartbeat();
    } else if (this.tickCount === PROBE_TICK) {
      void this.probeServer();
    } else if (this.tickCount >= this.maxTicks) {
      this.stop();
      this.target.onUnresponsive();
    }
  }

  private sendHeartbeat(): void {
    const heartbeat = this.target.sendHeartbeat();
    if (!heartbeat) return;
    this.setWaiting(true);
    this.pendingHeartbeat = heartbeat.then(() => {
      this.pendingHeartbeat = undefined;
      this.setWaiting(false);
    });
  }

  private async probeServer(): Promise<void> {
    const { statementIndex } = this;
    const isExecuting = await this.target.probeServer();
    if (isExecuting === undefined || statementIndex !== this.statementIndex) return;
    // If the server has finished, its response may be in transit. That gets one more tick.
    this.tickCount = isExecuting ? 0 : this.maxTicks - 1;
  }
}
