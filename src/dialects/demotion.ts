import { performance } from 'node:perf_hooks';
import { Fault } from '../core/faults';

/**
 * Tells a demoted primary from a replica that the application chose to read. The old primary's data is
 * stale and the pool's connections to it stay healthy, so they must be replaced. If new connections are
 * still read-only after the grace period, the database is read-only, and reads continue.
 */
export class DemotionDetector {
  private wasWritable = false;
  private readOnlySince?: number;

  /** Records what a transaction found, and throws if its connection must be replaced. */
  assertPrimary(isReadOnly: boolean, graceMs: number): void {
    if (!isReadOnly) {
      this.wasWritable = true;
      this.readOnlySince = undefined;
      return;
    }
    this.readOnlySince ??= performance.now();
    if (this.wasWritable && performance.now() - this.readOnlySince < graceMs)
      throw new Fault('connection', new Error('The server has become read-only.'), { isReadOnly });
  }
}
