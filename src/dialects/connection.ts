import { AsyncLocalStorage } from 'node:async_hooks';
import { getProcessSingleton } from '../core/process-wide';
import type { Connection } from '../store/executor';

/** The callback is removed when it is called, so that a later transaction in the same context is not mistaken for ours. */
interface Watch {
  onAcquired?: (connection: Connection) => void;
  connection?: Connection;
}

const watches = getProcessSingleton('connectionWatches', () => new AsyncLocalStorage<Watch | undefined>());

/**
 * Runs `begin`, which starts one Prisma transaction, and calls `onAcquired` as its first statement is sent.
 * That can be after `begin` has rejected, because Prisma's `maxWait` does not leave the pool's queue.
 * With a pool that was not made from `poolConfig` it is never called.
 */
export function watchConnection<Result>(
  onAcquired: (connection: Connection) => void,
  begin: () => Promise<Result>,
): Promise<Result> {
  return watches.run({ onAcquired }, begin);
}

/** Whether the current async context belongs to a watched transaction that has no connection yet. */
export function isWatched(): boolean {
  return watches.getStore()?.onAcquired !== undefined;
}

/** Reports the connection that the current async context's transaction acquired. */
export function reportAcquired(connection: Connection): void {
  const watch = watches.getStore();
  const onAcquired = watch?.onAcquired;
  if (!onAcquired) return;
  watch.onAcquired = undefined;
  watch.connection = connection;
  // Not inside the driver's own call, where a `destroy()` would close the socket in mid-write.
  queueMicrotask(() => onAcquired(connection));
}

/** The connection that has been reported for the current async context's transaction. */
export const findWatchedConnection = (): Connection | undefined => watches.getStore()?.connection;

/** Ends the watch of a transaction on a pool without `poolConfig`, whose callback may use a pool that has it. */
export function endWatch(): void {
  const watch = watches.getStore();
  if (watch) watch.onAcquired = undefined;
}

/** A socket's events run in the context that opened it, and they also start other callers' queries. */
export function runUnwatched<Result>(open: () => Result): Result {
  return watches.run(undefined, open);
}
