import { randomUUID } from 'node:crypto';
import {
  createBarrier,
  getOutcomeCode,
  createOrderInput,
  createStockedProduct,
  mapRange,
  getValue,
} from '../shop/catalogue';
import { serverTest, useDatabase } from '../support/database';

const db = useDatabase();
const createRequest = () => ({ operation: 'look', input: null, requestId: randomUUID() });

test.each([10, 1])(
  'callbacks that call the queries all succeed on a pool of %i, and so does an order',
  async (size) => {
    const shop = db.shop({ prisma: db.connect({ size }) });
    const sku = await createStockedProduct(shop, 5);
    const lookups = mapRange(10, () =>
      shop.once.run(createRequest(), async () => (await shop.getStock(sku))!.onShelf),
    );
    expect(getOutcomeCode(await shop.placeOrder(createOrderInput(sku)))).toBe('ok');
    expect((await lookups).map(getValue)).toEqual(Array(10).fill(5));
  },
);

test("a query inside a callback sees the callback's own writes, and not its unfinished record", async () => {
  const shop = db.shop({ prisma: db.connect({ size: 1 }) });
  const [sku, { operation, requestId, input }] = [await createStockedProduct(shop, 5), createRequest()];
  const outcome = await shop.once.run({ operation, requestId, input }, async (context) => {
    const { id } = getValue(await shop.within(context).placeOrder(createOrderInput(sku, 2)));
    return Promise.all([
      shop.getStock(sku).then((stock) => stock!.onHand),
      shop.getOrder(id).then((order) => order!.lines.length),
      shop.listMovements({ sku }).then(({ items }) => items.length),
      shop.once.listDeadLetters().then(({ items }) => items.length),
      shop.once.get({ operation, requestId }),
    ]);
  });
  expect(getValue(outcome)).toEqual([3, 1, 2, 0, null]);
});

serverTest('a call that never gets a connection rejects with overloaded, and never executes', async () => {
  const prisma = db.connect({ size: 1 });
  const [sku, acquired, release] = [
    await createStockedProduct(db.shop(), 20),
    createBarrier(),
    createBarrier(),
  ];
  const blockingTransaction = prisma.$transaction(() => (acquired.open(), release.opened), {
    timeout: 50_000,
    maxWait: 20_000,
  });
  await acquired.opened;

  const [shop, callback] = [db.shop({ prisma, timeoutMs: 1500 }), jest.fn()];
  const calls = [
    () => shop.placeOrder(createOrderInput(sku)),
    () => shop.once.run(createRequest(), callback),
    () => shop.getStock(sku),
  ];
  const errors = await mapRange(30, (index) => calls[index % 3]!().catch((error) => error));
  release.open();
  await blockingTransaction;

  expect(errors).toMatchObject(
    Array(30).fill({ code: 'overloaded', message: expect.stringContaining('was not done') }),
  );
  // This waits behind every call that was still queued for the one connection.
  expect([await prisma.orderLine.count({ where: { sku } }), callback.mock.calls]).toEqual([0, []]);
});

serverTest(
  'a request that is aborted while its batch waits for a connection is removed from the batch',
  async () => {
    const prisma = db.connect({ size: 1 });
    const [sku, acquired, release, controller] = [
      await createStockedProduct(db.shop(), 20),
      createBarrier(),
      createBarrier(),
      new AbortController(),
    ];
    const blockingTransaction = prisma.$transaction(() => (acquired.open(), release.opened), {
      timeout: 50_000,
      maxWait: 20_000,
    });
    await acquired.opened;

    const shop = db.shop({ prisma });
    const [abortedOrder, remainingOrder] = [
      shop.placeOrder(createOrderInput(sku, 5), { signal: controller.signal }),
      shop.placeOrder(createOrderInput(sku)),
    ];
    // The batch is formed in the next turn of the event loop.
    await new Promise((resolve) => setImmediate(resolve));
    controller.abort();
    await expect(abortedOrder).rejects.toMatchObject({ code: 'outcome_unknown' });
    release.open();
    await blockingTransaction;

    getValue(await remainingOrder);
    expect(await db.prisma.orderLine.findMany({ where: { sku } })).toMatchObject([{ quantity: 1 }]);
  },
);

serverTest('a job of several transactions rejects with outcome_unknown, never with overloaded', async () => {
  const prisma = db.connect({ size: 1 });
  const [once, acquired, release] = [db.once({ prisma, timeoutMs: 3000 }), createBarrier(), createBarrier()];
  await db.once().run(createRequest(), ({ enqueue }) => enqueue('hello', 1));
  let blockingTransaction;
  const draining = once.drainOutbox(
    () => {
      blockingTransaction = prisma.$transaction(() => (acquired.open(), release.opened), {
        timeout: 50_000,
        maxWait: 20_000,
      });
      return acquired.opened;
    },
    { topics: 'all' },
  );
  await expect(draining).rejects.toMatchObject({ code: 'outcome_unknown' });
  release.open();
  expect(await blockingTransaction.then(() => 'the handler ran')).toBe('the handler ran');
});
