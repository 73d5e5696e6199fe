import { randomUUID } from 'node:crypto';
import type { Shop, ShopEvents } from '../../src';
import { SHOP_TOPICS } from '../../src/shop/events';
import { useDatabase } from '../support/database';
import {
  getOutcomeCode,
  customer,
  waitForNextMillisecond,
  createOrderInput,
  createStockedProduct,
  mapRange,
  getValue,
} from './catalogue';

const db = useDatabase();
let shop: Shop<any>;
beforeAll(() => void (shop = db.shop({ events: SHOP_TOPICS })));

/** Reads the outbox messages of one request over another connection. */
async function readEvents(requestId: string): Promise<[string, any][]> {
  const rows = await db.prisma.outboxMessage.findMany({ where: { requestId }, orderBy: { topic: 'asc' } });
  return rows.map(({ topic, payload }) => [topic, JSON.parse(payload)]);
}

const readTopics = async (requestId: string) => (await readEvents(requestId)).map(([topic]) => topic);

test('each order command enqueues its topic, with ids, quantities and amounts and no personal data', async () => {
  const sku = await createStockedProduct(shop, 5);
  const lines = [{ sku, quantity: 4, metadata: { engraving: 'Ana' } }];
  const adjustments = [{ label: 'Shipping', amountMinor: 40 }];
  const order = getValue(
    await shop.placeOrder({ customer, lines, adjustments, holdMs: 60_000, metadata: { note: 'Ana' } }),
  );
  const orderId = order.id;
  const createPayload = (
    status: 'pending' | 'placed' | 'fulfilled',
    quantity: number,
  ): ShopEvents['order.placed'] => ({
    orderId,
    number: order.number,
    customerId: customer.id,
    status,
    location: 'main',
    currency: 'USD',
    totalMinor: 440,
    payableMinor: 440,
    lines: [{ sku, key: sku, quantity, unitPriceMinor: 100 }],
  });
  const createStockEvent = (delta: number, onHand: number, toShip: number) => [
    'stock.changed',
    { orderId, levels: [{ sku, location: 'main', delta, onHand, toShip, onShelf: onHand + toShip }] },
  ];
  expect(await readEvents(order.requestId)).toEqual([
    ['order.placed', createPayload('pending', 4)],
    createStockEvent(-4, 1, 4),
  ]);

  const confirmed = await shop.confirmOrder({ orderId });
  expect(await readEvents(confirmed.requestId)).toEqual([['order.confirmed', createPayload('placed', 4)]]);
  const fulfilled = await shop.fulfilOrder({ orderId, lines: [{ sku, quantity: 3 }] });
  expect(await readEvents(fulfilled.requestId)).toEqual([
    ['order.fulfilled', createPayload('placed', 3)],
    createStockEvent(0, 1, 1),
  ]);
  const cancelled = await shop.cancelOrder({ orderId });
  expect(await readEvents(cancelled.requestId)).toEqual([
    ['order.cancelled', { ...createPayload('fulfilled', 1), refundMinor: 110 }],
    createStockEvent(1, 2, 0),
  ]);
  const returned = await shop.returnOrder({ orderId, lines: [{ sku, quantity: 2 }], restock: false });
  expect(await readEvents(returned.requestId)).toEqual([
    ['order.returned', { ...createPayload('fulfilled', 2), refundMinor: 220 }],
  ]);
});

test('a stock command enqueues one stock.changed, unless it changes no level', async () => {
  const sku = await createStockedProduct(shop, 5);
  const transfer = await shop.transferStock({ lines: [{ sku, quantity: 2 }], from: 'main', to: 'paris' });
  const levels = [
    { sku, location: 'main', delta: -2, onHand: 3, toShip: 0, onShelf: 3 },
    { sku, location: 'paris', delta: 2, onHand: 2, toShip: 0, onShelf: 2 },
  ];
  expect(await readEvents(transfer.requestId)).toEqual([['stock.changed', { orderId: null, levels }]]);
  const count = await shop.countStock({ sku, counted: 3, expected: 3 });
  expect([getOutcomeCode(count), await readEvents(count.requestId)]).toEqual(['ok', []]);
});

test('group commit enqueues once for each accepted request, and never for a duplicate, a replay or a refusal', async () => {
  const sku = await createStockedProduct(shop, 5);
  const requestIds = Array.from({ length: 8 }, () => randomUUID());
  const placeAll = () =>
    mapRange(16, (index) =>
      shop.placeOrder(createOrderInput(sku), { requestId: requestIds[index % 8], scope: 'tenant' }),
    );
  await placeAll();
  const replays = (await placeAll()).slice(0, 8);
  const accepted = replays.filter(({ ok }) => ok);
  expect(accepted).toHaveLength(5);
  for (const { ok, requestId } of replays)
    expect(await readTopics(requestId)).toEqual(ok ? ['order.placed', 'stock.changed'] : []);
  const rows = await db.prisma.outboxMessage.findMany({ where: { scope: 'tenant', topic: 'stock.changed' } });
  expect(rows.map(({ payload }) => JSON.parse(payload).levels[0].onHand).sort()).toEqual([0, 1, 2, 3, 4]);
});

test('only the listed topics are enqueued, and an unknown one is rejected', async () => {
  const sku = await createStockedProduct(shop, 2);
  const listed = await db
    .shop({ events: ['order.placed', 'order.placed'] })
    .placeOrder(createOrderInput(sku));
  expect(await readTopics(listed.requestId)).toEqual(['order.placed']);
  const unlisted = getValue(await db.shop().placeOrder(createOrderInput(sku)));
  expect(await readTopics(unlisted.requestId)).toEqual([]);
  expect(() => db.shop({ events: ['order.shipped' as never] })).toThrow(/events.*order\.placed/);
});

test('the events of shop.within commit and roll back with the once.run', async () => {
  const sku = await createStockedProduct(shop, 5);
  const runCheckout = (requestId: string, shouldRefuse: boolean) =>
    shop.once.run({ operation: 'checkout', input: null, requestId }, async (context) => {
      getValue(await shop.within(context).placeOrder(createOrderInput(sku)));
      return shouldRefuse ? context.refuse({ code: 'declined', message: 'Declined.' }) : null;
    });
  const [committedId, refusedId] = [randomUUID(), randomUUID()];
  await runCheckout(committedId, false);
  await runCheckout(committedId, false);
  await runCheckout(refusedId, true);
  expect(await readTopics(committedId)).toEqual(['order.placed', 'stock.changed']);
  expect(await readTopics(refusedId)).toEqual([]);
});

test('releaseExpired enqueues order.expired once for each order, and reports hasMore', async () => {
  const sku = await createStockedProduct(shop, 6);
  const orders = await mapRange(3, async () =>
    getValue(await shop.placeOrder({ ...createOrderInput(sku, 2), holdMs: 1 })),
  );
  await waitForNextMillisecond();
  expect(await shop.releaseExpired({ limit: 2 })).toMatchObject({ released: { length: 2 }, hasMore: true });
  expect(await shop.releaseExpired({ limit: 1 })).toMatchObject({ released: { length: 1 }, hasMore: false });
  expect(await shop.releaseExpired()).toEqual({ released: [], hasMore: false });
  const rows = await db.prisma.outboxMessage.findMany({ where: { topic: 'order.expired' } });
  const payloads = rows.map(({ payload }) => JSON.parse(payload));
  expect(payloads.map(({ orderId }) => orderId).sort()).toEqual(orders.map(({ id }) => id).sort());
  expect(payloads[0]).toMatchObject({ status: 'cancelled', lines: [{ sku, quantity: 2 }] });
});
