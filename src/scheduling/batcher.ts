import { performance } from 'node:perf_hooks';
import { clearTimeout, setImmediate, setTimeout } from 'node:timers';
import { BatchQueue, type BatchJob, type Member, type RunningBatch } from './batch-queue';
import { BatchRun, type ExecuteBatch } from './batch-run';
import { BatchSize, SMALL_BATCH } from './batch-size';
import type { QueuedCall } from './call';
import { SLOW_MS, startSlowTimer } from './slow-work';

/** How many batches run at once, so that neither this process nor the database is idle. */
const CONCURRENCY = 2;
/** Including the slow ones. */
const MAX_RUNNING = 64;
/** For a contended row: one batch holds it, and the next ones already wait for it in the database. */
const ROW_CONCURRENCY = 3;
/** How many connections may wait for rows. The rest of the pool is left to other requests. */
const MAX_WAITING_FOR_ROWS = 4;
/** How long the queue of a blocked row outlives its members, which covers their backoff between attempts. */
const BLOCKED_QUEUE_TTL_MS = 1000;

/**
 * Group commit: requests that arrive while a transaction is running share the next one.
 *
 * A transaction that waits for one row keeps its other rows locked. So batches wait only briefly, and a row
 * that is found locked gets its own queue. That queue's transactions wait for the row in the database, which
 * grants locks in order, and hold no other lock meanwhile.
 */
export class Batcher<Job extends BatchJob, Result> {
  private readonly mainQueue = new BatchQueue<Job, Result>();
  /** In round-robin order. */
  private readonly rowQueues = new Map<string, BatchQueue<Job, Result>>();
  private readonly size = new BatchSize();
  /** The running batches of the per-row queues, and those of them that do not have their row yet. */
  private readonly rowBatches = new Set<RunningBatch>();
  private readonly batchesWaitingForRow = new Set<RunningBatch>();
  private isScheduled = false;

  constructor(private readonly execute: ExecuteBatch<Job, Result>) {}

  /** Makes one attempt at `job`. The call succeeds only after its transaction has committed. */
  submit(job: Job, call: QueuedCall<Result>): void {
    const member = { job, call, enqueuedAt: performance.now() };
    if (this.tryRedirect(member)) return;
    if (!job.batchKey) return void new BatchRun(this.execute, this.getRowQueue).run([member]);
    this.mainQueue.waiting.push(member);
    this.schedule();
  }

  private readonly getRowQueue = (row: string): BatchQueue<Job, Result> =>
    this.rowQueues.getOrInsertComputed(row, () => {
      const queue = new BatchQueue<Job, Result>(row);
      this.removeWhenIdle(queue);
      return queue;
    });

  /** Moves a member to the queue of a row that it needs, if there is one. */
  private readonly tryRedirect = (member: Member<Job, Result>): boolean => {
    const blockingRow = member.job.blockedOn?.at(-1);
    if (!blockingRow && this.rowQueues.size === 0) return false;
    const queues = member.job.rowKeys.flatMap((row) => this.rowQueues.get(row) ?? []);
    const queue = blockingRow
      ? this.getRowQueue(blockingRow)
      : (queues.find(({ isBlocked }) => isBlocked) ?? queues[0]);
    queue?.waiting.push(member);
    if (queue) this.schedule();
    return queue !== undefined;
  };

  // At the end of this event loop iteration, so that callers who have just received a result can join.
  private schedule(): void {
    if (this.isScheduled || (this.mainQueue.waiting.length === 0 && this.rowQueues.size === 0)) return;
    this.isScheduled = true;
    setImmediate(() => {
      this.isScheduled = false;
      this.startMainBatches();
      this.startRowBatches((queue) => queue.running.size === 0);
      // Queuing behind our own batch hides round trips, but is not worth a connection that could do other work.
      this.startRowBatches(
        (queue) =>
          !queue.isBlocked &&
          queue.running.size < ROW_CONCURRENCY &&
          this.rowBatches.size < MAX_WAITING_FOR_ROWS,
      );
    });
  }

  private startMainBatches(): void {
    const { waiting, running } = this.mainQueue;
    while (waiting.length > 0 && running.size < MAX_RUNNING) {
      const batches = [...running];
      if (batches.filter(({ isSlow }) => !isSlow).length >= CONCURRENCY) return;
      const callCount = batches.reduce((sum, batch) => sum + batch.size, waiting.length);
      const size = Math.min(this.size.limit, Math.max(callCount / CONCURRENCY, SMALL_BATCH));
      this.startBatch(this.mainQueue, this.mainQueue.takeBatch(size, this.tryRedirect));
    }
  }

  private startRowBatches(hasCapacity: (queue: BatchQueue<Job, Result>) => boolean): void {
    // A queue that starts a batch moves to the end of the map, where this loop visits it again.
    for (const [row, queue] of this.rowQueues) {
      if (this.batchesWaitingForRow.size >= MAX_WAITING_FOR_ROWS) return;
      if (queue.waiting.length === 0 || !hasCapacity(queue)) continue;
      this.rowQueues.delete(row);
      this.rowQueues.set(row, queue);
      this.startBatch(queue, queue.takeBatch(this.size.limit));
      if (queue.isIdle) this.removeWhenIdle(queue);
    }
  }

  private startBatch(queue: BatchQueue<Job, Result>, members: Member<Job, Result>[]): void {
    members[0]?.call.runInContext(() => void this.runBatch(queue, members));
  }

  private async runBatch(queue: BatchQueue<Job, Result>, members: Member<Job, Result>[]): Promise<void> {
    const startedAt = performance.now();
    const batch: RunningBatch = {
      size: members.length,
      rows: new Set(members.flatMap(({ job }) => job.rowKeys)),
      isSlow: false,
    };
    const markSlow = (): void => {
      batch.isSlow = true;
      this.schedule();
    };
    // The wait for a connection may take longer than the work, before that connection is presumed dead.
    let timer = startSlowTimer(markSlow, 5 * SLOW_MS);
    const stopWaiting = (): void => {
      this.batchesWaitingForRow.delete(batch);
      this.schedule();
    };
    queue.running.add(batch);
    if (queue.row !== undefined) {
      this.rowBatches.add(batch);
      this.batchesWaitingForRow.add(batch);
    }
    await new BatchRun(this.execute, this.getRowQueue, {
      row: queue.row,
      onBegin: () => {
        clearTimeout(timer);
        // Batches that have shrunk because their writes are slow should use the whole pool.
        timer = startSlowTimer(markSlow, this.size.limit < SMALL_BATCH ? 0 : SLOW_MS);
      },
      onRowWaitEnd(isGranted) {
        queue.isBlocked = !isGranted;
        stopWaiting();
      },
      onCommit: (size, timing, { probeAfterMs }) => {
        queue.waiting.recordServed(size, performance.now() - startedAt);
        if (timing) this.size.recordBatch(size, timing, probeAfterMs / 5);
      },
    }).run(members);
    clearTimeout(timer);
    queue.running.delete(batch);
    if (this.rowBatches.delete(batch) && queue.isIdle) this.removeWhenIdle(queue);
    stopWaiting();
  }

  private removeWhenIdle(queue: BatchQueue<Job, Result>): void {
    const removeQueue = (): void => {
      if (queue.isIdle && this.rowQueues.get(queue.row!) === queue) this.rowQueues.delete(queue.row!);
    };
    if (queue.isBlocked) setTimeout(removeQueue, BLOCKED_QUEUE_TTL_MS).unref();
    else removeQueue();
  }
}
