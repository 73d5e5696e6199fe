import { randomUUID } from 'node:crypto';
import {
  createEventRecorder,
  createOrderInput,
  sql,
  createStockedProduct,
  getStockTotals,
  getValue,
} from '../shop/catalogue';
import { openSession, runSql } from '../support/create-database';
import { provider, proxyTest, schema, serverTest, useDatabase } from '../support/database';
import { prisma6 } from '../support/environment';

const db = useDatabase();

const TIMEOUTS_QUERY =
  provider === 'mysql'
    ? "SELECT CONCAT_WS(' ', @@wait_timeout, @@net_read_timeout, @@net_write_timeout, @@innodb_lock_wait_timeout, @@lock_wait_timeout) AS timeouts"
    : "SELECT current_setting('lock_timeout') || current_setting('idle_in_transaction_session_timeout') AS timeouts";

proxyTest(
  "the application's next query inherits none of a transaction's timeouts, however the transaction ended",
  async () => {
    const prisma = db.connect({ size: 1 });
    const readTimeouts = (client = prisma) => client.$queryRawUnsafe(TIMEOUTS_QUERY);
    const [defaults, shop] = [await readTimeouts(), db.shop({ prisma })];
    const run = (callback) => shop.once.run({ operation: 'x', input: null }, callback);

    expect(getValue(await run(({ tx }) => readTimeouts(tx)))).not.toEqual(defaults);
    for (const call of [
      () => createStockedProduct(shop, 1),
      () => run(({ refuse }) => refuse({ code: 'no', message: 'No.' })),
      () => run(({ tx }) => tx.note.create({ data: { accountId: -1, text: '' } })).catch(() => {}),
    ]) {
      await call();
      expect(await readTimeouts()).toEqual(defaults);
    }
  },
);

if (provider === 'mysql') {
  // Only `poolConfig` can evict an unresponsive connection from the pool, and Prisma 6's engine does not use it.
  test.each((['close', 'silence', 'half-open'] as const).filter((how) => !prisma6 || how !== 'silence'))(
    'a connection with the fault %s while its timeouts are restored is replaced, and the order stays committed',
    async (how) => {
      const [proxy, sku] = [await db.proxy(), await createStockedProduct(db.shop(), 1)];
      const prisma = db.connect({ url: proxy.url, size: 1 });
      const defaults = await prisma.$queryRawUnsafe(TIMEOUTS_QUERY);
      const fault = proxy.inject({ match: /^SET \/\* orderonce/, how });

      expect(await db.shop({ prisma, timeoutMs: 9000 }).placeOrder(createOrderInput(sku))).toMatchObject({
        ok: true,
        replayed: false,
      });
      expect([await prisma.$queryRawUnsafe(TIMEOUTS_QUERY), fault.fired]).toEqual([defaults, true]);
      expect(await getStockTotals(db.prisma, sku)).toMatchObject({ orders: 1 });
    },
  );

  test('an orphaned transaction is terminated by the server, and no other connection is ever killed', async () => {
    const [proxy, sku] = [await db.proxy(), await createStockedProduct(db.shop(), 1)];
    const fault = proxy.inject({ match: 'COMMIT', how: 'half-open' });
    getValue(
      await db
        .shop({ prisma: db.connect({ url: proxy.url }), timeoutMs: 12_000 })
        .placeOrder(createOrderInput(sku)),
    );
    expect([fault.fired, proxy.statements.filter((statement) => statement.sql.includes('KILL'))]).toEqual([
      true,
      [],
    ]);
    expect(await getStockTotals(db.prisma, sku)).toMatchObject({ orders: 1 });
  });
}

if (provider === 'postgresql') {
  async function placeOrderBehindLock(prisma, attemptCount) {
    const [sku, { onEvent, waitForEvent }] = [
      await createStockedProduct(db.shop(), 1),
      createEventRecorder(),
    ];
    const lockSession = await openSession(db.url);
    await lockSession.query(sql(`BEGIN; SELECT FROM "StockLevel" WHERE sku = '${sku}' FOR UPDATE`));
    const order = db.shop({ prisma, onEvent, timeoutMs: 9000 }).placeOrder(createOrderInput(sku));
    await Promise.race([order, waitForEvent(({ attempt }) => attempt === attemptCount)]);
    // This fails if the session has been terminated.
    await lockSession.query('COMMIT');
    await lockSession.close();
    return order;
  }

  serverTest("the application's own idle transaction is waited for, and never terminated", async () => {
    expect(await placeOrderBehindLock(db.connect(), 5)).toMatchObject({ ok: true });
  });

  serverTest('an order succeeds for a role that may not terminate other sessions', async () => {
    const [role, schemaName] = [`role_${randomUUID().slice(0, 8)}`, schema ?? 'public'];
    await runSql(
      db.url,
      `CREATE ROLE ${role} LOGIN PASSWORD 'secret'; GRANT USAGE ON SCHEMA ${schemaName} TO ${role};
       GRANT ALL ON ALL TABLES IN SCHEMA ${schemaName} TO ${role}; GRANT ALL ON ALL SEQUENCES IN SCHEMA ${schemaName} TO ${role};
       REVOKE EXECUTE ON FUNCTION pg_terminate_backend FROM PUBLIC`,
    );
    const proxy = await db.proxy();
    const url = Object.assign(new URL(proxy.url), { username: role, password: 'secret' }).href;
    expect(await placeOrderBehindLock(db.connect({ url }), 5)).toMatchObject({ ok: true });
    expect(
      proxy.statements.filter((statement) => statement.sql.includes('pg_terminate_backend')),
    ).toHaveLength(1);
    await runSql(db.url, `DROP OWNED BY ${role}; DROP ROLE ${role}`);
  });
}

proxyTest('a call sends nothing after it resolves, so the caller may disconnect immediately', async () => {
  const proxy = await db.proxy();
  const prisma = db.connect({ url: proxy.url, size: 1 });
  await createStockedProduct(db.shop({ prisma }), 1);
  const sentCount = proxy.statements.length;
  // This waits for the pool's one connection, and so for whatever the call still had to send.
  await prisma.$queryRawUnsafe('SELECT 42');
  expect(proxy.statements.slice(sentCount).map((statement) => statement.sql)).toEqual(['SELECT 42']);
});
