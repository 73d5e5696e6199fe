import { randomUUID } from 'node:crypto';
import {
  createBarrier,
  createEventRecorder,
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  getValue,
} from '../shop/catalogue';
import { runSql, replaceDatabaseName } from '../support/create-database';
import { provider, serverTest, serverUrl, useDatabase } from '../support/database';
import { addSessionSettings } from '../support/session-url';

const db = useDatabase();
const createSchemaMismatch = (cause) => ({ code: 'schema_mismatch', message: expect.stringMatching(cause) });

if (provider === 'postgresql') {
  serverTest('a DateStyle in which Prisma cannot read times is refused before any write', async () => {
    const sku = await createStockedProduct(db.shop(), 1);
    const shop = db.shop({ prisma: db.connect({ url: addSessionSettings(db.url, 'DateStyle=German', {}) }) });
    await expect(shop.placeOrder(createOrderInput(sku))).rejects.toMatchObject(
      createSchemaMismatch(/DateStyle is "German/),
    );
    await expect(shop.once.run({ operation: 'x', input: null }, () => 1)).rejects.toMatchObject(
      createSchemaMismatch(/DateStyle/),
    );
    expect(await getStockTotals(db.prisma, sku)).toMatchObject({ orders: 0 });
  });

  serverTest('a database whose encoding is not UTF-8 is refused', async () => {
    const name = `latin_${randomUUID().slice(0, 8)}`;
    await runSql(serverUrl!, `CREATE DATABASE ${name} ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0`);
    const url = replaceDatabaseName(serverUrl!, name);
    try {
      await runSql(url, 'CREATE TABLE "IdempotencyRecord" ("requestId" TEXT, operation TEXT, scope TEXT)');
      const once = db.once({ prisma: db.connect({ url, schema: undefined }) });
      await expect(once.run({ operation: 'x', input: null }, () => 1)).rejects.toMatchObject(
        createSchemaMismatch(/encoding is LATIN1/),
      );
    } finally {
      await runSql(serverUrl!, `DROP DATABASE ${name} WITH (FORCE)`);
    }
  });
}

if (provider === 'mysql') {
  const altered = useDatabase();

  test.each([
    [
      'CONVERT TO CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci',
      /IdempotencyRecord.requestId .*utf8mb4_unicode_ci.*"aB"/,
    ],
    ['CONVERT TO CHARACTER SET latin1 COLLATE latin1_bin', /latin1_bin/],
    ['ENGINE = MyISAM', /MyISAM/],
  ])('a table after %s is refused before any write', async (change, cause) => {
    await runSql(altered.url, `ALTER TABLE IdempotencyRecord ${change}`);
    await expect(altered.once().run({ operation: 'x', input: null }, () => 1)).rejects.toMatchObject(
      createSchemaMismatch(cause),
    );
    await expect(createStockedProduct(altered.shop(), 0)).rejects.toMatchObject(createSchemaMismatch(cause));
    expect(await altered.prisma.idempotencyRecord.count()).toBe(0);
  });
}

if (provider !== 'sqlserver') {
  serverTest("a duplicate whose wait exceeds the server's statement timeout is retried", async () => {
    const [{ version }] = await runSql(db.url, 'SELECT version() AS version');
    const timeoutSettings = /MariaDB/.test(version)
      ? { max_statement_time: 0.5 }
      : { max_execution_time: 500 };
    const [request, running, { onEvent, waitForEvent }] = [
      { operation: 'x', input: null, requestId: randomUUID() },
      createBarrier(),
      createEventRecorder(),
    ];
    const first = db
      .once()
      .run(
        request,
        async () => (running.open(), await waitForEvent(({ type }) => type === 'retry'), 'first'),
      );
    await running.opened;

    const prisma = db.connect({ url: addSessionSettings(db.url, 'statement_timeout=500', timeoutSettings) });
    expect(await db.once({ prisma, onEvent }).run(request, () => 'second')).toMatchObject({
      value: 'first',
      replayed: true,
    });
    getValue(await first);
  });
}

test('a valid database configuration is checked only on the first call', async () => {
  const prisma: any = db.connect({ log: [{ emit: 'event', level: 'query' }] });
  const checks: string[] = [];
  prisma.$on('query', ({ query }) => /DateStyle|COLLATION_NAME/.test(query) && checks.push(query));
  await createStockedProduct(db.shop({ prisma }), 1);
  expect(checks).toHaveLength(1);
});
