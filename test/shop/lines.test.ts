import { useDatabase } from '../support/database';
import {
  getOutcomeCode,
  customer,
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  getValue,
} from './catalogue';

const db = useDatabase();
let shop;
beforeAll(() => void (shop = db.shop()));

describe('lines with keys', () => {
  const createEngravedLines = (sku) => [
    { sku, key: 'b', quantity: 2, metadata: { text: 'Bo' } },
    { sku, key: 'a', quantity: 1, metadata: { text: 'Al' } },
    { sku, key: 'A', quantity: 1 },
  ];

  test('are not merged, keep their metadata, and share one stock level', async () => {
    const sku = await createStockedProduct(shop, 7);
    const order = getValue<any>(await shop.placeOrder({ customer, lines: createEngravedLines(sku) }));
    expect(order.lines.map(({ key, quantity, metadata }) => [key, quantity, metadata])).toEqual([
      ['A', 1, {}],
      ['a', 1, { text: 'Al' }],
      ['b', 2, { text: 'Bo' }],
    ]);
    expect(await shop.getOrder(order.id)).toEqual(order);
    expect((await shop.placeOrder({ customer, lines: createEngravedLines(sku) })).error.shortages).toEqual([
      { sku, requested: 4, available: 3 },
    ]);
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 3, onHand: 3, moved: 3 });
  });

  test('are identified by SKU and key in later commands', async () => {
    const sku = await createStockedProduct(shop, 4);
    const { id: orderId } = getValue<any>(
      await shop.placeOrder({ customer, lines: createEngravedLines(sku) }),
    );
    const selectUnit = (key) => ({ orderId, lines: [{ sku, key, quantity: 1 }] });
    expect((await shop.fulfilOrder(selectUnit(undefined))).error.lines).toEqual([
      { sku, key: sku, requested: 1, available: 0 },
    ]);
    expect((await shop.fulfilOrder(selectUnit('a'))).value.lines).toEqual([
      { sku, key: 'a', quantity: 1, unitPriceMinor: 100 },
    ]);
    expect((await shop.returnOrder({ ...selectUnit('A'), restock: true })).error.message).toContain(
      'with the key A',
    );
    getValue(await shop.returnOrder({ ...selectUnit('a'), restock: true }));
    getValue(await shop.cancelOrder({ orderId }));
    expect(
      (await shop.getOrder(orderId)).lines.map(({ cancelled, returned }) => [cancelled, returned]),
    ).toEqual([
      [1, 0],
      [0, 1],
      [2, 0],
    ]);
    expect(await shop.getStock(sku)).toEqual({ onHand: 4, toShip: 0, onShelf: 4 });
    expect(await shop.audit()).toEqual({ ok: true, problems: [] });
  });

  test('are a mismatch if a key or the metadata differs, but not if only their order does', async () => {
    const [sku, options] = [await createStockedProduct(shop, 9), { requestId: 'keys' }];
    const send = (lines) => shop.placeOrder({ customer, lines }, options);
    const [first, ...rest] = createEngravedLines(sku);
    getValue(await send([first, ...rest]));
    expect((await send([...rest, { ...first, quantity: 1 }, { ...first, quantity: 1 }])).replayed).toBe(true);
    expect(getOutcomeCode(await send([{ ...first, key: 'c' }, ...rest]))).toBe('request_mismatch');
    expect(getOutcomeCode(await send([{ ...first, metadata: { text: 'Cy' } }, ...rest]))).toBe(
      'request_mismatch',
    );
  });
});

describe('prices', () => {
  test('override the catalogue price only for the line with that SKU and key', async () => {
    const sku = await createStockedProduct(shop, 9);
    const lines = [
      { sku, quantity: 1 },
      { sku, key: '~sale', quantity: 2 },
    ];
    const input = { customer, lines, prices: [{ sku, key: '~sale', unitPriceMinor: 60 }] };
    const order = getValue<any>(await shop.placeOrder({ ...input, expectedTotalMinor: 220 }));
    expect(order).toMatchObject({
      currency: 'USD',
      lines: [{ unitPriceMinor: 100 }, { unitPriceMinor: 60 }],
    });
    expect(getOutcomeCode(await shop.placeOrder({ ...input, expectedTotalMinor: 300 }))).toBe(
      'price_changed',
    );
  });

  test('may use another currency if every line has a price', async () => {
    const skus = [
      await createStockedProduct(shop, 1),
      await createStockedProduct(shop, 1, { currency: 'GBP' }),
    ];
    const lines = skus.map((sku) => ({ sku, quantity: 1 }));
    const input = { customer, lines, prices: skus.map((sku) => ({ sku, key: sku, unitPriceMinor: 7 })) };
    expect(getOutcomeCode(await shop.placeOrder(input))).toBe('mixed_currencies');
    expect((await shop.placeOrder({ ...input, currency: 'eur' })).value).toMatchObject({
      currency: 'EUR',
      totalMinor: 14,
    });
  });
});

const [mug, price] = [
  { sku: 'MUG', quantity: 1 },
  { sku: 'MUG', unitPriceMinor: 1 },
];
const createLargeLine = (key) => ({ ...mug, key: `${key}`, metadata: { text: 'x'.repeat(4000) } });

test.each([
  ['a line with a price', { lines: [{ ...mug, ...price }] }, 'lines.0.unitPriceMinor: is not a known field'],
  ['a price for another SKU', { prices: [{ ...price, sku: 'CUP' }] }, 'prices: CUP matches no line'],
  [
    'a price with another key',
    { prices: [{ ...price, key: 'x' }] },
    'prices: MUG with the key x matches no line',
  ],
  [
    "a price without its line's key",
    { lines: [{ ...mug, key: 'x' }], prices: [price] },
    'prices: MUG matches no line',
  ],
  ['two prices for a line', { prices: [price, { ...price, key: 'MUG' }] }, 'prices: MUG has two prices'],
  ['a negative price', { prices: [{ ...price, unitPriceMinor: -1 }] }, 'prices.0.unitPriceMinor'],
  [
    'a currency with a line unpriced',
    { lines: [mug, { ...mug, key: 'x' }], prices: [price], currency: 'EUR' },
    'MUG with the key x has none',
  ],
  ['a currency with no prices', { currency: 'EUR' }, 'currency: needs a price for every line'],
  ['prices with lines that are not an array', { lines: 7, prices: [price] }, 'lines:'],
  [
    'two engravings under one key',
    { lines: [mug, { ...mug, metadata: { a: 1 } }] },
    'each needs its own key',
  ],
  ['metadata that is an array', { lines: [{ ...mug, metadata: [] }] }, 'lines.0.metadata: must be an object'],
  ['line metadata over 4 KiB', { lines: [{ ...mug, metadata: { a: 'x'.repeat(4096) } }] }, 'at most 4 KiB'],
  [
    'total line metadata over 256 KiB',
    { lines: Array.from({ length: 66 }, (_, key) => createLargeLine(key)) },
    'at most 256 KiB',
  ],
  [
    'a quantity that overflows across the keys of one SKU',
    { lines: [mug, { ...mug, key: 'x', quantity: 2 ** 31 - 1 }] },
    'must total at most',
  ],
])('%s is invalid_input', async (_, fields, message) => {
  expect((await shop.placeOrder({ customer, lines: [mug], ...fields })).error).toMatchObject({
    code: 'invalid_input',
    message: expect.stringContaining(message),
  });
});

describe("an order's number", () => {
  test('finds the order regardless of case, separators and confusable characters', async () => {
    const sku = await createStockedProduct(shop, 2);
    const [order, otherOrder] = [
      (await shop.placeOrder(createOrderInput(sku))).value,
      (await shop.placeOrder(createOrderInput(sku))).value,
    ];
    const { number } = order;
    expect(number).toMatch(/^([0-9A-HJKMNP-TV-Z]{4}(-|$)){3}$/);
    expect(otherOrder.number).not.toBe(number);
    const confusableNumber = number.replaceAll('-', ' ').replaceAll('0', 'o').replaceAll('1', 'l');
    for (const variant of [
      number,
      ` ${number.toLowerCase()}\t`,
      number.replaceAll('-', ''),
      confusableNumber,
    ]) {
      expect((await shop.listOrders({ number: variant })).items).toEqual([order]);
    }
    for (const query of [
      { number: number.slice(1) },
      { number: `${number}0` },
      { number, customerId: 'else' },
    ]) {
      expect((await shop.listOrders(query)).items).toEqual([]);
    }
    await expect(shop.listOrders({ number: undefined })).rejects.toMatchObject({ code: 'invalid_input' });
  });

  test('that collides is regenerated by a retry', async () => {
    const sku = await createStockedProduct(shop, 2);
    const { number: existingNumber } = getValue<any>(await shop.placeOrder(createOrderInput(sku)));
    let attemptCount = 0;
    const createMany = ({ args, query }) =>
      query(
        attemptCount++ > 0 ? args : { data: args.data.map((row) => ({ ...row, number: existingNumber })) },
      );
    const prisma: any = db.connect().$extends({ query: { order: { createMany } } });
    const order = getValue<any>(
      await db.shop({ prisma, store: 'portable' }).placeOrder(createOrderInput(sku)),
    );
    expect(attemptCount).toBe(2);
    expect((await shop.listOrders({ number: order.number })).items).toEqual([order]);
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 2, onHand: 0, moved: 0 });
  });
});
