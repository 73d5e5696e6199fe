import { randomUUID } from 'node:crypto';
import { useDatabase } from '../support/database';
import { getOutcomeCode, customer, createStockedProduct, mapRange, getValue, listAll } from './catalogue';

const db = useDatabase();
let shop;
beforeAll(() => void (shop = db.shop()));

/** Saves a product with the given quantity at each location, and returns its SKU. */
async function createProduct(quantities: Record<string, number>, fields = {}): Promise<string> {
  const sku = await createStockedProduct(shop, 0, fields);
  for (const [location, quantity] of Object.entries(quantities))
    getValue(await shop.receiveStock({ lines: [{ sku, quantity }], location }));
  return sku;
}

const placeOrder = (skus: string[], quantity: number, locations: unknown, options = {}) =>
  shop.placeOrder({ customer, lines: skus.map((sku) => ({ sku, quantity })), locations }, options);

describe('placeOrder with locations', () => {
  test('uses the first location that can fill the whole order, and never splits it', async () => {
    const skus = [
      await createProduct({ berlin: 3, paris: 3, rome: 3 }),
      await createProduct({ berlin: 1, paris: 3, rome: 3 }),
      await createProduct({}, { stockPolicy: 'untracked' }),
    ];
    const locations = ['oslo', 'berlin', 'rome', 'paris'];
    const request = { requestId: randomUUID() };
    const first = await placeOrder(skus, 2, locations, request);
    expect(first.value.location).toBe('rome');
    expect(await placeOrder(skus, 2, locations, request)).toEqual({ ...first, replayed: true });
    expect(getOutcomeCode(await placeOrder(skus, 2, locations.toReversed(), request))).toBe(
      'request_mismatch',
    );
    expect((await placeOrder(skus, 2, locations)).value.location).toBe('paris');
    expect((await placeOrder(skus, 2, ['berlin', 'paris', 'rome'])).error).toMatchObject({
      code: 'insufficient_stock',
      shortages: [{ sku: skus[1], requested: 2, available: 1 }],
    });
  });

  test('backorders only if no location can fill the order', async () => {
    const skus = [
      await createProduct({ paris: 1 }, { stockPolicy: 'backorder' }),
      await createProduct({ berlin: 5, paris: 5 }),
    ];
    const placeAndGetLocation = async () =>
      (await placeOrder(skus, 1, ['oslo', 'berlin', 'paris'])).value.location;
    expect([await placeAndGetLocation(), await placeAndGetLocation()]).toEqual(['paris', 'berlin']);
  });

  test('sells each unit once when two shops list the locations in opposite orders', async () => {
    const lines = [{ sku: await createProduct({ berlin: 5, paris: 5 }), quantity: 1 }];
    const otherShop = db.shop();
    const outcomes = await mapRange(16, (index) =>
      index % 2
        ? shop.placeOrder({ customer, lines, locations: ['berlin', 'paris'] })
        : otherShop.placeOrder({ customer, lines, locations: ['paris', 'berlin'] }),
    );
    expect(outcomes.filter(({ ok }) => ok)).toHaveLength(10);
    expect(await shop.audit()).toEqual({ ok: true, problems: [] });
  });

  test.each([{ locations: [] }, { locations: 'berlin' }, { locations: ['berlin'], location: 'main' }])(
    'rejects %j',
    async (fields) => {
      const outcome = await shop.placeOrder({ customer, lines: [{ sku: 'MUG', quantity: 1 }], ...fields });
      expect(outcome.error).toMatchObject({
        code: 'invalid_input',
        message: expect.stringContaining('locations'),
      });
    },
  );
});

test('listProducts sums stock over all locations, and filters by that sum', async () => {
  const skus = [
    await createProduct({ berlin: 3, paris: 4 }, { sku: 'low-a' }),
    await createProduct({}, { sku: 'low-b' }),
    await createProduct({}, { sku: 'low-c', stockPolicy: 'untracked' }),
    await createProduct({ paris: 1 }, { sku: 'low-d', stockPolicy: 'backorder' }),
  ];
  getValue(await placeOrder(['low-a'], 1, ['paris']));
  getValue(await placeOrder(['low-d'], 3, ['paris']));
  expect((await shop.listProducts({ skus, location: 'berlin', maxTotalOnHand: 6 })).items[0]).toMatchObject({
    stock: { onHand: 3, toShip: 0, onShelf: 3 },
    totalStock: { onHand: 6, toShip: 1, onShelf: 7 },
  });
  const listLowSkus = async (maxTotalOnHand: number) =>
    (await listAll(shop.listProducts, { skus, maxTotalOnHand, limit: 1 })).map(({ sku }) => sku);
  expect(await listLowSkus(6)).toEqual(['low-a', 'low-b', 'low-d']);
  expect(await listLowSkus(5)).toEqual(['low-b', 'low-d']);
  expect(await listLowSkus(-1)).toEqual(['low-d']);
});

test.each(['sql', 'portable'] as const)(
  'maxTotalOnHand finds sparse matches in a large catalogue (%s)',
  async (store) => {
    const skus = Array.from({ length: 600 }, (_, index) => `${store}-${1000 + index}`);
    const product = { name: 'Mug', priceMinor: 1, currency: 'USD', active: true };
    await db.prisma.product.createMany({ data: skus.map((sku) => ({ sku, ...product })) });
    const lowSkus = [skus[0], skus[499], skus[500], skus[599]];
    getValue(
      await shop.receiveStock({
        lines: skus.map((sku) => ({ sku, quantity: lowSkus.includes(sku) ? 1 : 2 })),
      }),
    );
    const { listProducts } = store === 'portable' ? db.shop({ store }) : shop;
    const products = await listAll(listProducts, { skus, maxTotalOnHand: 1, limit: 3 });
    expect(products.map(({ sku, totalStock }) => [sku, totalStock.onHand])).toEqual(
      lowSkus.map((sku) => [sku, 1]),
    );
  },
);

test('listStockLevels returns each level once, by SKU and location, at any page size', async () => {
  const skus = [
    await createProduct({ é: 3, b: 2, C: 1 }, { sku: 'level-B' }),
    await createProduct({ b: 4 }, { sku: 'level-a' }),
  ];
  await createProduct({ b: 5, C: 6 }, { sku: 'level-é' });
  const listQuantities = async (query) =>
    (await listAll(shop.listStockLevels, query)).map(({ onHand }) => onHand);
  for (const limit of [1, 2, 3, 4]) expect(await listQuantities({ skus, limit })).toEqual([1, 2, 3, 4]);
  expect(await listQuantities({ locations: ['b', 'C'], limit: 1 })).toEqual([1, 2, 4, 6, 5]);
  expect(await shop.listStockLevels({ skus, locations: ['é'] })).toEqual({
    items: [{ sku: 'level-B', location: 'é', onHand: 3, toShip: 0, onShelf: 3 }],
    nextCursor: null,
  });
  expect([await listQuantities({ skus: [] }), await listQuantities({ locations: [] })]).toEqual([[], []]);
  await expect(shop.listStockLevels({ cursor: 'level-B' })).rejects.toMatchObject({ code: 'invalid_input' });
});
