import { randomUUID } from 'node:crypto';
import { runSql } from '../support/create-database';
import { useDatabase } from '../support/database';
import {
  getOutcomeCode,
  customer,
  waitForNextMillisecond,
  createOrderInput,
  sql,
  createStockedProduct,
  getStockTotals,
  getValue,
} from './catalogue';

const db = useDatabase();
let shop;
beforeAll(() => void (shop = db.shop()));

const createLine = (sku, quantity) => ({ sku, quantity });
const placeOrder = async (input) => getValue<any>(await shop.placeOrder(input));
const listLedger = async (sku) => (await shop.listMovements({ sku })).items.toReversed();

describe('placeOrder', () => {
  test('two lines for one SKU are summed before the stock check', async () => {
    const sku = await createStockedProduct(shop, 5);
    expect(
      (await shop.placeOrder({ customer, lines: [createLine(sku, 3), createLine(sku, 3)] })).error,
    ).toEqual({
      code: 'insufficient_stock',
      message: expect.stringContaining('asked 6, had 5'),
      shortages: [{ sku, requested: 6, available: 5 }],
    });
  });

  test('an order is atomic, and its refusal lists every shortage', async () => {
    for (const [sku, onHand] of [
      ['a', 1],
      ['b', 9],
      ['c', 0],
    ] as const)
      await createStockedProduct(shop, onHand, { sku });
    const { error } = await shop.placeOrder({
      customer,
      lines: ['c', 'b', 'a'].map((sku) => createLine(sku, 2)),
    });
    expect(error.shortages).toEqual([
      { sku: 'a', requested: 2, available: 1 },
      { sku: 'c', requested: 2, available: 0 },
    ]);
    expect(await getStockTotals(db.prisma, 'b')).toEqual({ orders: 0, onHand: 9, moved: 9 });
  });

  test('each violated precondition has its own refusal code', async () => {
    const [sku, euroSku, inactiveSku] = [
      await createStockedProduct(shop, 5),
      await createStockedProduct(shop, 5, { currency: 'EUR' }),
      await createStockedProduct(shop, 5, { active: false }),
    ];
    const getRefusal = async (input) => (await shop.placeOrder({ ...createOrderInput(sku), ...input })).error;

    expect(await getRefusal(createOrderInput('none'))).toMatchObject({
      code: 'unknown_product',
      skus: ['none'],
    });
    expect(await getRefusal(createOrderInput(inactiveSku))).toMatchObject({
      code: 'inactive_product',
      skus: [inactiveSku],
    });
    expect(await getRefusal({ lines: [createLine(sku, 1), createLine(euroSku, 1)] })).toMatchObject({
      code: 'mixed_currencies',
      currencies: ['EUR', 'USD'],
    });
    expect(await getRefusal({ expectedTotalMinor: 0 })).toMatchObject({
      code: 'price_changed',
      expectedTotalMinor: 0,
      totalMinor: 100,
    });
    expect(await getRefusal({ adjustments: [{ label: 'Sale', amountMinor: -101 }] })).toMatchObject({
      code: 'negative_total',
    });
    expect(await getRefusal({ location: 'annex' })).toMatchObject({ code: 'insufficient_stock' });
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 0, onHand: 5, moved: 5 });
  });

  test('an order snapshots product names and prices, and its total includes its adjustments', async () => {
    const sku = await createStockedProduct(shop, 5);
    const adjustments = [
      { label: 'Shipping', amountMinor: 50 },
      { label: 'Sale', amountMinor: -20 },
    ];
    const { id } = await placeOrder({ ...createOrderInput(sku, 2), adjustments, expectedTotalMinor: 230 });
    await createStockedProduct(shop, 0, { sku, name: 'Cup', priceMinor: 1, active: false });

    expect(await shop.getOrder(id)).toMatchObject({
      totalMinor: 230,
      adjustments,
      lines: [{ name: 'Mug', unitPriceMinor: 100 }],
    });
    expect(getOutcomeCode(await shop.fulfilOrder({ orderId: id }))).toBe('ok');
  });
});

describe('fulfilOrder, cancelOrder and returnOrder', () => {
  test('each returns the lines that it changed, and the ledger records each movement', async () => {
    const sku = await createStockedProduct(shop, 10);
    const { id: orderId } = await placeOrder(createOrderInput(sku, 5));
    const createExpectedChange = (quantity) => ({
      lines: [{ sku, quantity, unitPriceMinor: 100 }],
      amountMinor: quantity * 100,
    });

    expect(getValue(await shop.fulfilOrder({ orderId, lines: [createLine(sku, 2)] }))).toMatchObject({
      ...createExpectedChange(2),
      order: { status: 'placed', fulfilledAt: null },
    });
    expect(await shop.getStock(sku)).toEqual({ onHand: 5, toShip: 3, onShelf: 8 });
    expect(getValue(await shop.cancelOrder({ orderId }))).toMatchObject({
      ...createExpectedChange(3),
      order: { status: 'fulfilled', fulfilledAt: expect.any(String), cancelledAt: null },
    });
    expect(
      getValue(await shop.returnOrder({ orderId, lines: [createLine(sku, 1)], restock: false })),
    ).toMatchObject(createExpectedChange(1));
    const { order } = getValue<any>(
      await shop.returnOrder({ orderId, lines: [createLine(sku, 1)], restock: true }, { requestId: 'rma' }),
    );

    expect(order).toEqual(await shop.getOrder(orderId));
    expect(order).toMatchObject({
      totalMinor: 500,
      lines: [{ quantity: 5, fulfilled: 2, cancelled: 3, returned: 2 }],
    });
    expect(await listLedger(sku)).toMatchObject([
      { kind: 'receipt', delta: 10, onHandAfter: 10, orderId: null },
      { kind: 'order', delta: -5, onHandAfter: 5, orderId },
      { kind: 'cancellation', delta: 3, onHandAfter: 8, orderId },
      { kind: 'return', delta: 1, onHandAfter: 9, orderId, requestId: 'rma' },
    ]);
  });

  test('an order cancelled twice under two ids restocks once', async () => {
    const sku = await createStockedProduct(shop, 10);
    const { id: orderId } = await placeOrder(createOrderInput(sku, 4));
    expect(getValue(await shop.cancelOrder({ orderId }))).toMatchObject({
      order: { status: 'cancelled', cancelledAt: expect.any(String) },
    });
    expect((await shop.cancelOrder({ orderId })).error).toMatchObject({
      code: 'nothing_open',
      status: 'cancelled',
    });
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 10, moved: 10 });
  });

  test("a quantity above a line's open or returnable quantity is refused", async () => {
    const sku = await createStockedProduct(shop, 10);
    const { id: orderId } = await placeOrder(createOrderInput(sku, 2));
    expect(
      (await shop.cancelOrder({ orderId, lines: [createLine(sku, 3), createLine('zz', 1)] })).error,
    ).toMatchObject({
      code: 'exceeds_open',
      lines: [
        { sku, requested: 3, available: 2 },
        { sku: 'zz', requested: 1, available: 0 },
      ],
    });
    expect(
      getOutcomeCode(await shop.returnOrder({ orderId, lines: [createLine(sku, 1)], restock: true })),
    ).toBe('exceeds_returnable');
  });

  test("another customer's order is order_not_found, like a missing order", async () => {
    const sku = await createStockedProduct(shop, 10);
    const { id: orderId } = await placeOrder(createOrderInput(sku));
    for (const [command, extraInput] of [
      ['confirmOrder'],
      ['fulfilOrder'],
      ['cancelOrder'],
      ['returnOrder', { lines: [createLine(sku, 1)], restock: true }],
    ] as const) {
      for (const invalidIds of [
        { orderId, customerId: '43' },
        { orderId: randomUUID() },
        { orderId: 'not an id' },
      ]) {
        expect(getOutcomeCode(await shop[command]({ ...invalidIds, ...extraInput }))).toBe('order_not_found');
      }
    }
    expect([await shop.getOrder(orderId, { customerId: '43' }), await shop.getOrder('not an id')]).toEqual([
      null,
      null,
    ]);
    expect(getOutcomeCode(await shop.cancelOrder({ orderId, customerId: '42' }))).toBe('ok');
  });

  test.each(['fulfilled = 2, cancelled = 1', 'returned = 1', 'cancelled = -1'])(
    'a check constraint rejects a line with %s',
    async (assignments) => {
      const { id } = await placeOrder(createOrderInput(await createStockedProduct(shop, 2), 2));
      await expect(
        runSql(db.url, sql(`UPDATE "OrderLine" SET ${assignments} WHERE "orderId" = '${id}'`)),
      ).rejects.toThrow(/OrderLine_\w+_check/);
    },
  );

  test('a check constraint rejects negative stock', async () => {
    await createStockedProduct(shop, 1);
    await expect(runSql(db.url, sql('UPDATE "StockLevel" SET "onHand" = -1'))).rejects.toThrow(
      /StockLevel_counts_v2_check/,
    );
  });
});

describe('holds', () => {
  test('a held order reserves its stock, and can be fulfilled only after it is confirmed', async () => {
    const sku = await createStockedProduct(shop, 1);
    const held = await placeOrder({ ...createOrderInput(sku), holdMs: 600_000 });
    const orderId = held.id;
    expect([held.status, Date.parse(held.holdExpiresAt) - Date.parse(held.placedAt)]).toEqual([
      'pending',
      600_000,
    ]);
    expect(await shop.releaseExpired()).toEqual({ released: [], hasMore: false });
    expect(getOutcomeCode(await shop.placeOrder(createOrderInput(sku)))).toBe('insufficient_stock');
    expect(getOutcomeCode(await shop.fulfilOrder({ orderId }))).toBe('order_pending');

    expect(getValue(await shop.confirmOrder({ orderId }))).toMatchObject({
      status: 'placed',
      holdExpiresAt: null,
    });
    expect(getOutcomeCode(await shop.confirmOrder({ orderId }))).toBe('order_not_pending');
    expect(getOutcomeCode(await shop.fulfilOrder({ orderId }))).toBe('ok');
  });

  test('expired holds are released oldest first, up to the limit, and their stock is restored once', async () => {
    const sku = await createStockedProduct(shop, 10);
    const placeHeldOrder = () => placeOrder({ ...createOrderInput(sku, 2), holdMs: 1 });
    const [first, second, paidLate, cancelled] = [
      await placeHeldOrder(),
      await placeHeldOrder(),
      await placeHeldOrder(),
      await placeHeldOrder(),
    ];
    await shop.cancelOrder({ orderId: second.id, lines: [createLine(sku, 1)] });
    await shop.cancelOrder({ orderId: cancelled.id });
    expect(getOutcomeCode(await shop.confirmOrder({ orderId: paidLate.id }))).toBe('ok');

    await waitForNextMillisecond();
    expect((await shop.releaseExpired({ limit: 1 })).released).toMatchObject([
      { id: first.id, status: 'cancelled' },
    ]);
    const concurrentResults = await Promise.all([shop.releaseExpired(), shop.releaseExpired()]);
    expect(concurrentResults.flatMap(({ released }) => released)).toMatchObject([{ id: second.id }]);
    expect(getOutcomeCode(await shop.confirmOrder({ orderId: first.id }))).toBe('hold_expired');
    expect(getOutcomeCode(await shop.confirmOrder({ orderId: cancelled.id }))).toBe('order_not_pending');
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 4, onHand: 8, moved: 8 });
  });
});

describe('stock', () => {
  test('adjustments, counts and transfers are in the ledger with their reasons', async () => {
    const sku = await createStockedProduct(shop, 0);
    await shop.receiveStock({ lines: [createLine(sku, 10)], reference: 'DN-7' });
    await placeOrder(createOrderInput(sku, 3));
    expect(getValue(await shop.adjustStock({ sku, delta: -1, reason: 'Broken' }))).toMatchObject({
      onHand: 6,
      onShelf: 9,
    });
    expect(getValue(await shop.countStock({ sku, counted: 8, expected: 9 }))).toMatchObject({
      delta: -1,
      onHand: 5,
      onShelf: 8,
    });
    expect(getValue(await shop.countStock({ sku, counted: 8, expected: 8 }))).toMatchObject({ delta: 0 });
    const transfer = getValue<any>(
      await shop.transferStock({ lines: [createLine(sku, 2)], from: 'main', to: 'annex' }),
    );

    expect(transfer.lines).toMatchObject([{ from: await shop.getStock(sku), to: { onHand: 2 } }]);
    expect(await listLedger(sku)).toMatchObject([
      { kind: 'receipt', reference: 'DN-7' },
      { kind: 'order' },
      { kind: 'adjustment', reason: 'Broken', onHandAfter: 6 },
      { kind: 'count', reason: 'Counted 8, expected 9', onHandAfter: 5 },
      { kind: 'transfer', location: 'main', delta: -2, onHandAfter: 3, reference: 'to annex' },
      { kind: 'transfer', location: 'annex', delta: 2, onHandAfter: 2, reference: 'from main' },
    ]);
  });

  test('sold stock cannot be removed by a count, an adjustment or a transfer', async () => {
    const sku = await createStockedProduct(shop, 5);
    await placeOrder(createOrderInput(sku, 3));
    expect((await shop.countStock({ sku, counted: 4, expected: 6 })).error).toMatchObject({
      code: 'stock_changed',
      onShelf: 5,
    });
    expect((await shop.countStock({ sku, counted: 2, expected: 5 })).error).toMatchObject({
      code: 'count_below_to_ship',
      toShip: 3,
    });
    expect(getOutcomeCode(await shop.adjustStock({ sku, delta: -3, reason: 'Lost' }))).toBe(
      'insufficient_stock',
    );
    expect(
      getOutcomeCode(await shop.transferStock({ lines: [createLine(sku, 3)], from: 'main', to: 'annex' })),
    ).toBe('insufficient_stock');
    expect(await shop.getStock(sku)).toEqual({ onHand: 2, toShip: 3, onShelf: 5 });
  });
});
