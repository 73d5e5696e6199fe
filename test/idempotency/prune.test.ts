import {
  getOutcomeCode,
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  mapRange,
} from '../shop/catalogue';
import { useDatabase } from '../support/database';

const db = useDatabase();

test('a pruned id keeps its hash and whether it applied, loses its result, and never runs again', async () => {
  const shop = db.shop();
  const sku = await createStockedProduct(shop, 1);
  const placeOrder = (requestId, quantity = 1) =>
    shop.placeOrder(createOrderInput(sku, quantity), { requestId });
  await placeOrder('sold');
  await placeOrder('refused');
  await shop.once.abandon({ operation: 'shop.placeOrder', requestId: 'abandoned' });
  await shop.once.run(
    { operation: 'notify', input: null },
    ({ enqueue }) => void (enqueue('a', 1), enqueue('b', 2)),
  );
  await shop.once.drainOutbox(() => {}, { topics: 'all', limit: 1 });

  expect(await shop.once.prune({ before: new Date('2020-01-01') })).toEqual({ records: 0, messages: 0 });
  expect(await shop.once.prune({ before: '2999-01-01T00:00:00+02:00' })).toEqual({ records: 5, messages: 1 });
  expect(await db.prisma.idempotencyRecord.count({ where: { outcome: { not: null } } })).toBe(0);
  expect(await db.prisma.outboxMessage.findMany()).toMatchObject([{ state: 'pending' }]);

  await shop.receiveStock({ lines: [{ sku, quantity: 5 }] });
  expect([
    await placeOrder('sold'),
    await placeOrder('refused'),
    await placeOrder('sold', 2),
    await placeOrder('abandoned'),
  ]).toMatchObject([
    { error: { code: 'request_expired', applied: true } },
    { error: { code: 'request_expired', applied: false } },
    { error: { code: 'request_mismatch', applied: true } },
    { error: { code: 'request_abandoned' } },
  ]);
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 5, moved: 5 });
});

test('prune works in bounded batches during live traffic, and keeps newer records', async () => {
  const shop = db.shop();
  const sku = await createStockedProduct(shop, 1000);
  const startMs = Date.UTC(2021, 0);
  const data = Array.from({ length: 3600 }, (_, index) => ({
    requestId: `old${index}`,
    operation: 'old',
    scope: '',
    state: 'answered',
    applied: true,
    outcome: '1',
    requestHash: 'v1:',
    createdAt: new Date(startMs + Math.floor(index / 7)),
  }));
  for (let start = 0; start < data.length; start += 200)
    await db.prisma.idempotencyRecord.createMany({ data: data.slice(start, start + 200) });

  const [totals, concurrentOrders] = [[0], [] as Promise<any[]>[]];
  const report = await shop.once.prune({
    before: new Date(startMs + 500),
    onProgress({ records }) {
      totals.push(records);
      concurrentOrders.push(mapRange(10, () => shop.placeOrder(createOrderInput(sku))));
    },
  });

  expect(report.records).toBe(3500);
  expect(Math.max(...totals.slice(1).map((total, index) => total - totals[index]))).toBeLessThan(1010);
  expect(new Set((await Promise.all(concurrentOrders)).flat().map(getOutcomeCode))).toEqual(new Set(['ok']));
  expect(await db.prisma.idempotencyRecord.count({ where: { operation: 'old', state: 'answered' } })).toBe(
    100,
  );
});

test("pruning a scope deletes its results and its delivered and dead messages, and no other scope's", async () => {
  const once = db.once();
  const send = (scope) =>
    once.run({ operation: 'erase', requestId: 'r', scope, input: null }, ({ enqueue }) => {
      for (const topic of ['sent', 'fails', 'waits']) enqueue(topic, scope);
      return 'personal';
    });
  for (const scope of ['ana', 'Ana']) await send(scope);
  const handler = ({ topic }) => topic === 'fails' && Promise.reject(new Error());
  await once.drainOutbox(handler, { topics: ['sent', 'fails'], maxAttempts: 1 });

  expect(await once.prune({ scope: 'ana', before: new Date(0) })).toEqual({
    records: 0,
    messages: 0,
    kept: 1,
  });
  expect(await once.prune({ scope: 'ana' })).toEqual({ records: 1, messages: 2, kept: 1 });
  expect([await send('ana'), await send('Ana')]).toMatchObject([
    { error: { code: 'request_expired', applied: true } },
    { value: 'personal' },
  ]);
  expect(await db.prisma.outboxMessage.findMany({ where: { scope: 'ana' } })).toMatchObject([
    { topic: 'waits' },
  ]);
  expect(await db.prisma.outboxMessage.count({ where: { scope: 'Ana' } })).toBe(3);
  // A missing scope must not prune every scope.
  for (const options of [{}, { scope: undefined }, { scope: '' }, { before: new Date(), scope: undefined }])
    await expect(once.prune(options as never)).rejects.toMatchObject({ code: 'invalid_input' });
});
