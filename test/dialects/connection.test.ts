import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { isWatched, watchConnection } from '../../src/dialects/connection';
import type { Connection } from '../../src/store/executor';
import type { PrismaClient } from '../support/create-client';
import { provider, proxyTest, useDatabase } from '../support/database';

const db = useDatabase();

type TransactionCallback = Parameters<PrismaClient['$transaction']>[0];
const LONG_TIMEOUT_OPTIONS = { isolationLevel: 'ReadCommitted', maxWait: 60_000, timeout: 60_000 } as const;

function runWatchedTransaction(prisma: PrismaClient, callback: TransactionCallback, watch = watchConnection) {
  const acquired: Connection[] = [];
  const transaction = watch(
    (connection) => acquired.push(connection),
    () => prisma.$transaction(callback, LONG_TIMEOUT_OPTIONS),
  );
  transaction.catch(() => {});
  return { acquired, transaction };
}

/** One connection, so that the next query hangs unless that connection is healthy or was replaced. */
async function setUpClient() {
  const proxy = await db.proxy();
  const prisma = db.connect({ url: proxy.url, size: 1 });
  await prisma.account.count();
  const countConnections = () => new Set(proxy.statements.map(({ connection }) => connection)).size;
  return { proxy, prisma, countConnections };
}

proxyTest.each([
  ['its first statement', /^(BEGIN|SET TRANSACTION)/],
  ['BEGIN', /^BEGIN/],
  ['a statement', /^INSERT/],
  ['COMMIT', /^COMMIT/],
])('a connection that becomes unresponsive at %s is replaced by destroy()', async (_moment, match) => {
  const { proxy, prisma, countConnections } = await setUpClient();
  const name = randomUUID();
  const fault = proxy.inject({ match, how: 'silence' });
  const { acquired, transaction } = runWatchedTransaction(prisma, (tx) =>
    tx.account.create({ data: { name } }),
  );
  await fault.reached;

  expect(acquired).toHaveLength(1);
  acquired[0].destroy();
  acquired[0].destroy();
  await expect(transaction).rejects.toThrow();
  proxy.restore();
  expect(await prisma.account.count({ where: { name } })).toBe(0);
  expect(countConnections()).toBe(2);
});

proxyTest('a connection that becomes unresponsive at ROLLBACK is replaced by destroy()', async () => {
  const { proxy, prisma, countConnections } = await setUpClient();
  const fault = proxy.inject({ match: /^ROLLBACK/, how: 'silence' });
  const { acquired, transaction } = runWatchedTransaction(prisma, () => Promise.reject(new Error('no')));
  await fault.reached;
  acquired[0].destroy();

  await expect(transaction).rejects.toThrow('no');
  proxy.restore();
  await prisma.account.count();
  expect(countConnections()).toBe(2);
});

if (provider === 'mysql') {
  proxyTest(
    "a connection that becomes unresponsive at the pool's own ROLLBACK is replaced by destroy()",
    async () => {
      const { proxy, prisma, countConnections } = await setUpClient();
      const fault = proxy.inject({ match: /^ROLLBACK/, how: 'silence' });
      // The pool rolls back a connection that is released with an open transaction, which this setting causes.
      const { acquired, transaction } = runWatchedTransaction(
        prisma,
        (tx) => tx.$executeRaw`SET completion_type = 'CHAIN'`,
      );
      await fault.reached;
      acquired[0].destroy();

      await transaction;
      await prisma.account.count();
      expect(countConnections()).toBe(2);
    },
  );
}

proxyTest('destroy() frees the pool slot while the callback is still running', async () => {
  const { prisma, countConnections } = await setUpClient();
  const { acquired, transaction } = runWatchedTransaction(prisma, async () => {
    acquired[0].destroy();
    await prisma.account.count();
  });

  await expect(transaction).rejects.toThrow();
  expect(countConnections()).toBe(2);
});

proxyTest(
  'destroy() after the transaction replaces a connection that has not been acquired again',
  async () => {
    const { prisma, countConnections } = await setUpClient();
    const { acquired, transaction } = runWatchedTransaction(prisma, (tx) => tx.account.count());
    await transaction;
    acquired[0].destroy();
    await nextTurn();

    await prisma.account.count();
    expect(countConnections()).toBe(2);
  },
);

proxyTest.each([
  ['query', (prisma: PrismaClient) => prisma.account.count()],
  [
    'transaction',
    (prisma: PrismaClient) => prisma.$transaction((tx) => tx.account.count(), LONG_TIMEOUT_OPTIONS),
  ],
])('destroy() never interrupts the next %s on the connection', async (_kind, runNextCall) => {
  const { proxy, prisma, countConnections } = await setUpClient();
  const commit = proxy.pause({ match: /^COMMIT/ });
  const { acquired, transaction } = runWatchedTransaction(prisma, async () => {});
  await commit.reached;
  const query = proxy.pause({ match: /COUNT/ });
  const nextCall = runNextCall(prisma).then();
  commit.release();
  await Promise.all([transaction, query.reached]);
  acquired[0].destroy();
  await nextTurn();
  query.release();

  expect(await nextCall).toEqual(expect.any(Number));
  expect([acquired.length, countConnections()]).toEqual([1, 1]);
});

proxyTest('destroy() at any microtask after the release does not affect the next transaction', async () => {
  const { prisma } = await setUpClient();
  for (let microtaskCount = 0; microtaskCount < 60; microtaskCount++) {
    const { acquired, transaction } = runWatchedTransaction(prisma, async () => {});
    await transaction;
    const nextCall = prisma.$transaction((tx) => tx.account.count(), LONG_TIMEOUT_OPTIONS);
    for (let step = 0; step < microtaskCount; step++)
      await (step % 20 === 19 ? new Promise(process.nextTick) : null);
    acquired[0].destroy();
    expect(await nextCall).toEqual(expect.any(Number));
  }
});

proxyTest('each of many transactions that wait for the pool receives its own connection', async () => {
  const prisma = db.connect({ url: (await db.proxy()).url, size: 2 });
  const others: Promise<unknown>[] = [];
  const calls = Array.from({ length: 8 }, (_, index) => {
    others.push(
      prisma.$transaction((tx) => tx.account.count(), LONG_TIMEOUT_OPTIONS),
      prisma.account.count().then(),
    );
    const call = runWatchedTransaction(prisma, async (tx) => {
      if (index % 2) call.acquired[0].destroy();
      await tx.account.count();
    });
    return call;
  });

  const outcomes = await Promise.allSettled(calls.map(({ transaction }) => transaction));
  expect(outcomes.map(({ status }) => status)).toEqual(
    calls.map((_, index) => (index % 2 ? 'rejected' : 'fulfilled')),
  );
  expect(calls.map(({ acquired }) => acquired.length)).toEqual(calls.map(() => 1));
  await Promise.all(others);
});

proxyTest(
  'a second copy of the library receives the connection, and a plain adapter reports none',
  async () => {
    let copy!: typeof watchConnection;
    jest.isolateModules(() => void (copy = require('../../src/dialects/connection').watchConnection));
    const calls = [false, true].map((plain) =>
      runWatchedTransaction(db.connect({ plain, size: 1 }), async () => {}, copy),
    );
    await Promise.all(calls.map(({ transaction }) => transaction));

    expect(copy).not.toBe(watchConnection);
    expect(calls.map(({ acquired }) => acquired.length)).toEqual([1, 0]);
  },
);

proxyTest(
  "on a plain adapter, no transaction that a callback opens can be mistaken for the request's",
  async () => {
    const once = db.once({ prisma: db.connect({ plain: true }) });
    expect(await once.run({ operation: 'look', input: null }, isWatched)).toMatchObject({ value: false });
  },
);
