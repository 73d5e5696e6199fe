import { setTimeout as delay } from 'node:timers/promises';
import { openSession, getProvider } from '../support/create-database';

/** The parts of a running simulation that the stressors use. */
export interface StressContext {
  url: string;
  schema: string | undefined;
  timeoutMs: number;
  /** Runs one random caller action. */
  runAction(): Promise<unknown>;
  /** Returns a SKU that the workload uses. */
  pickSku(): string;
  /** Makes some later checkouts run a statement that takes `ms`. */
  setSlowMs(ms: number): void;
}

/** Each stressor slows a healthy database for a bounded time. */
export function createStressors({
  url,
  schema,
  timeoutMs,
  runAction,
  pickSku,
  setSlowMs,
}: StressContext): Record<string, () => Promise<unknown>> {
  return {
    overload: () => Promise.all(Array.from({ length: 300 }, runAction)),

    async 'slow statements'() {
      setSlowMs(timeoutMs / 2);
      await delay(timeoutMs);
      setSlowMs(0);
    },

    async 'locked row'() {
      const table = getProvider(url) === 'mysql' ? 'StockLevel' : `${schema ?? 'public'}."StockLevel"`;
      // A crash of the server may end the session at any point, which only shortens the hold.
      const lockSession = await openSession(url).catch(() => undefined);
      await lockSession
        ?.query(`BEGIN; SELECT 1 FROM ${table} WHERE sku = '${pickSku()}' FOR UPDATE`)
        .catch(() => {});
      await delay(1.5 * timeoutMs);
      await lockSession?.close().catch(() => {});
    },
  };
}

/** Measures the longest interval between two responses. */
export class ProgressMonitor {
  longestGapMs = 0;
  private lastResponseAt?: number;
  private outageCount = 0;

  recordResponse(): void {
    const now = performance.now();
    if (this.outageCount === 0)
      this.longestGapMs = Math.max(this.longestGapMs, now - (this.lastResponseAt ?? now));
    this.lastResponseAt = now;
  }

  /** Runs `disrupt`, during which the database may be down and intervals are not measured. */
  async excludeOutage(disrupt: () => Promise<unknown>): Promise<void> {
    this.outageCount++;
    await disrupt()
      .finally(() => this.recordResponse())
      .finally(() => this.outageCount--);
  }
}
