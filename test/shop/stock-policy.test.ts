import { useDatabase, serverTest } from '../support/database';
import {
  createBarrier,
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
afterEach(async () => expect(await shop.audit()).toEqual({ ok: true, problems: [] }));

const createProductInput = (sku, fields = {}) => ({
  sku,
  name: 'Mug',
  priceMinor: 100,
  currency: 'USD',
  ...fields,
});
const setStockPolicy = (sku, stockPolicy) => shop.saveProduct(createProductInput(sku, { stockPolicy }));
const createLines = (sku, quantity) => [{ sku, quantity }];
const placeOrder = async (sku, quantity, extraInput = {}) =>
  getValue<any>(await shop.placeOrder({ ...createOrderInput(sku, quantity), ...extraInput })).id;

test('a save that omits active and stockPolicy preserves them, and a new product is active and strict', async () => {
  const sku = await createStockedProduct(shop, 0, { active: false, stockPolicy: 'backorder' });
  const expected = { priceMinor: 5, active: false, stockPolicy: 'backorder' };
  expect((await shop.saveProduct(createProductInput(sku, { priceMinor: 5 }))).value).toMatchObject(expected);
  expect((await shop.listProducts({ skus: [sku] })).items).toMatchObject([expected]);
  expect(getOutcomeCode(await shop.placeOrder(createOrderInput(sku)))).toBe('inactive_product');
  expect((await shop.saveProduct(createProductInput('NEW'))).value).toMatchObject({
    active: true,
    stockPolicy: 'strict',
  });
});

test.each([
  ['strict', '"onHand" = -1'],
  ['backorder', '"onHand" = -2'],
  ['strict', `"stockPolicy" = 'untracked'`],
])('a check constraint rejects a %s level with one unit sold and %s', async (stockPolicy, assignment) => {
  const sku = await createStockedProduct(shop, 1, { stockPolicy });
  await placeOrder(sku, 1);
  const update = sql(`UPDATE "StockLevel" SET ${assignment} WHERE sku = '${sku}'`);
  await expect(db.prisma.$executeRawUnsafe(update)).rejects.toThrow(/StockLevel_counts/);
});

describe('a backorder product', () => {
  test('sells below zero, and ships only what is on the shelf', async () => {
    const sku = await createStockedProduct(shop, 0, { stockPolicy: 'backorder' });
    const orderId = await placeOrder(sku, 5);
    expect(await shop.getStock(sku)).toEqual({ onHand: -5, toShip: 5, onShelf: 0 });
    getValue(await shop.receiveStock({ lines: createLines(sku, 2) }));
    expect((await shop.fulfilOrder({ orderId })).error).toMatchObject({
      code: 'insufficient_stock',
      shortages: [{ sku, requested: 5, available: 2 }],
    });
    getValue(await shop.fulfilOrder({ orderId, lines: createLines(sku, 2) }));
    getValue(await shop.cancelOrder({ orderId }));
    expect(await shop.getStock(sku)).toEqual({ onHand: 0, toShip: 0, onShelf: 0 });
  });

  test('allows sold units to be adjusted down to an onShelf of 0, but not transferred', async () => {
    const sku = await createStockedProduct(shop, 3, { stockPolicy: 'backorder' });
    await placeOrder(sku, 3);
    const adjustStock = (delta) => shop.adjustStock({ sku, delta, reason: 'Dropped' });
    expect(
      getOutcomeCode(await shop.transferStock({ lines: createLines(sku, 1), from: 'main', to: 'x' })),
    ).toBe('insufficient_stock');
    expect(getOutcomeCode(await adjustStock(-4))).toBe('insufficient_stock');
    expect((await adjustStock(-1)).value).toMatchObject({ onHand: -1, onShelf: 2 });
    expect((await shop.countStock({ sku, counted: 0, expected: 2 })).value).toMatchObject({
      onHand: -3,
      onShelf: 0,
    });
  });

  test('refuses an order that would overflow toShip', async () => {
    const sku = await createStockedProduct(shop, 0, { stockPolicy: 'backorder' });
    await placeOrder(sku, 2 ** 31 - 1);
    expect(getOutcomeCode(await shop.placeOrder(createOrderInput(sku)))).toBe('limit_exceeded');
  });
});

test('an untracked product is ordered without a level or a movement, and refuses stock commands', async () => {
  const [sku, mug] = [
    await createStockedProduct(shop, 0, { stockPolicy: 'untracked' }),
    await createStockedProduct(shop, 1),
  ];
  const orderId = getValue<any>(
    await shop.placeOrder({ customer, lines: [...createLines(sku, 3), ...createLines(mug, 1)] }),
  ).id;
  getValue(await shop.cancelOrder({ orderId, lines: createLines(sku, 1) }));
  getValue(await shop.fulfilOrder({ orderId }));
  getValue(await shop.returnOrder({ orderId, lines: createLines(sku, 2), restock: true }));
  const refused = [
    await shop.receiveStock({ lines: createLines(sku, 1) }),
    await shop.adjustStock({ sku, delta: 1, reason: 'x' }),
    await shop.countStock({ sku, counted: 1, expected: 0 }),
    await shop.transferStock({ lines: createLines(sku, 1), from: 'main', to: 'x' }),
  ];
  expect(refused.map(getOutcomeCode)).toEqual(Array(4).fill('untracked_product'));
  const where = { where: { sku } };
  expect([await db.prisma.stockLevel.count(where), await db.prisma.stockMovement.count(where)]).toEqual([
    0, 0,
  ]);
  expect(await shop.getStock(mug)).toEqual({ onHand: 0, toShip: 0, onShelf: 0 });
});

describe('a change of policy', () => {
  test('to strict is refused while any location has backorders', async () => {
    const sku = await createStockedProduct(shop, 5, { stockPolicy: 'backorder' });
    await placeOrder(sku, 1, { location: 'annex' });
    expect((await setStockPolicy(sku, 'strict')).error).toMatchObject({
      code: 'stock_policy_conflict',
      stockPolicy: 'backorder',
    });
    getValue(await shop.transferStock({ lines: createLines(sku, 1), from: 'main', to: 'annex' }));
    getValue(await setStockPolicy(sku, 'strict'));
    expect(getOutcomeCode(await shop.placeOrder({ ...createOrderInput(sku), location: 'annex' }))).toBe(
      'insufficient_stock',
    );
  });

  test('to untracked is refused while there is stock or an open line, and a later return restocks nothing', async () => {
    const sku = await createStockedProduct(shop, 2);
    const orderId = await placeOrder(sku, 1);
    expect((await setStockPolicy(sku, 'untracked')).error.message).toContain('open lines');
    getValue(await shop.fulfilOrder({ orderId }));
    expect((await setStockPolicy(sku, 'untracked')).error.message).toContain('it has stock');
    getValue(await shop.adjustStock({ sku, delta: -1, reason: 'Sold as a download' }));
    getValue(await setStockPolicy(sku, 'untracked'));
    getValue(await shop.returnOrder({ orderId, lines: createLines(sku, 1), restock: true }));
    await placeOrder(sku, 9);
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 2, onHand: 0, moved: 0 });
  });

  test('from untracked is refused while a line is open, and a later return restocks', async () => {
    const [sku, mug] = [
      await createStockedProduct(shop, 0, { stockPolicy: 'untracked' }),
      await createStockedProduct(shop, 1),
    ];
    const orderId = getValue<any>(
      await shop.placeOrder({ customer, lines: [...createLines(sku, 1), ...createLines(mug, 1)] }),
    ).id;
    expect(getOutcomeCode(await setStockPolicy(sku, 'strict'))).toBe('stock_policy_conflict');
    getValue(await shop.fulfilOrder({ orderId, lines: createLines(sku, 1) }));
    getValue(await setStockPolicy(sku, 'strict'));
    getValue(await shop.returnOrder({ orderId, lines: createLines(sku, 1), restock: true }));
    expect(await shop.getStock(sku)).toEqual({ onHand: 1, toShip: 0, onShelf: 1 });
  });

  /** Runs `second` while the transaction of `first` is open, and commits `first` once `second` has been blocked. */
  async function runOverlapping(first: (commands) => Promise<unknown>, second: (shop) => Promise<unknown>) {
    const [firstWritten, commitBarrier, { onEvent, waitForEvent }] = [
      createBarrier(),
      createBarrier(),
      createEventRecorder(),
    ];
    const firstRequest = shop.once.run({ operation: 'first', input: null }, async (context) => {
      const verdict = await first(shop.within(context));
      firstWritten.open();
      await commitBarrier.opened;
      return verdict;
    });
    await firstWritten.opened;
    const secondCall = second(db.shop({ onEvent }));
    await Promise.race([secondCall, waitForEvent((event) => event.type === 'retry')]);
    commitBarrier.open();
    return [getOutcomeCode((await firstRequest).value), getOutcomeCode(await secondCall)];
  }

  serverTest.each([
    ['strict', 'untracked', 'receiveStock', 'untracked_product'],
    ['backorder', 'strict', 'placeOrder', 'insufficient_stock'],
  ])(
    'from %s to %s and a %s that creates a level cannot both succeed',
    async (stockPolicy, nextPolicy, command, refusal) => {
      const createLevelCommand = (sku) => (commands) =>
        commands[command]({
          lines: createLines(sku, 1),
          location: 'new',
          ...(command === 'placeOrder' && { customer }),
        });
      const createSaveCommand = (sku) => (commands) =>
        commands.saveProduct(createProductInput(sku, { stockPolicy: nextPolicy }));
      const [firstSku, secondSku] = await mapRange(2, () => createStockedProduct(shop, 0, { stockPolicy }));
      expect(
        await Promise.all([
          runOverlapping(createSaveCommand(firstSku), createLevelCommand(firstSku)),
          runOverlapping(createLevelCommand(secondSku), createSaveCommand(secondSku)),
        ]),
      ).toEqual([
        ['ok', refusal],
        ['ok', 'stock_policy_conflict'],
      ]);
    },
  );
});

describe('audit', () => {
  test.each([
    ['policy_mismatch', `"Product" SET "stockPolicy" = '%' WHERE sku = '@'`, 'backorder', 'strict'],
    ['number_mismatch', `"Order" SET number = '%' WHERE "requestId" = '@'`, 'EDITED', undefined],
    ['unreadable_order', `"OrderLine" SET metadata = '%' WHERE sku = '@'`, '{', '{}'],
  ])('reports %s', async (code, statement, corruptValue, originalValue) => {
    const sku = await createStockedProduct(shop, 1);
    const { number } = getValue<any>(await shop.placeOrder(createOrderInput(sku), { requestId: sku }));
    const setColumn = (value) =>
      db.prisma.$executeRawUnsafe(sql(`UPDATE ${statement.replace('%', value).replace('@', sku)}`));
    await setColumn(corruptValue);
    expect((await shop.audit()).problems).toMatchObject([{ code }]);
    await setColumn(originalValue ?? number);
  });
});
