import { randomUUID } from 'node:crypto';
import { provider, serverTest, useDatabase } from '../support/database';
import { prisma6 } from '../support/environment';
import {
  getOutcomeCode,
  customer,
  createEventRecorder,
  waitForNextMillisecond,
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  mapRange,
  getValue,
} from './catalogue';

const db = useDatabase();
let shop;
beforeAll(() => void (shop = db.shop()));

// Each client simulates a separate process: it has one connection, and shares no queue.
const clients: any[] = [];
const createIsolatedShop = (index, settings = {}) =>
  db.shop({ prisma: (clients[index] ??= db.connect({ size: 1 })), ...settings });
// On a busy machine, starting fifty Rust engines would exceed the calls' timeout.
beforeAll(async () => {
  if (prisma6)
    for (let index = 0; index < 50; index++) await (clients[index] = db.connect({ size: 1 })).$connect();
}, 300_000);
const countOutcomes = (outcomes, code) =>
  outcomes.filter((outcome) => getOutcomeCode(outcome) === code).length;

serverTest('fifty duplicates from separate clients create one order', async () => {
  const [sku, requestId] = [await createStockedProduct(shop, 100), randomUUID()];
  const outcomes = await mapRange(50, (index) =>
    createIsolatedShop(index).placeOrder(createOrderInput(sku), { requestId }),
  );

  expect(new Set(outcomes.map((outcome) => getValue(outcome).id)).size).toBe(1);
  expect(outcomes.filter((outcome) => !outcome.replayed)).toHaveLength(1);
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 99, moved: 99 });
});

serverTest('forty concurrent buyers of five units create five orders', async () => {
  const sku = await createStockedProduct(shop, 5);
  const outcomes = await mapRange(40, (index) => createIsolatedShop(index).placeOrder(createOrderInput(sku)));

  expect([countOutcomes(outcomes, 'ok'), countOutcomes(outcomes, 'insufficient_stock')]).toEqual([5, 35]);
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 5, onHand: 0, moved: 0 });
});

serverTest('concurrent orders for [A, B] and [B, A] all succeed, with no deadlock', async () => {
  const lines = [await createStockedProduct(shop, 100), await createStockedProduct(shop, 100)].map((sku) => ({
    sku,
    quantity: 1,
  }));
  const { events, onEvent } = createEventRecorder();
  const outcomes = await mapRange(20, (index) =>
    createIsolatedShop(index, { onEvent }).placeOrder({
      customer,
      lines: index % 2 ? lines : lines.toReversed(),
    }),
  );

  expect(countOutcomes(outcomes, 'ok')).toBe(20);
  expect(events.filter((event: any) => event.reason === 'conflict')).toEqual([]);
  expect(await getStockTotals(db.prisma, lines[0].sku)).toEqual({ orders: 20, onHand: 80, moved: 80 });
});

serverTest('ten concurrent first receipts for a product are all applied', async () => {
  const sku = await createStockedProduct(shop, 0);
  const outcomes = await mapRange(10, (index) =>
    createIsolatedShop(index).receiveStock({ lines: [{ sku, quantity: 3 }] }),
  );

  expect(outcomes.map((outcome) => getValue(outcome).lines[0].onHand).toSorted((a, b) => a - b)).toEqual([
    3, 6, 9, 12, 15, 18, 21, 24, 27, 30,
  ]);
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 0, onHand: 30, moved: 30 });
});

serverTest('ten concurrent first saves of a product all succeed', async () => {
  const sku = randomUUID();
  const outcomes = await mapRange(10, (index) =>
    createIsolatedShop(index).saveProduct({ sku, name: 'Mug', priceMinor: index, currency: 'USD' }),
  );
  expect(countOutcomes(outcomes, 'ok')).toBe(10);
  expect(await db.prisma.product.count({ where: { sku } })).toBe(1);
});

serverTest('ten cancellations and fulfilments of one order move its stock once', async () => {
  const sku = await createStockedProduct(shop, 10);
  const orderId = getValue<any>(await shop.placeOrder(createOrderInput(sku, 3))).id;
  const outcomes = await mapRange(10, (index) =>
    createIsolatedShop(index)[index % 2 ? 'cancelOrder' : 'fulfilOrder']({ orderId }),
  );

  expect([countOutcomes(outcomes, 'ok'), countOutcomes(outcomes, 'nothing_open')]).toEqual([1, 9]);
  const onHand = (await shop.getOrder(orderId)).status === 'cancelled' ? 10 : 7;
  expect(await shop.getStock(sku)).toEqual({ onHand, toShip: 0, onShelf: onHand });
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand, moved: onHand });
});

serverTest('of ten concurrent returns of one unit, only the three that were shipped succeed', async () => {
  const sku = await createStockedProduct(shop, 3);
  const orderId = getValue<any>(await shop.placeOrder(createOrderInput(sku, 3))).id;
  await shop.fulfilOrder({ orderId });
  const outcomes = await mapRange(10, (index) =>
    createIsolatedShop(index).returnOrder({ orderId, lines: [{ sku, quantity: 1 }], restock: true }),
  );

  expect([countOutcomes(outcomes, 'ok'), countOutcomes(outcomes, 'exceeds_returnable')]).toEqual([3, 7]);
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 3, moved: 3 });
});

if (provider !== 'sqlserver') {
  /** Runs `second` while `first` has made its writes, holds its locks, and has not yet committed. */
  async function runOverlapping(first, second, commitNumber = 1) {
    const proxy = await db.proxy();
    const commitBarrier = proxy.pause({ match: 'COMMIT', nth: commitNumber });
    const firstCall = first(db.shop({ prisma: db.connect({ url: proxy.url, size: 1 }) }));
    await commitBarrier.reached;
    const { onEvent, waitForEvent } = createEventRecorder();
    const secondCall = second(createIsolatedShop(0, { onEvent }));
    await waitForEvent((event) => event.reason === 'lock_timeout');
    commitBarrier.release();
    return Promise.all([firstCall, secondCall]);
  }

  serverTest.each([true, false])(
    'two duplicates for the last unit both return the order (storeRefusal: %p)',
    async (storeRefusal) => {
      const [sku, requestId] = [await createStockedProduct(shop, 1), randomUUID()];
      const placeOrder = (targetShop) =>
        targetShop.placeOrder(createOrderInput(sku), { requestId, storeRefusal });

      // The second has found no record, and reads the stock only after the first has taken it.
      const proxy = await db.proxy();
      const lockBarrier = proxy.pause({ match: /FOR (NO KEY )?UPDATE|^UPDATE/ });
      const second = placeOrder(db.shop({ prisma: db.connect({ url: proxy.url, size: 1 }) }));
      await lockBarrier.reached;
      const first = await placeOrder(shop);
      lockBarrier.release();

      expect(await second).toEqual({ ...first, ok: true, replayed: true });
      expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 0, moved: 0 });
    },
  );

  serverTest('a duplicate waits for a request that is still running, and then replays it', async () => {
    const [sku, requestId] = [await createStockedProduct(shop, 1), randomUUID()];
    const placeOrder = (targetShop) => targetShop.placeOrder(createOrderInput(sku), { requestId });
    const [first, second] = await runOverlapping(placeOrder, placeOrder);
    expect(second).toEqual({ ...first, ok: true, replayed: true });
  });

  serverTest('a confirmation that commits first prevents the release of its hold', async () => {
    const sku = await createStockedProduct(shop, 1);
    const orderId = getValue<any>(await shop.placeOrder({ ...createOrderInput(sku), holdMs: 1 })).id;
    await waitForNextMillisecond();
    const [paid, release] = await runOverlapping(
      (targetShop) => targetShop.confirmOrder({ orderId }),
      (targetShop) => targetShop.releaseExpired(),
    );

    expect([getOutcomeCode(paid), release.released]).toEqual(['ok', []]);
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 0, moved: 0 });
  });

  serverTest('a release that commits first makes the confirmation fail with hold_expired', async () => {
    const sku = await createStockedProduct(shop, 1);
    const orderId = getValue<any>(await shop.placeOrder({ ...createOrderInput(sku), holdMs: 1 })).id;
    await waitForNextMillisecond();
    const [release, paid] = await runOverlapping(
      (targetShop) => targetShop.releaseExpired(),
      (targetShop) => targetShop.confirmOrder({ orderId }),
      2,
    );

    expect([release.released.map((order) => order.id), getOutcomeCode(paid)]).toEqual([
      [orderId],
      'hold_expired',
    ]);
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 1, moved: 1 });
  });
}
