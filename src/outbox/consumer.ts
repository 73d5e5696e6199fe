import { performance } from 'node:perf_hooks';
import { setImmediate } from 'node:timers/promises';
import { z } from 'zod';
import { addAbortListener } from '../core/abort';
import { Condition } from '../core/condition';
import { Mutex } from '../core/mutex';
import { signal } from '../core/validation';
import type { Assignments, Where } from '../store/filter';
import type { TransactionManager } from '../transaction/manager';
import {
  getServerTimestamp,
  Leases,
  readServerTime,
  type DueRows,
  type LeasableRow,
  type LeaseSettings,
} from './leases';
import { Recorder, type ExecutionResult } from './recorder';

/** Rows are prefetched if, at the measured execution time, a slot will be free for them within this time. */
const PREFETCH_WINDOW_MS = 100;
const MAX_PREFETCH_COUNT = 500;
/** A prefetched row that has not started after this time, or a twentieth of its lease, is released. */
const PREFETCH_TIMEOUT_MS = 500;
/** How long a row whose lease expired runs with no other started beside it. */
const ISOLATION_MS = 1000;
/** How often a queue with a backlog is checked for expired leases. */
const CHECK_INTERVAL_MS = 1000;

export const consumerOptions = z.strictObject({
  limit: z.int().min(1).default(100),
  signal: signal.optional(),
  concurrency: z.int().min(1).max(500).default(10),
});

export interface ConsumerSettings<Row extends LeasableRow> extends LeaseSettings<Row> {
  /** They take turns. See `DueRows.queue`. */
  queues: Where[];
  limit: number;
  concurrency: number;
  /** It must never reject. */
  execute(row: Row): Promise<ExecutionResult<Row>>;
  /** Written to the rows that succeeded, in one statement. */
  getSuccessData?(): Assignments;
  /** Whether a row can spare the attempt that a crash would cost it before it starts. Without this, none is prefetched. */
  canPrefetch?(row: Row): boolean;
  /**
   * Set for a worker's consumers, which also take rows that become due while they run. The worker keeps the clock
   * synchronized and is told of database errors. Its mutex keeps expired leases of different topics apart.
   */
  worker?: { isolationMutex: Mutex; onError(error: unknown): void };
}

export interface ConsumerReport {
  succeeded: number;
  failed: number;
  dead: number;
  /** `limit` or `signal` ended the run before its queues were empty. */
  hasMore: boolean;
}

interface QueueState {
  where: Where;
  nextCheckAt: number;
  /** The id and due time of the oldest row at the last check, unless a row has been leased since. */
  oldestKey?: string;
}

/** Leases due rows in batches and keeps `concurrency` slots busy, so that an execution that hangs delays no other. */
export class Consumer<Row extends LeasableRow> {
  private readonly leases: Leases<Row>;
  private readonly recorder: Recorder<Row>;
  private readonly condition = new Condition();
  private readonly isolationMutex: Mutex;
  /** The queues that may have due rows. */
  private openQueues: QueueState[] = [];
  private prefetchedRows: Row[] = [];
  /** Set while a batch is started concurrently with the next lease. */
  private backgroundStart?: Promise<void>;
  /** When each running row started. */
  private readonly startTimes = new Map<Row, number>();
  private remainingCount: number;
  private allowsPrefetch: boolean;
  /** Executions since the last release. Prefetching grows with their number and their speed. */
  private sample = { count: 0, averageMs: 0 };
  /** Fixed outside a worker, so that a run ends even while rows keep arriving or failing. */
  private dueBy?: string;
  private failure?: { error: unknown };
  private hasEnded = false;

  constructor(
    private readonly manager: TransactionManager,
    private readonly settings: ConsumerSettings<Row>,
  ) {
    this.leases = new Leases(manager, settings);
    this.recorder = new Recorder(this.leases, {
      getSuccessData: settings.getSuccessData,
      onBatchEnd: () => this.condition.notify(),
      onError: (error) => this.handleError(error),
    });
    this.isolationMutex = settings.worker?.isolationMutex ?? new Mutex();
    this.remainingCount = settings.limit;
    this.allowsPrefetch = settings.canPrefetch !== undefined;
    this.wake();
  }

  /** Whether it will look for due rows without being woken. */
  get isPolling(): boolean {
    return this.openQueues.length > 0;
  }

  /** Makes it look for due rows again. Returns false if its run has ended. */
  wake(): boolean {
    if (this.hasEnded) return false;
    // New objects, so that a check that is in flight, and may miss the new row, does not close them.
    this.openQueues = this.settings.queues.map((where) => ({
      nextCheckAt: 0,
      ...this.openQueues.find((queue) => queue.where === where),
      where,
    }));
    this.condition.notify();
    return true;
  }

  /** Resolves once every row that it leased has been recorded or released. */
  async run(): Promise<ConsumerReport> {
    const { operation, signal: stopSignal, worker } = this.settings;
    const removeListener = stopSignal && addAbortListener(stopSignal, () => this.condition.notify());
    if (!worker) {
      await readServerTime(this.manager, { operation, signal: stopSignal }).then(
        (timeMs) => (this.dueBy = new Date(timeMs).toISOString()),
        (error: unknown) => this.handleError(error),
      );
    }
    while (this.shouldLease() || !this.isIdle()) {
      await this.condition.waitUntil(() => (this.shouldLease() ? this.hasCapacity() : this.isIdle()));
      // Slots that become free in this turn of the event loop share the lease.
      await setImmediate();
      if (this.shouldLease() && this.hasCapacity())
        await this.pollNextQueue().catch((error: unknown) => this.handleError(error));
    }
    this.hasEnded = true;
    removeListener?.();
    if (this.failure) throw this.failure.error;
    return { ...this.recorder.counts, hasMore: await this.hasDueRows() };
  }

  private shouldLease(): boolean {
    return this.isPolling && this.remainingCount > 0 && !this.isStopped();
  }

  private isStopped(): boolean {
    return this.settings.signal?.aborted === true;
  }

  private hasCapacity(): boolean {
    return this.startTimes.size < this.settings.concurrency && !this.recorder.isFull;
  }

  private isIdle(): boolean {
    return this.startTimes.size === 0 && this.recorder.isIdle && !this.backgroundStart;
  }

  private getDueRows({ where }: QueueState): DueRows {
    return { queue: where, dueBy: this.dueBy ?? getServerTimestamp(this.manager) };
  }

  private async hasDueRows(): Promise<boolean> {
    if (this.isStopped()) return this.isPolling;
    for (const queue of this.openQueues)
      if (await this.leases.findOldest(this.getDueRows(queue))) return true;
    return false;
  }

  private handleError(error: unknown): void {
    const { worker, signal: stopSignal } = this.settings;
    // A read that the signal interrupted.
    if (this.isStopped() && Object(error).cause === stopSignal!.reason) return;
    this.openQueues = [];
    if (worker) worker.onError(error);
    else this.failure ??= { error };
  }

  private async pollNextQueue(): Promise<void> {
    const queue = this.openQueues.shift()!;
    this.openQueues.push(queue);
    const due = this.getDueRows(queue);
    if (performance.now() < queue.nextCheckAt) return this.leaseBatch(queue, due, true);

    const oldest = await this.leases.findOldest(due, this.settings.signal);
    // A row that is visible and cannot be leased, as under a policy that allows only SELECT, must not cause a busy loop.
    if (!oldest || `${oldest.id} ${oldest.availableAt}` === queue.oldestKey) {
      this.openQueues = this.openQueues.filter((other) => other !== queue);
      return;
    }
    queue.oldestKey = `${oldest.id} ${oldest.availableAt}`;
    if (oldest.leaseId !== null) return this.isolationMutex.runExclusive(() => this.runIsolated(due, oldest));
    queue.nextCheckAt = performance.now() + CHECK_INTERVAL_MS;
    // This lease waits for locked rows, which lets the retry loop end an orphaned transaction that holds them.
    return this.leaseBatch(queue, due, false);
  }

  private async leaseBatch(queue: QueueState, due: DueRows, maySkip: boolean): Promise<void> {
    if (this.isStopped()) return;
    const { concurrency, canPrefetch, leaseMs } = this.settings;
    const freeSlotCount = concurrency - this.startTimes.size;
    const count = Math.min(this.remainingCount, freeSlotCount + this.getPrefetchCount());
    const rows = await this.leases.acquire(due, { leaseId: null }, count, maySkip);
    await this.backgroundStart;
    if (rows.length < count) queue.nextCheckAt = 0;
    if (rows.length === 0) return;
    queue.oldestKey = undefined;
    this.allowsPrefetch &&= rows.every((row) => canPrefetch!(row));
    this.remainingCount -= rows.length;
    const timeoutMs = this.allowsPrefetch ? Math.min(PREFETCH_TIMEOUT_MS, leaseMs / 20) : 0;
    if (rows.length - freeSlotCount < MAX_PREFETCH_COUNT) return this.startRows(due, rows, timeoutMs);
    this.backgroundStart = this.startAfterNextLease(due, rows, timeoutMs);
  }

  /** Executions this fast wait mostly for leases, so the database prepares the next batch while this one runs. */
  private async startAfterNextLease(due: DueRows, rows: Row[], timeoutMs: number): Promise<void> {
    // `run` sends that lease in the next turn of the event loop, which synchronous executions would delay.
    await setImmediate().then(() => setImmediate());
    await this.startRows(due, rows, timeoutMs).catch((error: unknown) => this.handleError(error));
    this.backgroundStart = undefined;
    this.condition.notify();
  }

  /** A row whose lease expired may be what crashed its process. If it does so again, no other row loses an attempt. */
  private async runIsolated(due: DueRows, { id }: Row): Promise<void> {
    await this.backgroundStart;
    await this.waitForRecentRows();
    if (this.isStopped()) return;
    const rows = await this.leases.acquire(due, { id }, 1, false);
    this.remainingCount -= rows.length;
    await this.startRows(due, rows, 0);
    await this.waitForRecentRows();
  }

  /** Waits until each row has been recorded or has run for `ISOLATION_MS`. */
  private async waitForRecentRows(): Promise<void> {
    const getRemainingMs = (): number =>
      Math.max(-Infinity, ...this.startTimes.values()) + ISOLATION_MS - performance.now();
    await this.condition.waitUntil(() => getRemainingMs() <= 0, Math.max(getRemainingMs(), 0));
    await this.condition.waitUntil(() => this.recorder.isIdle, ISOLATION_MS);
  }

  private getPrefetchCount(): number {
    const { count, averageMs } = this.sample;
    if (!this.allowsPrefetch || count === 0) return 0;
    const countInWindow = Math.floor((this.settings.concurrency * PREFETCH_WINDOW_MS) / averageMs);
    return Math.min(MAX_PREFETCH_COUNT, 2 * count, countInWindow);
  }

  /** Starts `rows` as slots become free, and releases those that have no slot after `timeoutMs`. */
  private async startRows(due: DueRows, rows: Row[], timeoutMs: number): Promise<void> {
    this.prefetchedRows = rows;
    this.fillSlots();
    if (timeoutMs > 0)
      await this.condition.waitUntil(() => this.prefetchedRows.length === 0 || this.isStopped(), timeoutMs);
    const unstartedRows = this.prefetchedRows.splice(0);
    if (unstartedRows.length === 0) return;
    this.remainingCount += unstartedRows.length;
    this.sample = { count: 0, averageMs: 0 };
    await this.leases.release(due, unstartedRows);
  }

  private fillSlots(): void {
    const { prefetchedRows, startTimes, settings } = this;
    while (prefetchedRows.length > 0 && startTimes.size < settings.concurrency && !this.isStopped()) {
      const row = prefetchedRows.shift()!;
      startTimes.set(row, performance.now());
      void settings.execute(row).then((result) => this.finishRow(row, result));
    }
  }

  private finishRow(row: Row, result: ExecutionResult<Row>): void {
    const { sample, startTimes } = this;
    const durationMs = performance.now() - startTimes.get(row)!;
    sample.averageMs += (durationMs - sample.averageMs) / Math.min(++sample.count, 20);
    startTimes.delete(row);
    this.recorder.add(result);
    this.fillSlots();
    if (this.prefetchedRows.length === 0) this.condition.notify();
  }
}
