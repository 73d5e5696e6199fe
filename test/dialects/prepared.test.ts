import { setTimeout as delay } from 'node:timers/promises';
import {
  createEventRecorder,
  createOrderInput,
  sql,
  createStockedProduct,
  getStockTotals,
  getValue,
} from '../shop/catalogue';
import { runSql } from '../support/create-database';
import { serverTest, useDatabase } from '../support/database';

const db = useDatabase();

async function setUpShop() {
  const prisma = db.connect({ size: 1 });
  const { events, onEvent } = createEventRecorder();
  const shop = db.shop({ prisma, onEvent, store: 'tuned' });
  const sku = await createStockedProduct(shop, 1000);
  const placeOrders = async (count) => {
    for (let index = 0; index < count; index++) getValue(await shop.placeOrder(createOrderInput(sku)));
  };
  const listPrepared = () =>
    prisma.$queryRawUnsafe<any[]>(
      'SELECT name, statement, generic_plans::int AS "genericPlanCount", prepare_time AS "preparedAt" FROM pg_prepared_statements',
    );
  return { prisma, shop, sku, events, placeOrders, listPrepared };
}

serverTest("the server caches an order's plans, and none of the application's", async () => {
  const { prisma, placeOrders, listPrepared } = await setUpShop();
  let reused: unknown[] = [];
  // The statements are deallocated every few seconds, possibly during this round.
  for (let round = 0; round < 5 && reused.length < 2; round++) {
    await placeOrders(10);
    await prisma.account.count();
    reused = (await listPrepared()).filter(({ genericPlanCount }) => genericPlanCount > 0);
  }
  expect(reused).toHaveLength(2);
  expect((await listPrepared()).filter(({ statement }) => statement.includes('Account'))).toEqual([]);
});

serverTest('no plan is used for more than five seconds', async () => {
  const { placeOrders, listPrepared } = await setUpShop();
  await placeOrders(2);
  const newest = Math.max(...(await listPrepared()).map(({ preparedAt }) => +preparedAt));
  // The expiry is under test, so this needs a real delay.
  await delay(5100);
  await placeOrders(1);
  expect((await listPrepared()).map(({ preparedAt }) => +preparedAt > newest)).toEqual([true, true]);
});

serverTest('orders and queries succeed when the server has lost their statements', async () => {
  for (const first of ['order', 'query']) {
    const { prisma, shop, sku, events, placeOrders } = await setUpShop();
    await placeOrders(1);
    await shop.getStock(sku);
    await prisma.$executeRawUnsafe('DISCARD ALL');
    if (first === 'query') expect(await shop.getStock(sku)).toMatchObject({ onHand: 999 });
    await placeOrders(2);
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 3, onHand: 997, moved: 997 });
    expect(events.filter(({ type }) => type === 'retry')).toMatchObject([{ reason: 'connection' }]);
  }
});

serverTest("the plan for a common product's movements reads few rows for a rare one", async () => {
  const { prisma, shop, sku, listPrepared } = await setUpShop();
  const common = await createStockedProduct(shop, 1);
  await runSql(
    db.url,
    sql(`INSERT INTO "StockMovement" ("requestId", kind, sku, location, delta, "onHandAfter", "createdAt", scope)
      SELECT 'bulk', 'receipt', '${common}', 'main', 1, 1, now(), '' FROM generate_series(1, 20000)`),
    sql('ANALYZE "StockMovement"'),
  );
  for (let index = 0; index < 10; index++) await shop.listMovements({ sku: common });
  const { name } = (await listPrepared()).find(({ statement }) => statement.includes('BETWEEN'));
  const plan = JSON.stringify(await prisma.$queryRawUnsafe(`EXPLAIN ANALYZE EXECUTE ${name}('${sku}')`));
  expect(plan).toContain('StockMovement_sku_id_idx');
  expect(plan).not.toContain('Rows Removed');
});
