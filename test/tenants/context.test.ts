import { AsyncLocalStorage } from 'node:async_hooks';
import { createShop } from '../../src';
import { GLOBAL_SCOPE } from '../../src';
import {
  getOutcomeCode,
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  getValue,
} from '../shop/catalogue';
import { provider, proxyTest, useDatabase } from '../support/database';

const db = useDatabase();
const otherDb = useDatabase();
const tenant = new AsyncLocalStorage<string>();

/** Places one order for each tenant concurrently, with the tenant's name as the customer id. */
const placeOrdersAs = (names, shop, sku) =>
  Promise.all(
    names.map((name) =>
      tenant.run(name, () => shop.placeOrder({ ...createOrderInput(sku), customer: { id: name } })),
    ),
  );
const placeOrdersAsTwoTenants = (shop, sku) => placeOrdersAs([...'ABABABAB'], shop, sku);

/** A lock timeout restarts an order's transaction, so tests assert which tenants began one, not how many times. */
const TENANT_NAMES = [...'ABCDEFGH'];

test("each order runs in its own caller's context, even if orderonce was loaded in another's", async () => {
  let loadedInA;
  tenant.run('A', () => jest.isolateModules(() => void (loadedInA = require('../../src'))));
  const observations: string[] = [];
  const createMany = ({ args, query }) => {
    observations.push(...args.data.map((order) => `${order.customerId} as ${tenant.getStore()}`));
    return query(args);
  };
  const prisma = db.connect().$extends({ query: { order: { createMany } } });
  const shop = tenant.run('A', () => loadedInA.createShop({ prisma, provider }));

  (await placeOrdersAsTwoTenants(shop, await createStockedProduct(db.shop(), 8))).forEach(getValue);
  expect(observations.toSorted()).toEqual([...Array(4).fill('A as A'), ...Array(4).fill('B as B')]);
});

test('loading orderonce takes no snapshot of the async context', () => {
  const snapshot = jest.spyOn(AsyncLocalStorage, 'snapshot');
  jest.isolateModules(() => void require('../../src'));
  expect(snapshot).not.toHaveBeenCalled();
  snapshot.mockRestore();
});

test("onBegin runs first in every transaction, queries' included, in the caller's context", async () => {
  const observations: (string | undefined)[] = [];
  const onBegin = async (tx) => void (await tx.account.count(), observations.push(tenant.getStore()));
  const [shop, sku] = [db.shop({ onBegin }), await createStockedProduct(db.shop(), 8)];

  (await placeOrdersAs(TENANT_NAMES, shop, sku)).forEach(getValue);
  expect(new Set(observations.splice(0))).toEqual(new Set(TENANT_NAMES));
  await tenant.run('C', async () => {
    await shop.getStock(sku);
    await shop.listOrders();
    await shop.once.get({ operation: 'x', requestId: 'y', scope: 'C' });
    await shop.once.run({ operation: 'x', input: null }, () => observations.push('callback'));
  });
  expect(observations).toEqual(['C', 'C', 'C', 'C', 'callback']);
});

test("with onBegin a request id requires a scope, so that no tenant receives another's result", async () => {
  const [shop, plainOnce] = [db.shop({ onBegin: () => {} }), db.once()];
  const request = { operation: 'export', input: null, requestId: 'shared-id' };
  const work = jest.fn(() => 'secret');
  const refusals = [
    await shop.once.run(request, work),
    await shop.placeOrder(createOrderInput('MUG'), { requestId: 'shared-id' }),
    await shop.once.workflow('scoped', async () => work()).run(null, { requestId: 'shared-id' }),
  ];
  expect(refusals).toMatchObject(
    Array(3).fill({ error: { code: 'invalid_input', issues: [{ path: ['scope'] }] } }),
  );
  await expect(shop.once.get({ operation: 'export', requestId: 'shared-id' })).rejects.toThrow(
    'GLOBAL_SCOPE',
  );
  expect(work).not.toHaveBeenCalled();

  getValue(await plainOnce.run(request, work));
  expect(await shop.once.run({ ...request, scope: GLOBAL_SCOPE }, work)).toMatchObject({ replayed: true });
  expect(await shop.once.prune({ scope: GLOBAL_SCOPE, before: new Date(0) })).toMatchObject({ records: 0 });
});

test("a shop's onBegin also runs when its command joins the request of a once without one", async () => {
  const [prisma, onBegin] = [db.connect(), jest.fn()];
  const [shop, sku] = [db.shop({ prisma, onBegin }), await createStockedProduct(db.shop(), 1)];
  const outcome = await db
    .once({ prisma })
    .run({ operation: 'buy', input: null }, async (context) =>
      getOutcomeCode(await shop.within(context).placeOrder(createOrderInput(sku))),
    );
  expect([getValue(outcome), onBegin.mock.calls.length]).toEqual(['ok', 1]);
});

test('an error from onBegin is rethrown unchanged, and nothing commits', async () => {
  const [sku, error] = [await createStockedProduct(db.shop(), 1), new Error('No tenant')];
  await expect(
    db.shop({ onBegin: () => Promise.reject(error) }).placeOrder(createOrderInput(sku)),
  ).rejects.toBe(error);
  expect(await getStockTotals(db.prisma, sku)).toMatchObject({ orders: 0 });
});

proxyTest('groupCommit: true with the tuned store batches commands despite a query extension', async () => {
  const proxy = await db.proxy();
  const onOperation = jest.fn(({ args, query }) => query(args));
  const prisma: any = db.connect({ url: proxy.url }).$extends({ query: { $allOperations: onOperation } });
  const shop = db.shop({ prisma, groupCommit: true, store: 'tuned' });
  const sku = await createStockedProduct(shop, 8);
  const startIndex = proxy.statements.length;

  (await placeOrdersAsTwoTenants(shop, sku)).forEach(getValue);
  expect(proxy.statements.slice(startIndex).filter(({ sql }) => sql === 'COMMIT')).toHaveLength(1);
  expect(onOperation).not.toHaveBeenCalled();
});

describe("a proxy that selects the tenant's client", () => {
  const proxyFactories = {
    plain: (getClient) => new Proxy({}, { get: (_, key) => getClient()[key] }),
    'that binds methods': (getClient) =>
      new Proxy(
        {},
        {
          get: (_, key) =>
            typeof getClient()[key] === 'function' ? getClient()[key].bind(getClient()) : getClient()[key],
        },
      ),
  };

  test.each(Object.keys(proxyFactories))(
    "stores each order in its own tenant's database (%s)",
    async (kind) => {
      const clients = { A: db.connect(), B: otherDb.connect() };
      const getClient = () => clients[tenant.getStore()!] ?? expect(tenant.getStore()).toBeDefined();
      const shop = createShop({ prisma: proxyFactories[kind](getClient), provider });
      const sku = await tenant.run('A', () => createStockedProduct(shop, 10));
      await tenant.run('B', () => createStockedProduct(shop, 20, { sku }));

      (await placeOrdersAsTwoTenants(shop, sku)).forEach(getValue);
      const where = { lines: { some: { sku } } };
      const listCustomerIds = async ({ prisma }) =>
        (await prisma.order.findMany({ where })).map((order) => order.customerId).join('');
      expect([await listCustomerIds(db), await listCustomerIds(otherDb)]).toEqual(['AAAA', 'BBBB']);
      expect(await tenant.run('B', () => shop.getStock(sku))).toMatchObject({ onHand: 16 });
    },
  );

  test('is resolved synchronously at the call, so a later change of client has no effect', async () => {
    let client = db.connect();
    const shop = createShop({ prisma: proxyFactories.plain(() => client) as any, provider });
    const sku = await createStockedProduct(shop, 1);
    const pendingOrder = shop.placeOrder(createOrderInput(sku));
    client = otherDb.connect();
    getValue(await pendingOrder);
    expect(await getStockTotals(db.prisma, sku)).toMatchObject({ orders: 1 });
  });
});

test("an extension that replaces $transaction runs for each caller, in that caller's context", async () => {
  const [base, observations]: any[] = [db.connect(), []];
  const $transaction = (...args) => (observations.push(tenant.getStore()), base.$transaction(...args));
  const shop = db.shop({ prisma: base.$extends({ client: { $transaction } }) });
  (await placeOrdersAs(TENANT_NAMES, shop, await createStockedProduct(db.shop(), 8))).forEach(getValue);
  expect(new Set(observations)).toEqual(new Set(TENANT_NAMES));
});
