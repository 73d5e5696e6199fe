import { AsyncLocalStorage, AsyncResource } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import { OrderOnceError } from '../core/errors';
import { getProcessSingleton } from '../core/process-wide';
import type { Session } from '../store/dialect';
import type { TransactionExecutor } from '../store/executor';
import type { Limits } from '../store/limits';
import type { Guard } from './guard';

const callbacks = getProcessSingleton('callbacks', () => new AsyncLocalStorage<Callback | undefined>());

/** What query routing needs of a transaction. */
export interface OpenTransaction {
  /** Sends statements past the guard. */
  readonly rawExecutor: TransactionExecutor;
  readonly guard: Guard;
  readonly session: Session;
  readonly limits: Limits;
  /** While a section runs: the operations that end it, in reverse order. */
  readonly sectionCleanups: (() => Promise<void>)[] | undefined;
  runSavepoint<Result>(work: () => Promise<Result>): Promise<Result>;
}

/** What remains of a transaction for as long as code that it started is running, which may be indefinitely. */
export class Attempt {
  /** Removed when the transaction ends, so that a timer started in a callback does not retain it. */
  transaction: OpenTransaction | undefined;
  hasCommitted = false;
  readonly ended: Promise<void>;
  /** The running callback of another database, from which this attempt was started. */
  outer = callbacks.getStore()?.isRunning() ? callbacks.getStore() : undefined;

  constructor(
    /** Identifies the root client. */
    readonly root: object,
    readonly timeoutMs: number,
    outcome: Promise<unknown>,
  ) {
    const end = (hasCommitted: boolean): void => {
      this.hasCommitted = hasCommitted;
      this.transaction = this.outer = undefined;
    };
    this.ended = outcome.then(
      () => end(true),
      () => end(false),
    );
  }

  /** Throws if the transaction has ended. */
  getTransaction(): OpenTransaction {
    if (this.transaction) return this.transaction;
    throw new Error('This transaction has ended. Await every query inside its callback.');
  }
}

/**
 * - `application`: a callback that was given to `once.run`, to a step or to `$transaction`, or `onBegin`.
 * - `operation`: one Prisma operation of such a callback, on its way through the query extensions.
 * - `store`: one Client API call of ours.
 * - `opening`: the application's own `$transaction`, called to obtain its `tx`.
 */
type CallbackKind = 'application' | 'operation' | 'store' | 'opening';

/** Code that runs inside a transaction. Whatever it starts finds it through the async context. */
export class Callback {
  private state: 'running' | 'returned' | 'failed' = 'running';
  private failedAt = 0;
  private context!: AsyncResource;
  /** The callback of the same attempt in whose context this one was started. */
  private readonly enclosing: Callback | undefined;

  /** Work that is still running when this returns belongs to `parent`, if there is one. */
  constructor(
    readonly attempt: Attempt,
    readonly kind: CallbackKind,
    private readonly parent?: Callback,
  ) {
    const current = callbacks.getStore();
    this.enclosing = current?.attempt === attempt ? current : undefined;
  }

  /** The innermost of this callback and those around it that satisfies `predicate`. */
  findClosest(predicate: (callback: Callback) => boolean): Callback | undefined {
    return predicate(this) ? this : this.enclosing?.findClosest(predicate);
  }

  async run<Result>(work: (callback: Callback) => Result): Promise<Awaited<Result>> {
    // An operation's error belongs to its caller, which may catch it.
    let hasFailed = this.kind !== 'operation';
    try {
      // A Prisma promise starts when it is awaited, which must happen inside the context.
      const result = await callbacks.run(this, async () => {
        this.context = new AsyncResource('orderonce.callback');
        return await work(this);
      });
      hasFailed &&= !this.attempt.transaction || this.attempt.transaction.guard.rollbackReason !== undefined;
      return result;
    } finally {
      this.state = hasFailed ? 'failed' : 'returned';
      this.failedAt = performance.now();
    }
  }

  /** Whether code that this callback started still belongs to the transaction. */
  isRunning(): boolean {
    if (this.state === 'returned' && this.parent) return this.parent.isRunning();
    return this.state === 'running' && this.attempt.transaction !== undefined;
  }

  /**
   * Runs `work` as part of this attempt. A queue that is shared between requests can start one request's
   * task in the async context of another; this restores the right context for anything bound to `tx`.
   */
  enter<Result>(work: (callback: Callback) => Result): Result {
    const current = callbacks.getStore();
    // An open savepoint blocks every operation outside it, so its own must not be queued there.
    const isOpenSavepoint = this.kind === 'application' && this.parent && this.state === 'running';
    const isInside =
      current?.attempt === this.attempt &&
      (!isOpenSavepoint || current.findClosest((other) => other === this));
    return isInside ? work(current) : this.context.runInAsyncScope(work, undefined, this);
  }

  /** For work that is no longer part of the transaction. It runs on the pool, or is rejected if its callback failed. */
  async runAfterTransaction<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.state === 'returned' && this.parent) return this.parent.runAfterTransaction(work);
    const { state } = this;
    const { ended, transaction, timeoutMs } = this.attempt;
    // An interrupted callback that is still running must not commit the rest of its writes one by one.
    if (state === 'returned') await ended;
    else if (state === 'running' || transaction || performance.now() - this.failedAt < timeoutMs) {
      throw new Error(
        'This query was started by a once.run callback whose transaction has ended without committing. ' +
          'Await it in the callback, or start it with once.runOutside.',
      );
    }
    return runOutside(work);
  }
}

/** The callback that started the running code, if its transaction is on the client `root`. */
export function findCallback(root: object): Callback | undefined {
  let callback = callbacks.getStore();
  while (callback && callback.attempt.root !== root) callback = callback.attempt.outer;
  return callback;
}

/** Runs `work`, and all that it starts, outside any callback. */
export const runOutside = <Result>(work: () => Result): Promise<Awaited<Result>> =>
  callbacks.run(undefined, async (): Promise<Awaited<Result>> => await work());

export function assertOutsideCallback(operation: string, requestId?: string): void {
  if (!callbacks.getStore()?.isRunning()) return;
  const message =
    `${operation} was called inside a once.run callback, where it would commit on its own at every retry. ` +
    "Call it after once.run has returned, or use shop.within(context) if it is a shop's command.";
  throw new OrderOnceError('nested_command', message, { requestId });
}
