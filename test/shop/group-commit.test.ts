import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { openSession, runSql } from '../support/create-database';
import { provider, proxyTest, serverTest, useDatabase } from '../support/database';
import {
  getOutcomeCode,
  customer,
  createEventRecorder,
  createOrderInput,
  sql,
  createStockedProduct,
  getStockTotals,
  mapRange,
  getValue,
} from './catalogue';

const db = useDatabase();
let shop;
beforeAll(() => void (shop = db.shop()));

async function createProxiedShop(settings = {}) {
  const proxy = await db.proxy();
  const testShop = db.shop({ prisma: db.connect({ url: proxy.url }), ...settings });
  await createStockedProduct(testShop, 1);
  const recordStatements =
    (startIndex = proxy.statements.length) =>
    () =>
      proxy.statements.slice(startIndex).map((statement) => statement.sql);
  return { proxy, testShop, recordStatements };
}

proxyTest('concurrent calls share one transaction, each with its own outcome', async () => {
  const { testShop, recordStatements } = await createProxiedShop();
  const [sku, getStatements] = [await createStockedProduct(shop, 3), recordStatements()];
  const outcomes = await Promise.all([
    testShop.placeOrder(createOrderInput(sku, 2), { requestId: 'g1' }),
    testShop.placeOrder(createOrderInput(sku, 2)),
    testShop.placeOrder(createOrderInput('nothing')),
    testShop.placeOrder(createOrderInput(sku, 2), { requestId: 'g1' }),
    testShop.placeOrder(createOrderInput(sku, 1), { requestId: 'g1' }),
    testShop.receiveStock({ lines: [{ sku, quantity: 1 }] }),
    testShop.placeOrder(createOrderInput(sku, 2)),
  ]);

  expect(outcomes.map(getOutcomeCode)).toEqual([
    'ok',
    'insufficient_stock',
    'unknown_product',
    'ok',
    'request_mismatch',
    'ok',
    'ok',
  ]);
  expect(outcomes[3]).toEqual({ ...outcomes[0], replayed: true });
  expect(getStatements().filter((text) => text === 'COMMIT')).toHaveLength(1);
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 2, onHand: 0, moved: 0 });
});

proxyTest(
  'no call in a batch resolves before COMMIT, and aborting one does not affect the others',
  async () => {
    const { proxy, testShop } = await createProxiedShop();
    const [sku, controller, onSettled] = [
      await createStockedProduct(shop, 10),
      new AbortController(),
      jest.fn(),
    ];
    const commitBarrier = proxy.pause({ match: 'COMMIT' });
    const aborted = testShop.placeOrder(createOrderInput(sku), {
      requestId: 'aborted',
      signal: controller.signal,
    });
    const otherCalls = mapRange(3, () => testShop.placeOrder(createOrderInput(sku)).finally(onSettled));
    await commitBarrier.reached;

    controller.abort();
    await expect(aborted).rejects.toMatchObject({ code: 'outcome_unknown', requestId: 'aborted' });
    expect(onSettled).not.toHaveBeenCalled();
    commitBarrier.release();

    expect((await otherCalls).map(getOutcomeCode)).toEqual(['ok', 'ok', 'ok']);
    expect(await shop.placeOrder(createOrderInput(sku), { requestId: 'aborted' })).toMatchObject({
      ok: true,
      replayed: true,
    });
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 4, onHand: 6, moved: 6 });
  },
);

test('a call that is aborted while it is queued never runs', async () => {
  const [sku, controller] = [await createStockedProduct(shop, 10), new AbortController()];
  const calls = Promise.allSettled([
    shop.placeOrder(createOrderInput(sku, 5), { signal: controller.signal }),
    shop.placeOrder(createOrderInput(sku)),
  ]);
  controller.abort();

  expect(await calls).toMatchObject([{ reason: { code: 'outcome_unknown' } }, { value: { ok: true } }]);
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 9, moved: 9 });
});

test("a request that violates a constraint is the only one to fail, with the database's error and no retry", async () => {
  await runSql(
    db.url,
    sql(`ALTER TABLE "Order" ADD CONSTRAINT no_mallory CHECK ("customerId" <> 'mallory')`),
  );
  const { events, onEvent } = createEventRecorder();
  const [sku, testShop] = [await createStockedProduct(shop, 20), db.shop({ onEvent })];
  const results = await Promise.allSettled(
    Array.from({ length: 20 }, (_, index) =>
      testShop.placeOrder({ ...createOrderInput(sku), customer: { id: index === 7 ? 'mallory' : 'ana' } }),
    ),
  );

  expect(results.splice(7, 1)).toMatchObject([
    { reason: { name: 'PrismaClientKnownRequestError', message: expect.stringContaining('no_mallory') } },
  ]);
  expect(results.map((result: any) => result.value.ok)).toEqual(Array(19).fill(true));
  // They form two batches, and one may wait for the other's lock on the product.
  expect(events.filter((event) => event.type === 'retry' && event.reason !== 'lock_timeout')).toEqual([]);
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 19, onHand: 1, moved: 1 });
});

proxyTest('a slow batch does not block the queue', async () => {
  const { proxy, testShop } = await createProxiedShop();
  const skus = await mapRange(3, () => createStockedProduct(shop, 1));
  const slowCalls: Promise<unknown>[] = [];
  const barriers: any[] = [];
  for (const sku of skus.slice(1)) {
    barriers.push(proxy.pause({ match: 'COMMIT', when: 'after' }));
    slowCalls.push(testShop.placeOrder(createOrderInput(sku)));
    await barriers.at(-1).reached;
  }

  expect(await Promise.race([testShop.placeOrder(createOrderInput(skus[0])), ...slowCalls])).toMatchObject({
    value: { lines: [{ sku: skus[0] }] },
  });
  for (const barrier of barriers) barrier.release();
  expect((await Promise.all(slowCalls)).map(getOutcomeCode)).toEqual(['ok', 'ok']);
});

if (provider !== 'sqlserver') {
  serverTest.each(['StockLevel', 'Product'])(
    "while a %s row is locked for six seconds, its orders wait and other products' orders proceed",
    async (table) => {
      const [unlockedSku, lockedSku] = (
        await mapRange(2, () => createStockedProduct(shop, 100_000))
      ).toSorted();
      const lockSession = await openSession(db.url);
      await lockSession.query('BEGIN');
      await lockSession.query(sql(`SELECT * FROM "${table}" WHERE sku = '${lockedSku}' FOR UPDATE`));

      const onSettled = jest.fn();
      const twoProductInput = {
        customer,
        lines: [unlockedSku, lockedSku].map((sku) => ({ sku, quantity: 1 })),
      };
      const blockedCalls: Promise<unknown>[] = [];
      let freeOrderCount = 0;
      // The lock's duration is what is tested: it exceeds the lock timeout of one attempt.
      const lock = { held: true };
      void delay(6000).then(() => (lock.held = false));
      try {
        // Orders for both products keep arriving, and each locks the unlocked product first.
        for (; freeOrderCount < 20 || lock.held; freeOrderCount++) {
          if (blockedCalls.length < 40)
            blockedCalls.push(
              shop
                .placeOrder(blockedCalls.length % 2 ? twoProductInput : createOrderInput(lockedSku))
                .finally(onSettled),
            );
          getValue(await shop.placeOrder(createOrderInput(unlockedSku)));
        }
        expect(onSettled).not.toHaveBeenCalled();
      } finally {
        await lockSession.close();
      }

      expect(new Set((await Promise.all(blockedCalls)).map(getOutcomeCode))).toEqual(new Set(['ok']));
      expect(await getStockTotals(db.prisma, lockedSku)).toMatchObject({ orders: blockedCalls.length });
      expect(await getStockTotals(db.prisma, unlockedSku)).toMatchObject({
        orders: freeOrderCount + (blockedCalls.length >> 1),
      });
    },
  );
}

if (provider !== 'sqlserver') {
  serverTest('a command waits for a locked order, and never reports it as not found', async () => {
    const { onEvent, waitForEvent } = createEventRecorder();
    const testShop = db.shop({ onEvent });
    const sku = await createStockedProduct(testShop, 2);
    const [lockedId, unlockedId] = (await mapRange(2, () => testShop.placeOrder(createOrderInput(sku)))).map(
      (outcome) => getValue(outcome).id,
    );
    const lockSession = await openSession(db.url);
    await lockSession.query('BEGIN');
    await lockSession.query(sql(`SELECT * FROM "Order" WHERE id = '${lockedId}' FOR UPDATE`));

    const [blockedCall, ...otherCalls] = [lockedId, unlockedId, randomUUID()].map((orderId) =>
      testShop.cancelOrder({ orderId }),
    );
    const codes = (await Promise.all(otherCalls)).map(getOutcomeCode);
    await waitForEvent((event) => event.reason === 'lock_timeout' && event.attempt === 3);
    await lockSession.close();

    expect([...codes, getOutcomeCode(await blockedCall)]).toEqual(['ok', 'order_not_found', 'ok']);
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 2, onHand: 2, moved: 2 });
  });
}
