import { runSql } from '../support/create-database';
import { provider, proxyTest, useDatabase } from '../support/database';
import {
  waitForNextMillisecond,
  createOrderInput,
  sql,
  createStockedProduct,
  mapRange,
  getValue,
  listAll,
} from './catalogue';

const db = useDatabase();
let shop;
beforeAll(() => void (shop = db.shop()));

const getIds = (items) => items.map((item) => item.id);

test('pagination of orders and movements neither skips nor repeats rows under concurrent writes', async () => {
  const sku = await createStockedProduct(shop, 1000);
  const placeOrder = async () =>
    getValue<any>(await shop.placeOrder({ ...createOrderInput(sku), customer: { id: 'pager' } }));
  // The orders of one batch share a millisecond, and the order of the batches is not deterministic.
  const orders = await mapRange(25, placeOrder);
  const writeConcurrently = async () =>
    void (await Promise.all([placeOrder(), shop.cancelOrder({ orderId: orders[3].id })]));

  expect(
    getIds(await listAll(shop.listOrders, { customerId: 'pager', limit: 4 }, writeConcurrently)),
  ).toEqual(getIds(orders).toSorted().toReversed());
  const movements = await db.prisma.stockMovement.findMany({ where: { sku }, orderBy: { id: 'desc' } });
  expect(getIds(await listAll(shop.listMovements, { sku, limit: 5 }, writeConcurrently))).toEqual(
    getIds(movements).map(Number),
  );
});

test('listProducts sorts by SKU, and returns the stock at one location', async () => {
  const skus = ['p-B', 'p-a', 'p-é'];
  for (const [index, sku] of skus.entries())
    await createStockedProduct(shop, index, { sku, active: index !== 1 });
  await shop.receiveStock({ lines: [{ sku: 'p-B', quantity: 7 }], location: 'annex' });
  const listStock = async (query) =>
    (await listAll(shop.listProducts, { skus, limit: 1, ...query })).map(
      (item) => `${item.sku} ${item.stock.onHand}`,
    );

  expect(await listStock({})).toEqual(['p-B 0', 'p-a 1', 'p-é 2']);
  expect(await listStock({ active: true, location: 'annex' })).toEqual(['p-B 7', 'p-é 0']);
  expect(await listStock({ skus: [] })).toEqual([]);
  expect(await shop.getStock('p-B')).toEqual({ onHand: 0, toShip: 0, onShelf: 0 });
});

test('each filter selects exactly the matching rows', async () => {
  const sku = await createStockedProduct(shop, 10);
  const placeOrder = async (requestId) =>
    getValue<any>(
      await shop.placeOrder({ ...createOrderInput(sku), customer: { id: 'filter' } }, { requestId }),
    );
  const first = await placeOrder('f1');
  await waitForNextMillisecond();
  const second = await placeOrder('f2');
  await shop.cancelOrder({ orderId: first.id });
  await shop.receiveStock({ lines: [{ sku, quantity: 1 }], location: 'annex' });
  const listOrderIds = async (query) =>
    getIds((await shop.listOrders({ customerId: 'filter', ...query })).items);
  const listMovementKinds = async (query) => (await shop.listMovements(query)).items.map((item) => item.kind);

  expect(await listOrderIds({ status: 'cancelled' })).toEqual([first.id]);
  expect(await listOrderIds({ requestId: 'f2' })).toEqual([second.id]);
  expect(await listOrderIds({ placedFrom: second.placedAt })).toEqual([second.id]);
  expect(await listOrderIds({ placedBefore: new Date(second.placedAt) })).toEqual([first.id]);
  expect(await listMovementKinds({ orderId: first.id })).toEqual(['cancellation', 'order']);
  expect(await listMovementKinds({ orderId: 'not an id' })).toEqual([]);
  expect(await listMovementKinds({ requestId: 'f2' })).toEqual(['order']);
  expect(await listMovementKinds({ sku, location: 'annex' })).toEqual(['receipt']);
});

test("a client's global omit does not affect the shop's results", async () => {
  const omittingShop = db.shop({
    prisma: db.connect({ omit: { order: { customerEmail: true }, stockLevel: { toShip: true } } }),
  });
  const sku = await createStockedProduct(omittingShop, 2);
  const order = getValue(await omittingShop.placeOrder(createOrderInput(sku)));
  expect(await omittingShop.getOrder(order.id)).toEqual(order);
  expect(await omittingShop.getStock(sku)).toEqual({ onHand: 1, toShip: 1, onShelf: 2 });
});

proxyTest(
  'a page takes a constant number of statements, and is retried after a connection reset',
  async () => {
    const proxy = await db.proxy();
    const proxiedShop = db.shop({ prisma: db.connect({ url: proxy.url, size: 1 }) });
    const sku = await createStockedProduct(proxiedShop, 40);
    await mapRange(40, () => shop.placeOrder(createOrderInput(sku)));
    await mapRange(3, () => createStockedProduct(shop, 1));
    async function countStatements(list, limit) {
      const startIndex = proxy.statements.length;
      await list({ limit });
      return proxy.statements.length - startIndex;
    }
    for (const list of [proxiedShop.listOrders, proxiedShop.listProducts, proxiedShop.listMovements])
      expect(await countStatements(list, 40)).toBe(await countStatements(list, 1));

    proxy.inject({ match: /OrderLine/, when: 'after', how: 'reset' });
    expect((await proxiedShop.listOrders({ limit: 40 })).items).toHaveLength(40);
    expect(proxy.fired).toBe(true);
  },
);

if (provider === 'postgresql') {
  test.each([
    ['Order', `"customerId" = 'x' ORDER BY id DESC`, 'Order_customerId_id_idx'],
    ['Order', `status = 'pending' ORDER BY id DESC`, 'Order_status_id_idx'],
    ['Order', `"requestId" = 'x'`, 'Order_requestId_idx'],
    ['StockMovement', `sku = 'x' ORDER BY id DESC`, 'StockMovement_sku_id_idx'],
    ['StockMovement', `"requestId" = 'x'`, 'StockMovement_requestId_idx'],
    ['StockMovement', `"orderId" = '01890000-0000-7000-8000-000000000000'`, 'StockMovement_orderId_idx'],
  ])('%s by %s has an index', async (table, filter, index) => {
    const plan = sql(`EXPLAIN SELECT * FROM "${table}" WHERE ${filter} LIMIT 50`);
    const rows = await runSql(
      db.url,
      'BEGIN; SET LOCAL enable_seqscan = off; SET LOCAL enable_sort = off',
      plan,
    );
    expect(JSON.stringify(rows)).toContain(index);
  });
}

if (provider === 'mysql') {
  test("the application's own columns do not conflict with the aliases in a statement", async () => {
    await runSql(db.url, 'ALTER TABLE StockLevel ADD COLUMN skuKey INT, ADD COLUMN parentKey INT');
    const sku = await createStockedProduct(shop, 2);
    getValue(await shop.placeOrder(createOrderInput(sku)));
    expect(await shop.getStock(sku)).toMatchObject({ onHand: 1 });
  });
}
