import { AsyncLocalStorage } from 'node:async_hooks';
import { join } from 'node:path';
import { createShop } from '../../src';
import { readMigrations } from '../../src/testing/migrations';
import {
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  mapRange,
  getValue,
} from '../shop/catalogue';
import { runSql } from '../support/create-database';
import { useDatabase } from '../support/database';

const db = useDatabase({ schema: 'tenant_a' });

beforeAll(async () => {
  for (const schema of ['tenant_b', 'public']) {
    const setSchemaSql = `CREATE SCHEMA IF NOT EXISTS ${schema}; SET LOCAL search_path = ${schema};`;
    const migrations = readMigrations(join(__dirname, '../../prisma/postgresql/migrations'));
    await runSql(db.url, ...migrations.map(({ sql }) => setSchemaSql + sql));
  }
});

test("with a proxy that selects a schema, each order is stored in its tenant's schema", async () => {
  const tenant = new AsyncLocalStorage<number>();
  const clients = ['tenant_a', 'tenant_b'].map((schema) => db.connect({ schema }));
  const prisma: any = new Proxy({}, { get: (_, key) => clients[tenant.getStore() ?? 0]![key] });
  const shop = createShop({ prisma, provider: 'postgresql' });
  await mapRange(2, (index) => tenant.run(index, () => createStockedProduct(shop, 10, { sku: 'MUG' })));

  await mapRange(6, (index) =>
    tenant.run(index % 2, () => shop.placeOrder(createOrderInput('MUG', 1 + (index % 2))).then(getValue)),
  );
  expect(await mapRange(2, (index) => getStockTotals(clients[index], 'MUG'))).toEqual([
    { orders: 3, onHand: 7, moved: 7 },
    { orders: 3, onHand: 4, moved: 4 },
  ]);
});

test('a URL whose ?schema= was not passed to the adapter is rejected before any write', async () => {
  const url = `${db.url}?schema=tenant_b`;
  await expect(
    createStockedProduct(db.shop({ prisma: db.connect({ url, schema: undefined }) }), 0),
  ).rejects.toMatchObject({
    code: 'schema_mismatch',
    message: expect.stringContaining("{ schema: 'tenant_b' }"),
  });
  expect(await runSql(db.url, 'SELECT FROM public."Product"')).toEqual([]);
  await createStockedProduct(db.shop({ prisma: db.connect({ url, schema: 'tenant_b' }) }), 0);
});
