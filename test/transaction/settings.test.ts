import { randomUUID } from 'node:crypto';
import {
  createBarrier,
  getOutcomeCode,
  createEventRecorder,
  createOrderInput,
  sql,
  createStockedProduct,
  getStockTotals,
  mapRange,
  getValue,
} from '../shop/catalogue';
import { runSql } from '../support/create-database';
import { provider, serverTest, serverUrl, useDatabase } from '../support/database';
import { addSessionSettings } from '../support/session-url';

const db = useDatabase();
const emptyDb = useDatabase({ migrate: false });
const onceOnlyDb = useDatabase();

test('missing tables are not retried, and the error names the commands to run', async () => {
  const { events, onEvent } = createEventRecorder();
  const shop = emptyDb.shop({ onEvent });
  const mismatch = { code: 'schema_mismatch', message: expect.stringContaining('prisma migrate deploy') };
  await expect(shop.placeOrder(createOrderInput('A'), { requestId: 'r' })).rejects.toMatchObject({
    ...mismatch,
    requestId: 'r',
  });
  await expect(shop.getStock('A')).rejects.toMatchObject(mismatch);
  await expect(shop.once.run({ operation: 'x', input: 1 }, () => 1)).rejects.toMatchObject(mismatch);
  expect(events.filter((event) => event.type === 'retry')).toEqual([]);
});

test("once needs none of the shop's tables, and a missing table of the application's is its own error", async () => {
  const tables = ['StockMovement', 'OrderLine', 'Order', 'StockLevel', 'Product', 'Note'];
  await runSql(onceOnlyDb.url, ...tables.map((table) => sql(`DROP TABLE "${table}"`)));
  const once = onceOnlyDb.once();

  expect(
    getValue(
      await once.run(
        { operation: 'x', input: 1 },
        ({ tx, enqueue }) => (enqueue('a', 1), tx.account.count()),
      ),
    ),
  ).toBe(0);
  expect(await once.drainOutbox(() => {}, { topics: 'all' })).toMatchObject({ delivered: 1 });
  expect(await once.prune({ before: '2999-01-01T00:00:00Z' })).toEqual({ records: 1, messages: 1 });
  await expect(once.run({ operation: 'x', input: 1 }, ({ tx }) => tx.note.count())).rejects.toMatchObject({
    code: 'P2021',
  });
  await expect(onceOnlyDb.shop().placeOrder(createOrderInput('A'))).rejects.toMatchObject({
    code: 'schema_mismatch',
  });
});

test('a provider that is not that of the client is named as the cause', async () => {
  const shop = db.shop({ provider: provider === 'postgresql' ? 'mysql' : 'postgresql' });
  await expect(shop.placeOrder(createOrderInput('A'))).rejects.toMatchObject({
    code: 'invalid_input',
    message: expect.stringMatching(/^provider is/),
  });
});

serverTest('a call on an exhausted pool is retried until a connection is free', async () => {
  const { onEvent, waitForEvent } = createEventRecorder();
  const prisma = db.connect({ size: 1, silenceMs: 6000 });
  const shop = db.shop({ prisma, onEvent, timeoutMs: 12_000 });
  const [sku, acquired] = [await createStockedProduct(shop, 1), createBarrier()];
  const blockingTransaction = prisma.$transaction(
    () => (acquired.open(), waitForEvent((event) => event.type === 'retry')),
    {
      timeout: 20_000,
    },
  );
  await acquired.opened;

  expect(getOutcomeCode(await shop.placeOrder(createOrderInput(sku)))).toBe('ok');
  await blockingTransaction;
  expect(await getStockTotals(db.prisma, sku)).toMatchObject({ orders: 1 });
});

if (provider !== 'sqlserver') {
  serverTest.each([false, true])(
    'a refused login is rethrown unchanged, and not as an unknown outcome (plain adapter: %p)',
    async (plain) => {
      const url = Object.assign(new URL(db.url), { username: 'nobody_by_this_name', password: 'wrong' }).href;
      const error = await db
        .shop({ prisma: db.connect({ url, plain }) })
        .placeOrder(createOrderInput('A'))
        .catch((thrown) => thrown);
      expect(error.name).not.toBe('OrderOnceError');
      // For an unknown user, MySQL picks one of its login methods at random.
      expect(error.message + JSON.stringify(error.meta)).toMatch(
        /denied|authentication failed|RSA public key|is not loaded/i,
      );
    },
  );

  serverTest("the stored instant is right whatever the session's time zone, checked in SQL", async () => {
    const url = addSessionSettings(db.url, 'TimeZone=America/New_York', { time_zone: '-05:00' });
    const shop = db.shop({ prisma: db.connect({ url }) });
    const before = Date.now();
    const order = getValue(
      await shop.placeOrder({ ...createOrderInput(await createStockedProduct(shop, 1)), holdMs: 60_000 }),
    );
    const [{ stored }] = await runSql(
      db.url,
      sql(`SELECT CONCAT("placedAt", '') AS "stored" FROM "Order" WHERE id = '${order.id}'`),
    );

    expect(Date.parse(order.placedAt)).toBeGreaterThanOrEqual(before);
    expect(new Date(`${stored}Z`).toISOString()).toBe(order.placedAt);
    expect([await shop.getOrder(order.id), await shop.releaseExpired()]).toEqual([
      order,
      { released: [], hasMore: false },
    ]);
    expect(getValue(await shop.confirmOrder({ orderId: order.id })).placedAt).toBe(order.placedAt);
  });

  serverTest('races have the same outcomes when the default isolation is serializable', async () => {
    const [{ version }] = await runSql(serverUrl!, 'SELECT version() AS version');
    const variable = /MariaDB/.test(version) ? 'tx_isolation' : 'transaction_isolation';
    const url = addSessionSettings(db.url, 'default_transaction_isolation=serializable', {
      [variable]: 'SERIALIZABLE',
    });
    const [sku, requestId] = [await createStockedProduct(db.shop(), 5), randomUUID()];
    const outcomes = await mapRange(12, () =>
      db.shop({ prisma: db.connect({ url, size: 1 }) }).placeOrder(createOrderInput(sku)),
    );
    expect(outcomes.filter((outcome) => outcome.ok)).toHaveLength(5);

    const outcome = await db
      .once({ prisma: db.connect({ url }) })
      .run({ operation: 'fresh', input: null }, async ({ tx }) => {
        const counts = [await tx.account.count()];
        await db.prisma.account.create({ data: { name: requestId } });
        return [...counts, await tx.account.count()];
      });
    expect(getValue(outcome)).toEqual([0, 1]);
  });
}
