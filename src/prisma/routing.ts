// Inside a callback, every query on the client is part of the callback's transaction. Every extended client,
// subclass, proxy and closure ends up calling the methods of one root instance, so those are wrapped here.
import { OrderOnceError } from '../core/errors';
import { Callback, findCallback, type Attempt } from '../transaction/callback';
import { bindClient } from './bind-client';
import {
  findHandle,
  omitComputedFields,
  type Handle,
  type InternalClient,
  type TransactionParams,
} from './internals';
import { findSettingNames, SavedSettings } from './local-settings';
import { assertIsolationLevel, routeByContext } from './routing-rules';

const INSTALLED = Symbol.for('orderonce.routing');
const CALLBACK = Symbol.for('orderonce.callback');

/** A handle of ours also names its callback, so that `tx` does not depend on the async context. */
type BoundHandle = Handle & { [CALLBACK]?: Callback };

const getRawHandle = ({ attempt }: Callback): Handle =>
  Reflect.get(attempt.getTransaction().rawExecutor, 'handle');
const createHandle = (callback: Callback): BoundHandle => ({
  ...getRawHandle(callback),
  [CALLBACK]: callback,
});

/** For each savepoint that replaces a whole transaction on PostgreSQL. */
const savedSettings = new WeakMap<Callback, SavedSettings>();

/** The attempt that `tx` is bound to, if it is the `tx` of one. */
export const findAttemptOf = (tx: InternalClient): Attempt | undefined =>
  (findHandle(tx) as BoundHandle | undefined)?.[CALLBACK]?.attempt;

/** Copies of the library share the wrappers of the first one, which work with any copy's callbacks. */
export function installRouting(root: InternalClient): void {
  if (INSTALLED in root) return;
  Object.defineProperty(root, INSTALLED, { value: true });
  const { _request, _requestHandler, _transactionWithCallback, _transactionWithArray } = root;
  const sendRequest = _requestHandler.request.bind(_requestHandler);

  // Where an operation starts, before the query extensions. Some of those read `transaction`, as read replicas do.
  replaceMethod(root, '_request', function (params) {
    const start = (client: InternalClient, transaction?: Handle): Promise<unknown> =>
      _request.call(client, transaction ? { ...params, transaction } : params);
    return route(
      root,
      params.transaction,
      () => start(this),
      (callback) => {
        if (!this._extensions.head) return start(this, createHandle(callback));
        // A computed field must not change a price that we then store.
        const client = callback.kind === 'store' ? omitComputedFields(this) : this;
        // The extensions' own queries stay in the transaction even if the callback returns first.
        const operation = new Callback(callback.attempt, 'operation', callback);
        return callback.attempt
          .getTransaction()
          .guard.track(operation.run(() => start(client, createHandle(operation))));
      },
    );
  });

  // Where it is sent, after the extensions and before Prisma batches it with other callers' operations.
  _requestHandler.request = (params) =>
    route(
      root,
      params.transaction,
      () => sendRequest(params),
      (callback) => {
        const { guard, session, rawExecutor } = callback.attempt.getTransaction();
        const request = { ...params, transaction: getRawHandle(callback) };
        const isRaw = params.action.endsWith('Raw');
        const savepoint = isRaw && callback.findClosest((other) => savedSettings.has(other));
        const sendOperation = async (): Promise<unknown> => {
          if (savepoint)
            await savedSettings.get(savepoint)!.save(
              rawExecutor,
              findSettingNames(params.args.query, () => JSON.parse(params.args.parameters.values)),
            );
          return sendRequest(request);
        };
        const send = (): Promise<unknown> =>
          guard.runOperation(sendOperation, params.action.endsWith('OrThrow'));
        const check = isRaw ? session.checkStatement(params.args.query) : undefined;
        return check ? guard.track(check.then(send)) : send();
      },
    );

  replaceMethod(root, '_transactionWithCallback', function (params) {
    return routeTransaction(
      this,
      params,
      () => _transactionWithCallback.call(this, params),
      (callback) => params.callback(bindClient(this, createHandle(callback))),
    );
  });

  replaceMethod(root, '_transactionWithArray', function (params) {
    return routeTransaction(
      this,
      params,
      () => _transactionWithArray.call(this, params),
      async (callback) => {
        if (params.promises.some((promise) => Object(promise)[Symbol.toStringTag] !== 'PrismaPromise'))
          throwForeignQuery();
        // The wrappers above replace this handle. A client without them reads its id before it sends anything.
        // As a `batch`, it makes a promise that has run before run again, as Prisma's own array form does.
        const handle: Handle = { ...createHandle(callback), kind: 'batch', lock: Promise.resolve() };
        Object.defineProperty(handle, 'id', { get: throwForeignQuery });
        const results: unknown[] = [];
        for (const promise of params.promises) results.push(await promise.requestTransaction(handle));
        return results;
      },
    );
  });

  restartPromisesAfterRollback(root);
}

/** The replacement is not enumerable, like the method that it hides. */
function replaceMethod<Name extends keyof InternalClient>(
  root: InternalClient,
  name: Name,
  value: InternalClient[Name] extends (...args: infer Args) => infer Result
    ? (this: InternalClient, ...args: Args) => Result
    : never,
): void {
  Object.defineProperty(root, name, { value, writable: true, configurable: true });
}

/** Calls `inside` with the callback whose transaction an operation belongs to, or else `outside`. */
function route(
  root: InternalClient,
  handle: BoundHandle | undefined,
  outside: () => Promise<unknown>,
  inside: (callback: Callback) => Promise<unknown>,
): Promise<unknown> {
  const bound = handle?.[CALLBACK];
  if (bound)
    return Promise.try(() => (bound.attempt.root === root ? bound.enter(inside) : throwForeignQuery()));
  return routeByContext(root, handle !== undefined, outside, inside);
}

/** Inside a callback, `$transaction` is a savepoint. */
function routeTransaction(
  client: InternalClient,
  { options }: TransactionParams,
  outside: () => Promise<unknown>,
  work: (callback: Callback) => Promise<unknown>,
): Promise<unknown> {
  const handle = findHandle(client);
  return route(client._originalClient, handle, outside, (callback) => {
    const transaction = callback.attempt.getTransaction();
    // Application code that imports the client, unlike code that is given `tx`, may rely on the client's default level.
    const usesDefault = !handle && callback.kind === 'application';
    const requested =
      options?.isolationLevel ??
      (usesDefault ? client._engineConfig.transactionOptions.isolationLevel : undefined);
    assertIsolationLevel(callback, requested);
    if (!handle && callback.kind === 'opening') return work(callback);
    // A store locks rows in SQL, which needs the settings that an extension made for its preceding read.
    // Those end with its section. Outside a section, no application code follows.
    const isStoreCall = callback.findClosest(({ kind }) => kind === 'store') !== undefined;
    const { guard, rawExecutor, session, sectionCleanups } = transaction;
    const endsSettings = !handle && session.supportsLocalSettings && (!isStoreCall || sectionCleanups);
    return transaction.runSavepoint(async () => {
      const savepoint = new Callback(callback.attempt, 'application', callback);
      const settings = new SavedSettings();
      if (endsSettings) savedSettings.set(savepoint, settings);
      const result = await savepoint.run(work);
      if (endsSettings) await guard.drain();
      if (settings.size === 0) return result;
      const restore = (): Promise<void> => guard.runOperation(() => settings.restore(rawExecutor));
      if (isStoreCall) sectionCleanups!.push(restore);
      else await restore();
      return result;
    });
  });
}

function throwForeignQuery(): never {
  const message =
    "A $transaction([...]) inside once.run was given something other than a query of the request's Prisma client. " +
    "Another client's query would commit on its own, and was not sent.";
  throw new OrderOnceError('invalid_input', message);
}

/**
 * A Prisma promise runs once and caches its result. One that ran in an attempt that did not commit
 * must run again when a later attempt awaits it, or the retry would report a write that was rolled back.
 */
function restartPromisesAfterRollback(root: InternalClient): void {
  const createPromise = root._createPrismaPromise;
  const findAttempt = (): Attempt | undefined => {
    const callback = findCallback(root);
    return callback?.isRunning() ? callback.attempt : undefined;
  };
  root._createPrismaPromise = (start, spec) =>
    createPromise((handle) => {
      let attempt = findAttempt();
      let result = start(handle);
      // A query extension may return a plain value.
      if (!attempt || !Object(result).then || 'requestTransaction' in result) return result;
      const getResult = (): Promise<unknown> => {
        const current = findAttempt();
        if (current && !attempt!.transaction && !attempt!.hasCommitted)
          [attempt, result] = [current, start()];
        return result;
      };
      return {
        // oxlint-disable-next-line unicorn/no-thenable -- Prisma calls these at each await of its promise.
        then: (onFulfilled, onRejected) => getResult().then(onFulfilled, onRejected),
        catch: (onRejected) => getResult().catch(onRejected),
        finally: (onFinally) => getResult().finally(onFinally),
      } as Promise<unknown>;
    }, spec);
}
