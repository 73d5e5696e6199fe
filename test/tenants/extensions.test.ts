import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import {
  getOutcomeCode,
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  mapRange,
  getValue,
} from '../shop/catalogue';
import { serverTest, useDatabase } from '../support/database';

const db = useDatabase();
const tenant = new AsyncLocalStorage<string>();
const createExtendedClient = (query): any => db.connect().$extends({ query });

const createRequest = () => ({ operation: 'signUp', input: null, requestId: randomUUID() });
const signUp = ({ tx, requestId }) => tx.account.create({ data: { name: requestId } }).then(({ id }) => id);
const countSavedRows = async ({ requestId }) => ({
  accounts: await db.prisma.account.count({ where: { name: requestId } }),
  records: await db.prisma.idempotencyRecord.count({ where: { requestId } }),
});

test.each([undefined, false])(
  'an order that an extension hides cannot be changed (groupCommit: %p)',
  async (groupCommit) => {
    const $allOperations = ({ args, query }) =>
      query(
        'where' in args ? { ...args, where: { AND: [args.where, { customerId: tenant.getStore() }] } } : args,
      );
    const shop = db.shop({ prisma: createExtendedClient({ order: { $allOperations } }), groupCommit });
    const sku = await createStockedProduct(shop, 1);
    const customer = { id: 'A', email: 'a@example.com' };
    const { id: orderId } = getValue(
      await tenant.run('A', () => shop.placeOrder({ ...createOrderInput(sku), customer })),
    );

    const resultsAsB = await tenant.run('B', async () => [
      await shop.getOrder(orderId),
      getOutcomeCode(await shop.cancelOrder({ orderId })),
      getValue(
        await shop.once.run(createRequest(), async (context) =>
          getOutcomeCode(await shop.within(context).fulfilOrder({ orderId })),
        ),
      ),
    ]);
    expect(resultsAsB).toEqual([null, 'order_not_found', 'order_not_found']);
    expect(await db.prisma.order.findUnique({ where: { id: orderId } })).toMatchObject({ status: 'placed' });
    expect(getOutcomeCode(await tenant.run('A', () => shop.cancelOrder({ orderId })))).toBe('ok');
  },
);

test('inserting the key of a row that an extension hides throws P2002', async () => {
  const sku = await createStockedProduct(db.shop(), 0);
  const $allOperations = ({ args, query }) => query('where' in args ? { ...args, where: { sku: '' } } : args);
  const shop = db.shop({ prisma: createExtendedClient({ product: { $allOperations } }) });
  await expect(createStockedProduct(shop, 0, { sku, name: 'Taken over' })).rejects.toMatchObject({
    code: 'P2002',
  });
  expect(await db.prisma.product.findUnique({ where: { sku } })).toMatchObject({ name: 'Mug' });
});

serverTest(
  'multi-line orders under an extension never oversell, and the extension sees every stock update',
  async () => {
    let changedRowCount = 0;
    const updateMany = async ({ args, query }) => {
      const result = await query(args);
      if ('onHand' in args.data) changedRowCount += result.count;
      return result;
    };
    const skus = await mapRange(6, () => createStockedProduct(db.shop(), 10));
    const shop = db.shop({ prisma: createExtendedClient({ stockLevel: { updateMany } }) });
    const lines = skus.map((sku, index) => ({ sku, quantity: index < 4 ? 2 : 1 }));
    const outcomes = await mapRange(12, () => shop.placeOrder({ customer: { id: 'many' }, lines }));
    const placed = outcomes.filter(({ ok }) => ok);
    expect(placed).toHaveLength(5);
    expect(changedRowCount).toBeGreaterThanOrEqual(5 * 6);

    getValue(await shop.cancelOrder({ orderId: getValue(placed[0]).id }));
    for (const { sku, quantity } of lines) {
      const remaining = 10 - 4 * quantity;
      expect(await getStockTotals(db.prisma, sku)).toEqual({
        orders: 5,
        onHand: remaining,
        moved: remaining,
      });
    }
    expect((await db.shop().audit()).problems).toEqual([]);
  },
);

describe("an extension whose filter overwrites part of orderonce's", () => {
  const createFilteringShop = (model, mapWhere) => {
    const filter = ({ args, query }) => query({ ...args, where: mapWhere(args.where) });
    return db.shop({ prisma: createExtendedClient({ [model]: { findMany: filter, updateMany: filter } }) });
  };
  const readOnHand = (skus) =>
    Promise.all(skus.map(async (sku) => (await getStockTotals(db.prisma, sku)).onHand));
  const createBasket = (skus) => ({
    customer: { id: 'A' },
    lines: skus.map((sku) => ({ sku, quantity: 1 })),
  });

  test.each([
    ['OR', { OR: [{ location: 'main' }, { location: 'shared' }] }],
    ['AND', { AND: [{ location: 'main' }] }],
    ['a column of the key', { sku: { not: '' } }],
  ])('changes no other stock: %s', async (_, extensionFilter) => {
    const shop = createFilteringShop('stockLevel', (where) => ({ ...where, ...extensionFilter }));
    for (const lineCount of [1, 3]) {
      const skus = await mapRange(lineCount + 1, () =>
        createStockedProduct(db.shop({ prisma: db.prisma }), 10),
      );
      getValue(await shop.placeOrder(createBasket(skus.slice(1))));
      expect(await readOnHand(skus)).toEqual([10, ...Array(lineCount).fill(9)]);
    }
  });

  test('returns and erases no order outside the requested filter', async () => {
    const shop = createFilteringShop('order', (where) => ({ ...where, customerId: 'mine' }));
    const customer = { id: 'mine', name: 'Ana' };
    const order = getValue(
      await shop.placeOrder({ ...createOrderInput(await createStockedProduct(shop, 1)), customer }),
    );
    expect((await shop.listOrders({ customerId: 'other' })).items).toEqual([]);
    expect(await shop.eraseCustomer({ customerId: 'other' })).toEqual({ orders: 0 });
    expect(await shop.getOrder(order.id)).toEqual(order);
  });

  test('makes eraseCustomer throw and erase nothing if it replaces the whole filter', async () => {
    const customer = { id: randomUUID(), name: 'Ana' };
    const shop = createFilteringShop('order', () => ({ customerId: customer.id }));
    const order = getValue(
      await shop.placeOrder({ ...createOrderInput(await createStockedProduct(shop, 1)), customer }),
    );
    await expect(shop.eraseCustomer({ customerId: 'other' })).rejects.toMatchObject({
      code: 'invalid_input',
    });
    expect(await shop.getOrder(order.id)).toEqual(order);
  });

  test('makes placeOrder throw and change nothing if it replaces the whole filter', async () => {
    const skus = await mapRange(2, () => createStockedProduct(db.shop({ prisma: db.prisma }), 10));
    const shop = createFilteringShop('stockLevel', () => ({ sku: { in: skus } }));
    await expect(shop.placeOrder(createBasket(skus.slice(1)))).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining('2 rows of StockLevel'),
    });
    expect(await readOnHand(skus)).toEqual([10, 10]);
  });
});

describe('an extension that adds a tenant filter to every model', () => {
  // Of the test's models only Account has a tenant field, which here is `name`.
  const models: string[] = [];
  const createFilteredClient = (): any =>
    createExtendedClient({
      $allModels: {
        $allOperations({ model, args, query }) {
          models.push(model);
          const filter = model === 'Account' ? { name: { not: '' } } : { tenantId: 'A' };
          return query(
            'data' in args && !('where' in args) ? args : { ...args, where: { ...args.where, ...filter } },
          );
        },
      },
    });

  test.each([undefined, 'portable'] as const)(
    'is never called for the idempotency record or the outbox (store: %p)',
    async (store) => {
      const [once, sentRequest] = [db.once({ prisma: createFilteredClient(), store }), createRequest()];
      const first = await once.run(
        sentRequest,
        (context) => (context.enqueue('welcome', 1), signUp(context)),
      );
      expect(await once.run(sentRequest, signUp)).toEqual({ ...first, ok: true, replayed: true });
      expect(await once.drainOutbox(() => {}, { topics: 'all' })).toMatchObject({ delivered: 1 });
      expect(await once.get({ operation: 'signUp', requestId: sentRequest.requestId })).toMatchObject({
        ok: true,
      });
      await once.prune({ before: new Date(0) });
      expect([new Set(models), await countSavedRows(sentRequest)]).toEqual([
        new Set(['Account']),
        { accounts: 1, records: 1 },
      ]);
    },
  );

  test("causes an error that names its field if the shop's models lack that field", async () => {
    const sku = await createStockedProduct(db.shop(), 1);
    const shop = db.shop({ prisma: createFilteredClient(), store: undefined });
    for (const call of [() => shop.placeOrder(createOrderInput(sku)), () => shop.getStock(sku)]) {
      await expect(call()).rejects.toMatchObject({
        code: 'invalid_input',
        message: expect.stringMatching(/query extensions.*tenantId/),
      });
    }
  });
});

describe('an extension that runs each operation in its own transaction', () => {
  const wrapInBatch =
    (base) =>
    async ({ args, query }) =>
      (await base.$transaction([base.$queryRaw`SELECT 1`, query(args)]))[1];
  const wrapInInteractiveTransaction =
    (base) =>
    ({ model, operation, args }) =>
      base.$transaction((tx) => tx[model][operation](args));
  const passThroughExtension = { query: { $allOperations: async ({ args, query }) => await query(args) } };
  const CLIENTS = {
    'a batch': (base) => base.$extends({ query: { $allModels: { $allOperations: wrapInBatch(base) } } }),
    'a batch, before another extension': (base) => CLIENTS['a batch'](base).$extends(passThroughExtension),
    'a batch, for creates only': (base) =>
      base.$extends({ query: { $allModels: { create: wrapInBatch(base), createMany: wrapInBatch(base) } } }),
    'an interactive transaction': (base) =>
      base.$extends({ query: { $allModels: { $allOperations: wrapInInteractiveTransaction(base) } } }),
  };

  test.each(Object.keys(CLIENTS))('commits and rolls back with the request: %s', async (kind) => {
    const [sku, refusedRequest, committedRequest] = [
      await createStockedProduct(db.shop(), 1),
      createRequest(),
      createRequest(),
    ];
    const shop = db.shop({ prisma: CLIENTS[kind](db.connect()) });
    const codes = (await mapRange(4, () => shop.placeOrder(createOrderInput(sku)))).map(getOutcomeCode);
    expect(codes.toSorted()).toEqual([...Array(3).fill('insufficient_stock'), 'ok']);
    await shop.once.run(
      refusedRequest,
      async (context) => (await signUp(context), context.refuse({ code: 'no', message: '' })),
    );
    getValue(
      await shop.once.run(committedRequest, ({ requestId }) => signUp({ tx: shop.once.prisma, requestId })),
    );
    expect([
      await getStockTotals(db.prisma, sku),
      await countSavedRows(refusedRequest),
      await countSavedRows(committedRequest),
    ]).toEqual([
      { orders: 1, onHand: 0, moved: 0 },
      { accounts: 0, records: 1 },
      { accounts: 1, records: 1 },
    ]);
  });
});

test('an extension may serve reads from a cache', async () => {
  const cache = new Map();
  const findMany = async ({ args, query }) => {
    const key = JSON.stringify(args);
    return cache.get(key) ?? cache.set(key, await query(args)).get(key);
  };
  for (let round = 0; round < 2; round++) {
    const once = db.once({ prisma: createExtendedClient({ account: { findMany } }) });
    expect(
      getValue(await once.run(createRequest(), ({ tx }) => tx.account.findMany({ where: { id: 0 } }))),
    ).toEqual([]);
  }
});

test("a model extension's write on its $parent is rolled back with the request", async () => {
  const prisma: any = db.connect().$extends({
    query: { $allOperations: ({ args, query }) => query(args) },
    model: {
      account: {
        open(this: any, name) {
          return this.$parent.account.create({ data: { name } });
        },
      },
    },
  });
  const [once, refusedRequest, committedRequest] = [db.once({ prisma }), createRequest(), createRequest()];
  await once.run(
    refusedRequest,
    async ({ tx, requestId, refuse }: any) => (
      await tx.account.open(requestId),
      refuse({ code: 'no', message: '' })
    ),
  );
  getValue(await once.run(committedRequest, ({ tx, requestId }: any) => tx.account.open(requestId)));
  expect([
    (await countSavedRows(refusedRequest)).accounts,
    (await countSavedRows(committedRequest)).accounts,
  ]).toEqual([0, 1]);
});

test('a computed field does not change the prices that the shop stores', async () => {
  const inDollars = { needs: { priceMinor: true }, compute: ({ priceMinor }) => Number(priceMinor) / 100 };
  const prisma = createExtendedClient({ $allOperations: ({ args, query }) => query(args) }).$extends({
    result: { product: { priceMinor: inDollars } },
  });
  const shop = db.shop({ prisma });
  expect(
    getValue(await shop.placeOrder(createOrderInput(await createStockedProduct(shop, 1)))),
  ).toMatchObject({ totalMinor: 100 });
});

serverTest('forty concurrent buyers on an extended client get exactly the five units', async () => {
  const shop = db.shop({
    prisma: createExtendedClient({ $allOperations: ({ args, query }) => query(args) }),
  });
  const sku = await createStockedProduct(shop, 5);
  const codes = (await mapRange(40, () => shop.placeOrder(createOrderInput(sku)))).map(getOutcomeCode);
  expect(codes.toSorted()).toEqual([...Array(35).fill('insufficient_stock'), ...Array(5).fill('ok')]);
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 5, onHand: 0, moved: 0 });
});
