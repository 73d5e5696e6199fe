// The rules of query routing, which are the same for every version of Prisma.
import { OrderOnceError } from '../core/errors';
import { findCallback, type Callback } from '../transaction/callback';

const ISOLATION_ORDER = ['ReadUncommitted', 'ReadCommitted', 'RepeatableRead', 'Snapshot', 'Serializable'];

/**
 * Calls `inside` with the running callback on the client `root`, or else `outside`.
 * `hasOwnTransaction` says that the operation belongs to a transaction that the application began elsewhere.
 */
export function routeByContext<Result>(
  root: object,
  hasOwnTransaction: boolean,
  outside: () => Promise<Result>,
  inside: (callback: Callback) => Promise<Result>,
): Promise<Result> {
  const callback = findCallback(root);
  if (!callback) return outside();
  if (!callback.isRunning()) return hasOwnTransaction ? outside() : callback.runAfterTransaction(outside);
  if (!hasOwnTransaction) return Promise.try(inside, callback);
  const message =
    "A query inside a once.run callback used another transaction, which commits or rolls back without the request's record. " +
    "Use the callback's tx or the client itself, and do not call once.run inside $transaction.";
  const error = new OrderOnceError('invalid_input', message);
  callback.attempt.getTransaction().guard.markRollbackOnly(error);
  return Promise.reject(error);
}

/** Throws if a transaction that is nested in the callback's asks for a stricter isolation level. */
export function assertIsolationLevel({ attempt }: Callback, requested: string | undefined): void {
  const { isolationLevel } = attempt.getTransaction().limits;
  if (!requested || ISOLATION_ORDER.indexOf(requested) <= ISOLATION_ORDER.indexOf(isolationLevel)) return;
  const message =
    `A $transaction inside once.run asks for ${requested}, but the request runs at ${isolationLevel}. ` +
    `Pass isolationLevel: '${requested}' with the request.`;
  throw new OrderOnceError('invalid_input', message);
}
