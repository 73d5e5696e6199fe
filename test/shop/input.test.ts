import { randomUUID } from 'node:crypto';
import { createShop, poolConfig } from '../../src';
import { provider, useDatabase } from '../support/database';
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
const MAX_INT32 = 2_147_483_647;
let shop, sku;
beforeAll(async () => {
  shop = db.shop();
  sku = await createStockedProduct(shop, 10);
});

async function expectInvalid(path, send) {
  const recordCount = await db.prisma.idempotencyRecord.count();
  const outcome = await send();
  expect(outcome).toMatchObject({
    ok: false,
    replayed: false,
    error: { code: 'invalid_input', issues: [{ path }] },
  });
  expect(outcome.error.message).toContain(path.join('.'));
  expect(await db.prisma.idempotencyRecord.count()).toBe(recordCount);
  return outcome.error.message;
}

test.each([null, undefined, 0, -1, 1.5, NaN, Infinity, '2', 2n, MAX_INT32 + 1])(
  'a quantity of %p is invalid_input, with its path',
  async (quantity) => {
    await expectInvalid(['lines', 0, 'quantity'], () =>
      shop.placeOrder({ customer, lines: [{ sku, quantity }] }),
    );
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 0, onHand: 10, moved: 10 });
  },
);

test.each([
  ['requestId', null],
  ['requestId', ''],
  ['requestId', ' a'],
  ['requestId', 'a\u00a0'],
  ['requestId', 'a\nb'],
  ['requestId', 'x'.repeat(256)],
  ['requestId', 7],
  ['scope', undefined],
  ['scope', null],
  ['scope', ''],
  ['requestID', 'a'],
  ['signal', {}],
  ['storeRefusal', 'no'],
])(
  'the option %s: %p is invalid_input, so that a mistake cannot disable idempotency',
  async (name, value) => {
    expect(
      await expectInvalid([name], () => shop.placeOrder(createOrderInput(sku), { [name]: value })),
    ).toBeTruthy();
  },
);

test.each(['a\0b', 'a\ud800b', '\udc00'])(
  '%j is invalid_input in every string field',
  async (invalidString) => {
    const message = await expectInvalid(['customer', 'name'], () =>
      shop.placeOrder({ ...createOrderInput(sku), customer: { id: '1', name: invalidString } }),
    );
    expect(message).toMatch(/NUL|surrogate/);
    await expectInvalid(['metadata', 'a', 0], () =>
      shop.placeOrder({ ...createOrderInput(sku), metadata: { a: [invalidString] } }),
    );
    await expectInvalid(['metadata', invalidString], () =>
      shop.placeOrder({ ...createOrderInput(sku), metadata: { [invalidString]: 1 } }),
    );
    await expectInvalid(['reason'], () => shop.adjustStock({ sku, delta: 1, reason: invalidString }));
    await expectInvalid(['sku'], () =>
      shop.saveProduct({ sku: invalidString, name: 'x', priceMinor: 1, currency: 'USD' }),
    );
    await expectInvalid(['requestId'], () =>
      shop.placeOrder(createOrderInput(sku), { requestId: invalidString }),
    );
  },
);

test.each([
  ['placeOrder', undefined, []],
  ['placeOrder', { customer, lines: [] }, ['lines']],
  ['placeOrder', { ...createOrderInput('A'), expectedTotal: 1 }, ['expectedTotal']],
  ['placeOrder', { ...createOrderInput('A'), metadata: [] }, ['metadata']],
  ['placeOrder', { ...createOrderInput('A'), metadata: { at: new Date() } }, ['metadata', 'at']],
  ['placeOrder', { ...createOrderInput('A'), customer: { id: '1', email: 'ana' } }, ['customer', 'email']],
  [
    'placeOrder',
    {
      customer,
      lines: [
        { sku: 'A', quantity: MAX_INT32 },
        { sku: 'A', quantity: 1 },
      ],
    },
    ['lines'],
  ],
  ['saveProduct', { sku: 'A', name: ' ', priceMinor: 1, currency: 'USD' }, ['name']],
  ['saveProduct', { sku: 'A', name: 'x', priceMinor: 89.99, currency: 'USD' }, ['priceMinor']],
  ['saveProduct', { sku: 'A', name: 'x', priceMinor: 1, currency: '$' }, ['currency']],
  ['cancelOrder', { orderId: undefined }, ['orderId']],
  ['cancelOrder', { orderId: randomUUID(), customerId: undefined }, ['customerId']],
  ['cancelOrder', { orderId: randomUUID(), lines: undefined }, ['lines']],
  ['adjustStock', { sku: 'A', delta: 0, reason: 'x' }, ['delta']],
  ['transferStock', { lines: createOrderInput('A').lines, from: 'a', to: ' a' }, ['to']],
])('%s rejects %j', async (command, input, path) => {
  expect(await expectInvalid(path, () => shop[command](input))).toBeTruthy();
});

test('every issue is reported, and invalid input does not consume the request id', async () => {
  const otherSku = await createStockedProduct(shop, 1);
  const outcome = await shop.placeOrder(
    { customer: {}, lines: [{ sku: '', quantity: 0 }] },
    { requestId: 'free' },
  );
  expect(outcome.requestId).toBe('free');
  expect(outcome.error.issues.map((issue) => issue.path.join('.'))).toEqual([
    'customer.id',
    'lines.0.sku',
    'lines.0.quantity',
  ]);
  expect(getOutcomeCode(await shop.placeOrder(createOrderInput(otherSku), { requestId: 'free' }))).toBe('ok');
});

test('whitespace and case in the input are normalized', async () => {
  const saved = await shop.saveProduct({
    sku: ' TYPED\t',
    name: '\u00a0Mug\n',
    priceMinor: -0,
    currency: ' usd',
  });
  expect(saved.value).toEqual({
    sku: 'TYPED',
    name: 'Mug',
    priceMinor: 0,
    currency: 'USD',
    active: true,
    stockPolicy: 'strict',
  });
  await shop.receiveStock({
    lines: [{ sku: '\ufeffTYPED ', quantity: 2 }],
    location: ' main ',
    reference: '',
  });
  const { id } = getValue<any>(await shop.placeOrder(createOrderInput('TYPED')));
  expect(await shop.getStock(' TYPED')).toEqual({ onHand: 1, toShip: 1, onShelf: 2 });
  expect(await shop.getOrder(` ${id.toUpperCase()} `)).toMatchObject({ id });
});

test('a string that contains SQL or JSON syntax is stored verbatim, at the maximum length', async () => {
  const injectionString = `'); DROP TABLE "Order"; -- $1 ? \\ %_ {"a":1} NULL \\u0000 `.padEnd(255, '語');
  await createStockedProduct(shop, 1, { sku: injectionString, name: injectionString });
  const options = { requestId: injectionString, scope: injectionString };
  const input = {
    customer: { id: injectionString, name: `a\tb\u001f\u001e\n${injectionString.slice(0, 200)}` },
    lines: [{ sku: injectionString, quantity: 1 }],
  };
  const order = getValue<any>(await shop.placeOrder(input, options));

  expect(order).toMatchObject({
    customer: input.customer,
    lines: [{ sku: injectionString, name: injectionString }],
  });
  expect(await shop.listOrders({ customerId: injectionString })).toEqual({
    items: [order],
    nextCursor: null,
  });
  expect(await shop.placeOrder(input, options)).toMatchObject({ replayed: true, value: order });
});

test('a command accepts 1,000 lines, and rejects more without reading them', async () => {
  const skus = await mapRange(1000, () => createStockedProduct(shop, 0));
  const lines = skus.map((lineSku) => ({ sku: lineSku, quantity: 1 }));
  getValue(await shop.receiveStock({ lines }));
  const order = getValue<any>(await shop.placeOrder({ customer, lines }));
  expect(getValue<any>(await shop.cancelOrder({ orderId: order.id })).amountMinor).toBe(100_000);

  const guardedLines = Object.defineProperty(Array(1001), 0, {
    get: () => expect('a line was read').toBe(''),
  });
  expect(await expectInvalid(['lines'], () => shop.placeOrder({ customer, lines: guardedLines }))).toContain(
    '1000',
  );
}, 180_000);

test('metadata is limited to 16 KiB, measured in bytes', async () => {
  const otherSku = await createStockedProduct(shop, 1);
  const createMetadata = (byteCount) => ({ a: 'é'.repeat(100) + 'x'.repeat(byteCount - 208) });
  expect(
    await expectInvalid(['metadata'], () =>
      shop.placeOrder({ ...createOrderInput(otherSku), metadata: createMetadata(16_385) }),
    ),
  ).toContain('16 KiB');
  expect(
    getOutcomeCode(
      await shop.placeOrder({ ...createOrderInput(otherSku), metadata: createMetadata(16_384) }),
    ),
  ).toBe('ok');
});

test('a stock level or a total that would overflow is a refusal that names the field', async () => {
  const fullSku = await createStockedProduct(shop, MAX_INT32, { priceMinor: Number.MAX_SAFE_INTEGER });
  const createLimitError = (field, limit) => ({ code: 'limit_exceeded', field, limit });
  const order = getValue<any>(await shop.placeOrder(createOrderInput(fullSku)));

  expect(await shop.getOrder(order.id)).toMatchObject({ totalMinor: Number.MAX_SAFE_INTEGER });
  expect((await shop.placeOrder(createOrderInput(fullSku, 2))).error).toMatchObject(
    createLimitError('totalMinor', Number.MAX_SAFE_INTEGER),
  );
  expect((await shop.receiveStock({ lines: [{ sku: fullSku, quantity: 1 }] })).error).toMatchObject(
    createLimitError('quantity', MAX_INT32),
  );
  expect((await shop.adjustStock({ sku: fullSku, delta: 1, reason: 'x' })).error).toMatchObject(
    createLimitError('delta', MAX_INT32),
  );
  expect(getOutcomeCode(await shop.cancelOrder({ orderId: order.id }))).toBe('ok');
});

test.each([
  ['getOrder', [undefined]],
  ['getOrder', [randomUUID(), { customerId: undefined }]],
  ['getStock', [null]],
  ['listOrders', [{ customerId: undefined }]],
  ['listOrders', [{ customer: '1' }]],
  ['listOrders', [{ cursor: 'x' }]],
  ['listOrders', [{ limit: 501 }]],
  ['listOrders', [{ placedFrom: '01/02/2024' }]],
  ['listMovements', [{ orderId: undefined }]],
])('%s throws invalid_input for %j', async (query, args) => {
  await expect(shop[query](...args)).rejects.toMatchObject({ code: 'invalid_input' });
});

test('invalid settings throw an error that names the setting', () => {
  const createFactory = (settings) => () => createShop({ prisma: db.prisma, provider, ...settings });
  expect(createFactory({ provider: 'postgres' })).toThrow(/provider.*postgresql/);
  expect(createFactory({ prisma: undefined })).toThrow(/prisma: must be a PrismaClient/);
  expect(createFactory({ timeout: 5 })).toThrow(/timeout: is not a known field/);
  expect(() => poolConfig(undefined)).toThrow(/DATABASE_URL/);
  expect(() => poolConfig('http://user:secret@host')).toThrow(/^((?!secret).)*$/);
});

test('names with any escaped character are stored unchanged in an order of several lines', async () => {
  const shop = db.shop();
  const names = [
    'a\tb\nc\r\b\fd',
    'a\u0001\u001f\u2028b',
    String.raw`\n \\n \u0041 \"`,
    'NULL',
    '{a,"b"}',
    '😀',
  ];
  const skus = names.map((_, index) => `escapes-${index}`);
  for (const [index, sku] of skus.entries())
    await shop.saveProduct({
      sku,
      name: names[index]!,
      priceMinor: 1,
      currency: 'USD',
      stockPolicy: 'untracked',
    });
  await shop.placeOrder({ customer, lines: skus.map((sku) => ({ sku, quantity: 1 })) });
  const lines = await db.prisma.orderLine.findMany({ where: { sku: { in: skus } }, orderBy: { sku: 'asc' } });
  expect(lines.map(({ name }) => name)).toEqual(names);
});
