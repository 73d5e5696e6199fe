import { AsyncLocalStorage } from 'node:async_hooks';
import { Fault } from '../core/faults';
import type { Savepoint } from '../store/executor';
import { OperationQueue } from './operation-queue';

const innerQueues = new AsyncLocalStorage<OperationQueue>();

const SWALLOWED_ERROR_HINT =
  '\n\nThis error was caught inside once.run, but it ends the transaction. To continue after it, ' +
  'put the query in a $transaction(...), which is a savepoint there.';

/**
 * Makes one Prisma interactive transaction atomic, whatever its callback does. Prisma itself lets the
 * statements of a running write follow a ROLLBACK, where they autocommit, and reports success after a
 * swallowed error. Here operations run one at a time, none runs after a failure, and the transaction
 * ends only when the running one has.
 */
export class Guard {
  /** Why the transaction must roll back. Unlike a queue's failure, no savepoint clears it. */
  rollbackReason?: Error;

  private readonly rootQueue = new OperationQueue();
  private readonly interruption = Promise.withResolvers<never>();

  constructor(
    private readonly watchStatement: <Result>(statement: () => Promise<Result>) => Promise<Result>,
    private readonly toFault: (error: unknown) => Fault | undefined,
  ) {
    this.interruption.promise.catch(() => {});
  }

  /** Runs the transaction's work. When this settles, no operation is running and none can start. */
  run<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.runQueue(this.rootQueue, work);
  }

  markRollbackOnly(reason: Error): void {
    this.rollbackReason ??= reason;
  }

  /** Also stops waiting for the application's callback, though not for an operation that is running. */
  cancel(reason: Error): void {
    this.markRollbackOnly(reason);
    this.interruption.reject(reason);
  }

  /** Queues one Prisma operation. `mayFindNothing` is for `findUniqueOrThrow`, whose error does not fail the transaction. */
  runOperation<Result>(operation: () => Promise<Result>, mayFindNothing = false): Promise<Result> {
    return this.enqueue((queue) =>
      this.watchStatement(operation).catch((error: unknown) => {
        this.recordFault(error);
        if (!mayFindNothing || Object(error).code !== 'P2025') queue.failure ??= { error };
        throw error;
      }),
    );
  }

  /** Counts `error` as a failed operation: nothing more runs until an enclosing savepoint has rolled back. */
  recordFailure(error: Error): void {
    this.getCurrentQueue().failure ??= { error };
  }

  /** Keeps the transaction open for work that will call `runOperation` later. */
  track<Result>(work: Promise<Result>): Promise<Result> {
    this.getCurrentQueue().track(work);
    return work;
  }

  /** Runs several operations with none of the callback's others between them. */
  runSection<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.runInnerQueue((inner) =>
      this.runQueue(inner, work).catch((error: unknown) => {
        // The callback may catch it, and the attempt must still be retried.
        if (error instanceof Fault) this.markRollbackOnly(error);
        inner.parent!.failure ??= { error };
        throw error;
      }),
    );
  }

  /** A section whose failure rolls back its own writes and nothing else. */
  runSavepoint<Result>(savepoint: Savepoint, work: () => Promise<Result>): Promise<Result> {
    const sendControl = (statement: () => Promise<unknown>): Promise<unknown> =>
      this.watchStatement(statement).catch((error: Error) => {
        this.recordFault(error);
        this.markRollbackOnly(error);
        throw error;
      });
    return this.runInnerQueue(async (inner) => {
      await sendControl(savepoint.create);
      const result = await this.runQueue(inner, work).catch(async (error: unknown) => {
        for (const revert of inner.rollbackActions.splice(0)) revert();
        if (!this.rollbackReason) await sendControl(savepoint.rollBack).catch(() => {});
        throw error;
      });
      await sendControl(savepoint.release);
      return result;
    });
  }

  /** Registers how to revert something kept in memory if the current savepoint rolls back. */
  onRollback(revert: () => void): void {
    this.assertUsable();
    const queue = this.getCurrentQueue();
    if (queue.parent) queue.rollbackActions.push(revert);
  }

  /** Waits for the operations that the callback did not await. */
  drain(): Promise<void> {
    return this.getCurrentQueue().drain();
  }

  /** Throws unless the running code may still use the transaction. */
  assertUsable(): void {
    const queue = this.getCurrentQueue();
    this.explainSwallowedError(queue);
    this.assertOpen(queue);
  }

  private assertOpen(queue: OperationQueue): void {
    if (this.rollbackReason) throw this.rollbackReason;
    if (queue.failure) throw queue.failure.error;
    if (queue.state !== 'open')
      throw new Error('This transaction has ended. Await every query inside its callback.');
  }

  /** Code that continues after a failure has caught its error. */
  private explainSwallowedError({ failure, state }: OperationQueue): void {
    const error = Object(failure?.error);
    if (state !== 'open' || this.rollbackReason || typeof error.message !== 'string') return;
    if (!error.message.endsWith(SWALLOWED_ERROR_HINT))
      Reflect.set(error, 'message', error.message + SWALLOWED_ERROR_HINT);
  }

  private async runQueue<Result>(queue: OperationQueue, work: () => Promise<Result>): Promise<Result> {
    try {
      this.assertOpen(queue);
      const result = await Promise.race([work(), this.interruption.promise]);
      this.explainSwallowedError(queue);
      const release = (): void => {
        this.assertOpen(queue);
        queue.state = 'released';
      };
      await Promise.race([queue.drain(release), this.interruption.promise]);
      return result;
    } catch (error) {
      queue.state = 'rolledBack';
      await queue.tail;
      throw error;
    }
  }

  private runInnerQueue<Result>(work: (inner: OperationQueue) => Promise<Result>): Promise<Result> {
    return this.enqueue(async (outer) => {
      const inner = new OperationQueue(outer);
      const result = await innerQueues.run(inner, work, inner);
      for (const revert of inner.rollbackActions.splice(0))
        if (outer.parent) outer.rollbackActions.push(revert);
      return result;
    });
  }

  /** Work that a released savepoint left running continues in the enclosing queue. */
  private getCurrentQueue(): OperationQueue {
    let queue = innerQueues.getStore();
    if (queue?.root !== this.rootQueue) return this.rootQueue;
    while (queue.state === 'released' && queue.parent) queue = queue.parent;
    return queue;
  }

  private enqueue<Result>(work: (queue: OperationQueue) => Promise<Result>): Promise<Result> {
    const queue = this.getCurrentQueue();
    this.explainSwallowedError(queue);
    return queue.runExclusive(() => {
      this.assertOpen(queue);
      return work(queue);
    });
  }

  private recordFault(error: unknown): void {
    const fault = this.toFault(error);
    if (fault) this.markRollbackOnly(fault);
  }
}
