import { randomUUID } from 'node:crypto';
import { splitByTransaction } from '../faults/traffic';
import { proxyTest, useDatabase } from '../support/database';
import {
  getOutcomeCode,
  customer,
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  mapRange,
  getValue,
} from './catalogue';

const db = useDatabase();
let shop;
beforeAll(() => void (shop = db.shop()));

test('the same request id and input replay the same order, and create one row', async () => {
  const sku = await createStockedProduct(shop, 10);
  const input = {
    ...createOrderInput(sku),
    metadata: { z: [1, null], a: 'é "x" \\' },
    adjustments: [{ label: 'Tax', amountMinor: 7 }],
  };
  const first = await shop.placeOrder(input, { requestId: 'same' });
  const second = await db.shop().placeOrder(input, { requestId: 'same' });

  expect(first).toMatchObject({ ok: true, replayed: false, requestId: 'same', value: { totalMinor: 107 } });
  expect(JSON.stringify(second)).toBe(JSON.stringify({ ...first, replayed: true }));
  expect(await shop.getOrder(first.value.id)).toEqual(first.value);
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 9, moved: 9 });
});

test('an order and its movements record the request that created them', async () => {
  const sku = await createStockedProduct(shop, 10);
  const { id } = getValue<any>(
    await shop.placeOrder(createOrderInput(sku), { requestId: 'shown', scope: 'ana' }),
  );
  const requestFields = { requestId: 'shown', scope: 'ana' };

  expect(await db.prisma.order.findUnique({ where: { id } })).toMatchObject(requestFields);
  expect(await db.prisma.stockMovement.findMany({ where: { orderId: id } })).toMatchObject([requestFields]);
  expect(await db.prisma.idempotencyRecord.findMany({ where: requestFields })).toMatchObject([
    { operation: 'shop.placeOrder', applied: true, requestHash: expect.stringMatching(/^v1:[0-9a-f]{64}$/) },
  ]);
});

test.each([
  ['quantity', (sku) => createOrderInput(sku, 2)],
  ['customer', (sku) => ({ ...createOrderInput(sku), customer: { id: '43' } })],
])(
  'the same request id with a different %s is a mismatch that reveals nothing of the first request',
  async (_, createChangedInput) => {
    const [sku, requestId] = [await createStockedProduct(shop, 10), randomUUID()];
    await shop.placeOrder(createOrderInput(sku), { requestId });

    expect(await shop.placeOrder(createChangedInput(sku), { requestId })).toEqual({
      requestId,
      replayed: false,
      ok: false,
      error: { code: 'request_mismatch', message: expect.any(String), applied: true },
    });
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 9, moved: 9 });
  },
);

test('equal input creates a new order under each new request id, and on each call without one', async () => {
  const sku = await createStockedProduct(shop, 10);
  for (const options of [{ requestId: 'one' }, { requestId: 'two' }, undefined, { requestId: undefined }]) {
    expect(await shop.placeOrder(createOrderInput(sku), options)).toMatchObject({
      ok: true,
      replayed: false,
    });
  }
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 4, onHand: 6, moved: 6 });
});

test('a refusal is replayed after a restock', async () => {
  const [sku, requestId] = [await createStockedProduct(shop, 1), randomUUID()];
  const refused = await shop.placeOrder(createOrderInput(sku, 2), { requestId });
  await shop.receiveStock({ lines: [{ sku, quantity: 10 }] });

  expect(getOutcomeCode(refused)).toBe('insufficient_stock');
  expect(await shop.placeOrder(createOrderInput(sku, 2), { requestId })).toEqual({
    ...refused,
    replayed: true,
  });
  expect((await shop.placeOrder(createOrderInput(sku, 1), { requestId })).error).toMatchObject({
    applied: false,
  });
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 0, onHand: 11, moved: 11 });
});

test('with storeRefusal: false, a refusal does not consume the request id, and a success is still stored', async () => {
  const sku = randomUUID();
  const receiveStock = () =>
    shop.receiveStock({ lines: [{ sku, quantity: 10 }] }, { requestId: 'DN-1', storeRefusal: false });
  expect(getOutcomeCode(await receiveStock())).toBe('unknown_product');
  await createStockedProduct(shop, 0, { sku });

  expect([await receiveStock(), await receiveStock()]).toMatchObject([
    { ok: true, replayed: false },
    { ok: true, replayed: true },
  ]);
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 0, onHand: 10, moved: 10 });
});

test('request ids, scopes, operations, SKUs and locations are compared byte for byte', async () => {
  const sku = await createStockedProduct(shop, 100);
  const requests = [
    { requestId: 'aB' },
    { requestId: 'Ab' },
    { requestId: 'e' },
    { requestId: 'é' },
    { requestId: 'e\u0301' },
    { requestId: '😀' },
    { requestId: '😁' },
    { requestId: 'e', scope: 'Ana' },
    { requestId: 'e', scope: 'ana' },
  ];
  for (const options of requests)
    expect(await shop.placeOrder(createOrderInput(sku), options)).toMatchObject({
      ok: true,
      replayed: false,
    });
  expect(
    await shop.receiveStock({ lines: [{ sku, quantity: 1 }], location: 'MAIN' }, requests[0]),
  ).toMatchObject({
    replayed: false,
  });

  expect(await shop.getStock(sku)).toMatchObject({ onHand: 100 - requests.length });
  await createStockedProduct(shop, 1, { sku: 'cup' });
  await createStockedProduct(shop, 2, { sku: 'CUP' });
  expect([await shop.getStock('cup'), await shop.getStock('CUP'), await shop.getStock('Cup')]).toMatchObject([
    { onHand: 1 },
    { onHand: 2 },
    null,
  ]);
});

test('a UUID is the same request in upper and in lower case', async () => {
  const [sku, requestId] = [await createStockedProduct(shop, 10), randomUUID()];
  await shop.placeOrder(createOrderInput(sku), { requestId: requestId.toUpperCase() });
  expect(await shop.placeOrder(createOrderInput(sku), { requestId })).toMatchObject({
    ok: true,
    replayed: true,
    requestId,
  });
});

test("property order, line order, a split line and an explicit default do not change the request's hash", async () => {
  const [firstSku, secondSku, requestId] = [
    await createStockedProduct(shop, 10),
    await createStockedProduct(shop, 10),
    randomUUID(),
  ];
  const lines = [
    { sku: firstSku, quantity: 2 },
    { sku: secondSku, quantity: 1 },
  ];
  await shop.placeOrder({ customer: { id: '1' }, lines, metadata: { x: 1, y: 2 } }, { requestId });
  const equivalentInput = {
    metadata: { y: 2, x: 1, z: undefined },
    location: 'main',
    adjustments: [],
    holdMs: undefined,
    lines: [
      { quantity: 1, sku: secondSku },
      { quantity: 1, sku: ` ${firstSku} ` },
      { quantity: 1, sku: firstSku },
    ],
    customer: { email: '', name: null, id: '1' },
  };
  expect(await shop.placeOrder(equivalentInput, { requestId })).toMatchObject({ ok: true, replayed: true });
  expect(equivalentInput.lines[0]).toEqual({ quantity: 1, sku: secondSku });
});

test('a price change does not affect a replay', async () => {
  const [sku, requestId] = [await createStockedProduct(shop, 10), randomUUID()];
  await shop.placeOrder(createOrderInput(sku), { requestId });
  await createStockedProduct(shop, 0, { sku, priceMinor: 999, name: 'Other' });
  expect(await shop.placeOrder(createOrderInput(sku), { requestId })).toMatchObject({
    replayed: true,
    value: { totalMinor: 100 },
  });
});

test('mutating the input after the call does not change the request', async () => {
  const sku = await createStockedProduct(shop, 10);
  const input = { customer: { ...customer }, lines: [{ sku, quantity: 1 }], metadata: { note: 'first' } };
  const pendingOrder = shop.placeOrder(input);
  input.lines[0].quantity = 5;
  input.metadata.note = 'second';
  expect(getValue(await pendingOrder)).toMatchObject({
    lines: [{ quantity: 1 }],
    metadata: { note: 'first' },
  });
});

test('ten duplicates on a pool of size 1 create one order', async () => {
  const [sku, requestId] = [await createStockedProduct(shop, 10), randomUUID()];
  const prisma = db.connect({ size: 1 });
  const shops = [db.shop({ prisma }), db.shop({ prisma, groupCommit: false })];
  const outcomes = await mapRange(10, (index) =>
    shops[index % 2].placeOrder(createOrderInput(sku), { requestId }),
  );

  expect(new Set(outcomes.map((outcome) => getValue(outcome).id)).size).toBe(1);
  expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 9, moved: 9 });
});

describe.each(['close', 'reset'] as const)('when a COMMIT response is lost by %s', (how) => {
  const cases = [
    ['an order with an id', 'placeOrder', true, { orders: 1, onHand: 9, moved: 9 }],
    ['an order with no id', 'placeOrder', false, { orders: 1, onHand: 9, moved: 9 }],
    ['a receipt with an id', 'receiveStock', true, { orders: 0, onHand: 20, moved: 20 }],
    ['a receipt with no id', 'receiveStock', false, { orders: 0, onHand: 20, moved: 20 }],
  ] as const;
  proxyTest.each(cases)('%s is applied once', async (_, command, hasRequestId, expected) => {
    const sku = await createStockedProduct(shop, 10);
    const proxy = await db.proxy();
    const proxiedShop: any = db.shop({ prisma: db.connect({ url: proxy.url, plain: true, size: 2 }) });
    const input = command === 'placeOrder' ? createOrderInput(sku) : { lines: [{ sku, quantity: 10 }] };

    proxy.dropNextCommitReply({ how });
    const outcome = await proxiedShop[command](input, hasRequestId ? { requestId: randomUUID() } : {});

    expect(proxy.fired).toBe(true);
    expect(await getStockTotals(db.prisma, sku)).toEqual(expected);
    expect(outcome).toMatchObject({ ok: true, replayed: true });
  });
});

proxyTest('a failure after any statement commits the record and the writes atomically', async () => {
  const proxy = await db.proxy();
  const singleAttemptShop = db.shop({ prisma: db.connect({ url: proxy.url, size: 1 }), maxAttempts: 1 });
  await singleAttemptShop.placeOrder(createOrderInput(await createStockedProduct(singleAttemptShop, 1)));
  const [sampleSku, startIndex] = [await createStockedProduct(shop, 1), proxy.statements.length];
  await singleAttemptShop.placeOrder(createOrderInput(sampleSku));
  const statements = splitByTransaction(proxy.statements.slice(startIndex)).inside;
  expect(statements.at(-1)).toBe('COMMIT');

  for (const [index, match] of statements.entries()) {
    const [sku, requestId] = [await createStockedProduct(shop, 10), randomUUID()];
    const nth = statements.slice(0, index + 1).filter((sql) => sql === match).length;
    const fault = proxy.inject({ match, nth, when: 'after' });
    await expect(singleAttemptShop.placeOrder(createOrderInput(sku), { requestId })).rejects.toMatchObject({
      code: 'outcome_unknown',
      requestId,
    });

    const commitCount = match === 'COMMIT' ? 1 : 0;
    expect(fault.fired).toBe(true);
    expect(await db.prisma.idempotencyRecord.count({ where: { requestId } })).toBe(commitCount);
    expect(await getStockTotals(db.prisma, sku)).toEqual({
      orders: commitCount,
      onHand: 10 - commitCount,
      moved: 10 - commitCount,
    });
  }
});
