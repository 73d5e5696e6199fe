// Inside a callback, every query on the client is part of the callback's transaction. The ORM, the SQL builder,
// prepared statements and `runtime()` all end in the client's `SqlDriver`, so its methods are wrapped here.
import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate } from 'node:timers/promises';
import { types } from 'node:util';
import { OrderOnceError } from '../../core/errors';
import { getProcessSingleton } from '../../core/process-wide';
import { waitForResponse } from '../../dialects/response-timeout';
import { Callback, findCallback } from '../../transaction/callback';
import { findSettingNames, SavedSettings } from '../local-settings';
import { assertIsolationLevel, routeByContext } from '../routing-rules';
import type {
  PostgresClient,
  SqlConnection,
  SqlDriver,
  SqlQueryable,
  SqlRequest,
  SqlTransaction,
  TransactionWork,
} from './api';
import type { SqlTransactionExecutor } from './executor';

const SIGNATURE_TIMEOUT_MS = 5000;

/** A call of ours to `transaction()`, until it has a connection. */
export interface Opening {
  root: object;
  executor: SqlTransactionExecutor;
  /** Is called with a function that takes a connection from the client's pool, past routing. */
  onDriver(acquireConnection: () => Promise<SqlConnection>): void;
}

/** Copies of the library share the wrappers of the first one, and so this state. */
const { openings, roots, wrapped } = getProcessSingleton('prisma8Routing', () => ({
  openings: new AsyncLocalStorage<{ opening: Opening | undefined }>(),
  /** A client does not expose its driver, which identifies itself at our first transaction. */
  roots: new WeakMap<SqlDriver, object>(),
  wrapped: new WeakSet<object>(),
}));

/** Runs `open`, which calls `transaction()`. That one transaction is ours, and is never nested in another. */
export const runOpening = <Result>(opening: Opening, open: () => Result): Result =>
  openings.run({ opening }, open);

/** Decides where one statement goes. `send` sends it on the given target. */
type Router = <Result>(
  request: SqlRequest,
  send: (target: SqlQueryable) => Promise<Result>,
) => Promise<Result>;

export function installRouting(client: PostgresClient): void {
  // This driver is never connected. It has the class of the client's own.
  const prototype: SqlDriver = Object.getPrototypeOf(client.stack.driver.create());
  if (!wrapped.has(prototype)) wrapDriverClass(prototype);
  wrapped.add(prototype);
  // A proxy's target may be another tenant's client.
  if (!types.isProxy(client) && !wrapped.has(client.transaction)) wrapTransactionMethod(client);
}

function wrapDriverClass(prototype: SqlDriver): void {
  const { query, queryAll, execute, acquireConnection } = prototype;
  const getRouted = (driver: SqlDriver): SqlQueryable => {
    const pool: SqlQueryable = {
      query: (request) => query.call(driver, request),
      queryAll: (request) => queryAll?.call(driver, request),
      execute: (request) => execute.call(driver, request),
    };
    return openings.getStore()?.opening
      ? limitSignatureCheck(pool)
      : routeOutsideQueries(driver, false, pool);
  };
  prototype.query = function (request) {
    return getRouted(this).query(request);
  };
  prototype.queryAll = function (request) {
    return getRouted(this).queryAll!(request);
  };
  prototype.execute = function (request) {
    return getRouted(this).execute(request);
  };
  prototype.acquireConnection = async function () {
    const acquire = (): Promise<SqlConnection> => acquireConnection.call(this);
    const pending = openings.getStore();
    if (pending?.opening) {
      const { root, executor, onDriver } = pending.opening;
      pending.opening = undefined;
      roots.set(this, root);
      onDriver(acquire);
      return wrapOwnConnection(await acquire(), executor);
    }
    const outside = async (): Promise<SqlConnection> => wrapOutsideConnection(this, await acquire());
    return routeByContext(getRoot(this), false, outside, async (callback) => joinConnection(callback));
  };
}

/**
 * Prisma reads the contract's signature before its first transaction, and every later query waits for that read.
 * On an unresponsive connection it would never end. If it fails, Prisma logs a warning and continues.
 */
const limitSignatureCheck = (pool: SqlQueryable): SqlQueryable =>
  createQueryable((_request, send) =>
    waitForResponse(
      send(pool),
      SIGNATURE_TIMEOUT_MS,
      () => new Error(`The database did not respond within ${SIGNATURE_TIMEOUT_MS} ms.`),
    ),
  );

/** No callback has the driver itself as its root. */
const getRoot = (driver: SqlDriver): object => roots.get(driver) ?? driver;

/** `target` is the pool, or with `isHeld` a connection or a transaction that the application took from it. */
function routeOutsideQueries(driver: SqlDriver, isHeld: boolean, target: SqlQueryable): SqlQueryable {
  const root = getRoot(driver);
  if (!findCallback(root)) return target;
  return createQueryable((request, send) =>
    routeByContext(
      root,
      isHeld,
      () => send(target),
      (callback) => sendInTransaction(callback, request, send),
    ),
  );
}

/** Rows are buffered, since an open cursor would block the transaction's other statements. */
function createQueryable(route: Router): SqlQueryable {
  return {
    async *query(request) {
      yield* await route(request, (target) => Array.fromAsync(target.query(request)));
    },
    queryAll: () => undefined,
    execute: (request) => route(request, (target) => target.execute(request)),
  };
}

async function sendInTransaction<Result>(
  { attempt }: Callback,
  { sql, params = [] }: SqlRequest,
  send: (target: SqlQueryable) => Promise<Result>,
  settings?: SavedSettings,
): Promise<Result> {
  const { guard, session, rawExecutor } = attempt.getTransaction();
  void session.checkStatement(sql);
  return guard.runOperation(async () => {
    if (settings)
      await settings.save(
        rawExecutor,
        findSettingNames(sql, () => params),
      );
    return send((rawExecutor as SqlTransactionExecutor).transaction!);
  });
}

/** A connection or a transaction that the application holds outside any callback, and must not use inside one. */
function wrapHeld(driver: SqlDriver, held: SqlQueryable): SqlQueryable {
  const getRouted = (): SqlQueryable => routeOutsideQueries(driver, true, held);
  return {
    query: (request: SqlRequest) => getRouted().query(request),
    queryAll: (request) => getRouted().queryAll?.(request),
    execute: (request) => getRouted().execute(request),
  };
}

function wrapOutsideConnection(driver: SqlDriver, connection: SqlConnection): SqlConnection {
  const wrapTransaction = (transaction: SqlTransaction): SqlTransaction => ({
    ...wrapHeld(driver, transaction),
    commit: () => transaction.commit(),
    rollback: () => transaction.rollback(),
    savepoint: async (name) => wrapTransaction(await transaction.savepoint(name)),
  });
  return {
    ...connection,
    ...wrapHeld(driver, connection),
    beginTransaction: async (options) => wrapTransaction(await connection.beginTransaction(options)),
  };
}

/** The connection of one of our transactions. What Prisma sends on it comes from the callback's `tx`. */
function wrapOwnConnection(connection: SqlConnection, executor: SqlTransactionExecutor): SqlConnection {
  const getCallback = (): Callback => {
    if (executor.callback) return executor.callback;
    const message =
      "prisma.transaction is a wrapper that sends queries of its own. Pass Prisma's own client, and send them from onBegin.";
    throw new OrderOnceError('invalid_input', message);
  };
  return {
    ...connection,
    async beginTransaction(options) {
      const transaction = (executor.transaction = await connection.beginTransaction(options));
      const end = (method: 'commit' | 'rollback'): Promise<void> => {
        executor.transaction = undefined;
        return transaction[method]();
      };
      return {
        ...createBoundQueryable(getCallback),
        commit: () => end('commit'),
        rollback: () => end('rollback'),
        savepoint: async () => getCallback().enter(joinTransaction),
      };
    },
  };
}

/** Its statements are part of the callback's transaction, whatever the async context. */
const createBoundQueryable = (getCallback: () => Callback, settings?: SavedSettings): SqlQueryable =>
  createQueryable(async (request, send) =>
    getCallback().enter((current) => sendInTransaction(current, request, send, settings)),
  );

/** What a callback gets in place of a connection of its own. The local settings of its transaction end with that. */
function joinConnection(callback: Callback): SqlConnection {
  let transaction: SqlTransaction | undefined;
  // Prisma gives up the connection of a transaction that has timed out, without a rollback.
  const release = async (): Promise<void> => transaction?.rollback();
  return {
    ...createBoundQueryable(() => callback),
    async beginTransaction(options) {
      assertIsolationLevel(callback, options?.isolationLevel);
      const settings = new SavedSettings();
      const joined = (transaction = callback.enter((current) => joinTransaction(current, settings)));
      const commit = async (): Promise<void> => {
        const { guard, rawExecutor } = callback.attempt.getTransaction();
        if (settings.size > 0)
          await callback.enter(() => guard.runOperation(() => settings.restore(rawExecutor)));
        await joined.commit();
      };
      return { ...joined, commit };
    },
    release,
    destroy: release,
  };
}

/**
 * A transaction that is begun and ended by separate calls, as the ORM's is around a nested write. It is not a savepoint,
 * since the callback's other statements may come between its own. So its rollback counts as a failed query.
 */
function joinTransaction(callback: Callback, settings?: SavedSettings): SqlTransaction {
  const { guard } = callback.attempt.getTransaction();
  guard.assertUsable();
  const ended = Promise.withResolvers<void>();
  void guard.track(ended.promise);
  let isOpen = true;
  const endTransaction = async (isRollback: boolean): Promise<void> => {
    const message = 'A nested write or a manual transaction inside once.run was rolled back.';
    if (isOpen && isRollback) callback.enter(() => guard.recordFailure(new Error(message)));
    isOpen = false;
    ended.resolve();
  };
  return {
    ...createBoundQueryable(() => callback, settings),
    commit: () => endTransaction(false),
    rollback: () => endTransaction(true),
    savepoint: async () => callback.enter((current) => joinTransaction(current, settings)),
  };
}

/** Inside a callback, `db.transaction` is a savepoint. A copy made before this joins through `joinTransaction`. */
function wrapTransactionMethod(client: PostgresClient): void {
  const { transaction, context } = client;
  const routed: PostgresClient['transaction'] = (work, options) => {
    const outside = (): Promise<unknown> => transaction.call(client, work, options);
    if (openings.getStore()?.opening) return outside();
    return routeByContext(context, false, outside, (callback) =>
      // Prisma's own method validates `options`, and applies the client's default isolation level.
      runSavepoint(callback, () =>
        transaction.call(client, (tx) => work(bindSavepoints(tx, callback)), options),
      ),
    );
  };
  wrapped.add(routed);
  Reflect.set(client, 'transaction', routed);
}

/** Makes `tx.transaction` a savepoint of the guard's. */
export function bindSavepoints(tx: object, callback: Callback): object {
  const transaction = async (work: TransactionWork): Promise<unknown> =>
    callback.enter((current) => runSavepoint(current, () => work(tx)));
  return Object.assign(tx, { transaction });
}

function runSavepoint(callback: Callback, work: () => PromiseLike<unknown>): Promise<unknown> {
  const { attempt } = callback;
  return attempt
    .getTransaction()
    .runSavepoint(() =>
      new Callback(attempt, 'application', callback).run(() => runUntilQueriesArrive(work)),
    );
}

/** A query reaches the driver several microtasks after its call. One that `work` did not await must still find it running. */
export async function runUntilQueriesArrive<Result>(work: () => Result): Promise<Awaited<Result>> {
  const result = await work();
  await setImmediate();
  return result;
}
