// A migration holds the lock of a whole table.
import { createEventRecorder, sql, mapRange, getValue } from '../shop/catalogue';
import { openSession, runSql } from '../support/create-database';
import { provider, serverTest, useDatabase } from '../support/database';
import { waitUntil } from '../support/until';

const db = useDatabase();

const [LOCK_STATEMENT, WAITERS_QUERY] =
  provider === 'mysql'
    ? [
        'LOCK TABLES "Order" WRITE',
        "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE 'Waiting for table%'",
      ]
    : [
        'BEGIN; LOCK TABLE "Order"',
        "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'",
      ];

async function runWithTableLock(callback) {
  const lockSession = await openSession(db.url);
  await lockSession.query(sql(LOCK_STATEMENT));
  await callback().finally(lockSession.close);
}

const countWaiters = async () => (await runSql(db.url, WAITERS_QUERY)).length;

serverTest.each([14, 10])(
  'ten reads that wait for a table lock block no other call on a pool of %i',
  async (size) => {
    const { events, onEvent } = createEventRecorder();
    const shop = db.shop({ prisma: db.connect({ size }), onEvent });
    await shop.listOrders();
    let reads;
    await runWithTableLock(async () => {
      reads = mapRange(10, () => shop.listOrders());
      getValue(await shop.once.run({ operation: 'count', input: null }, ({ tx }) => tx.account.count()));
      expect(events).not.toContainEqual(expect.objectContaining({ reason: 'stalled' }));
    });
    expect(await reads).toEqual(Array(10).fill({ items: [], nextCursor: null }));
  },
);

serverTest('a read that has timed out stops waiting on the server', async () => {
  const prisma = db.connect({ size: 2 });
  await prisma.order.count();
  const shop = db.shop({ prisma, timeoutMs: 4500 });
  await shop.listOrders();
  await runWithTableLock(async () => {
    const read = shop.listOrders().catch(({ code }) => code);
    await waitUntil(countWaiters);
    expect(await read).toBe('outcome_unknown');
    await waitUntil(async () => (await countWaiters()) === 0);
  });
});
