import { Attempt, Callback, type OpenTransaction } from '../transaction/callback';
import { createUnsupportedClientError, listExtensions, type InternalClient } from './internals';

/**
 * Checks that this release of Prisma calls the members that routing wraps, by running each kind of call in
 * a transaction that only counts them. Nothing is sent, unless routing is broken, and then only `SELECT 1`.
 */
export async function verifyRouting(root: InternalClient): Promise<void> {
  const SQL = 'SELECT 1';
  const seen: string[] = [];
  const transaction = {
    rawExecutor: { handle: { kind: 'itx', id: '' } },
    limits: { isolationLevel: 'Serializable' },
    session: { checkStatement: (sql: string) => void seen.push(sql) },
    guard: {
      track: (work: unknown) => (seen.push('track'), work),
      drain: async () => {},
      runOperation: async () => ({ columns: [], types: [], rows: [] }),
    },
    runSavepoint: (work: () => unknown) => (seen.push('savepoint'), work()),
  };
  const ended = Promise.withResolvers<void>();
  const attempt = new Attempt(root, 0, ended.promise);
  attempt.transaction = transaction as unknown as OpenTransaction;
  // Not the client's own `$transaction`, which a subclass may have replaced.
  const client = root._appliedParent.$extends({ query: {} });
  const $transaction = getBaseTransaction(root).bind(client);
  const cause = await new Callback(attempt, 'application')
    .run(async () => {
      await $transaction([client.$queryRawUnsafe(SQL)]);
      await $transaction((tx: InternalClient) => tx.$queryRawUnsafe(SQL));
    })
    .catch((error: unknown) => error);
  ended.resolve();
  if (
    cause ||
    seen.join() !== `savepoint,track,${SQL},savepoint,track,${SQL}` ||
    !listExtensions(client)[0]?.query
  )
    throw Object.assign(
      createUnsupportedClientError(
        `queries of Prisma ${root._clientVersion} cannot be routed to a transaction`,
      ),
      { cause },
    );
}

/** Prisma's own `$transaction`, below any subclass. */
export function getBaseTransaction(root: InternalClient): InternalClient['$transaction'] {
  let prototype = Object.getPrototypeOf(root);
  while (!Object.hasOwn(prototype, '_createItxClient')) prototype = Object.getPrototypeOf(prototype);
  return prototype.$transaction;
}
