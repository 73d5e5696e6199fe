import { setImmediate } from 'node:timers/promises';
import { isOrderOnceError } from '../core/errors';
import type { Assignments } from '../store/filter';
import type { LeasableRow, Leases } from './leases';

/** Within SQL Server's limit of 2,100 parameters in a statement. */
const MAX_BATCH_SIZE = 1000;

export interface ExecutionResult<Row> {
  row: Row;
  outcome: 'succeeded' | 'failed' | 'dead';
  /** Written, and the lease ended, only if the lease is still held. */
  data?: Assignments;
}

interface RecorderHooks {
  /** Written to the rows that succeeded, whoever holds their lease by then. */
  getSuccessData?(): Assignments;
  onBatchEnd(): void;
  onError(error: unknown): void;
}

/** Writes results in batches: those that arrive during one write share the next. */
export class Recorder<Row extends LeasableRow> {
  /** The results that have been written, by outcome. */
  readonly counts = { succeeded: 0, failed: 0, dead: 0 };
  isIdle = true;
  private readonly results: ExecutionResult<Row>[] = [];

  constructor(
    private readonly leases: Leases<Row>,
    private readonly hooks: RecorderHooks,
  ) {}

  get isFull(): boolean {
    return this.results.length >= MAX_BATCH_SIZE;
  }

  add(result: ExecutionResult<Row>): void {
    this.results.push(result);
    if (this.isIdle) void this.writeAll();
  }

  private async writeAll(): Promise<void> {
    this.isIdle = false;
    while (!this.isIdle) {
      // Collects the results of this turn of the event loop.
      await setImmediate();
      await this.writeOrSplit(this.results.splice(0, MAX_BATCH_SIZE)).catch(this.hooks.onError);
      this.isIdle = this.results.length === 0;
      this.hooks.onBatchEnd();
    }
  }

  /** If the database rejects a value in one result, the others are still written. */
  private async writeOrSplit(results: ExecutionResult<Row>[]): Promise<void> {
    if (await this.tryWrite(results)) return;
    for (const result of results) {
      if (results.length > 1 && (await this.tryWrite([result]))) continue;
      const data = result.data && { ...result.data, lastError: 'Its error could not be stored.' };
      await this.write([{ ...result, data }]).catch(this.hooks.onError);
    }
  }

  /** Returns false if the database rejected the write, and throws if it could not be reached. */
  private tryWrite(results: ExecutionResult<Row>[]): Promise<boolean> {
    return this.write(results).then(
      () => true,
      (error: unknown) => (isOrderOnceError(error) ? Promise.reject(error) : false),
    );
  }

  private async write(results: ExecutionResult<Row>[]): Promise<void> {
    const { leases } = this;
    const updates = results.flatMap(({ row: { id, leaseId }, data }) =>
      data ? leases.createUpdate({ id, leaseId }, data) : [],
    );
    const ids = results.filter(({ outcome }) => outcome === 'succeeded').map(({ row }) => row.id);
    const successData = ids.length > 0 && this.hooks.getSuccessData?.();
    if (successData) updates.push(leases.createUpdate({ id: { in: ids } }, successData));
    await leases.write(updates);
    for (const { outcome } of results) this.counts[outcome]++;
  }
}
