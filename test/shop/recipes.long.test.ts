import { loadBlock } from '../docs/load-block';
import { useDatabase } from '../support/database';
import { getOutcomeCode, createOrderInput, createStockedProduct, getValue } from './catalogue';

const db = useDatabase();

const GUIDE = 'docs/guides/shop.md';

test('the recipe loads 5,000 products with their stock, and a second run loads only what was refused', async () => {
  const { loadCatalogue } = loadBlock(GUIDE, 'scripts/load-catalogue.ts');
  const shop = db.shop();
  const rows = Array.from({ length: 5000 }, (_, index) => ({
    sku: `P${index}`,
    name: `Product ${index}`,
    priceMinor: index,
    currency: 'USD',
    stock: index % 5,
    ...(index % 1000 === 0 && { stockPolicy: 'untracked' }),
  }));
  const readTotals = async () => [
    await db.prisma.product.count(),
    await db.prisma.stockMovement.count(),
    (await db.prisma.stockLevel.aggregate({ _sum: { onHand: true } }))['_sum'].onHand,
  ];

  const refused = await loadCatalogue(
    shop,
    rows.with(7, { ...rows[7], stock: -1 }).with(8, { ...rows[8], name: '' }),
  );
  expect(refused.map(({ sku, error }) => [sku, error.code])).toEqual([
    ['P7', 'invalid_input'],
    ['P8', 'invalid_input'],
  ]);
  expect(await readTotals()).toEqual([4999, 3998, 9995]);

  // The product is then sold out, so only its request id prevents a second count of 4 with `expected: 0`.
  const order = await shop.placeOrder(createOrderInput('P4', 4));
  expect(getOutcomeCode(order.ok ? await shop.fulfilOrder({ orderId: order.value.id }) : order)).toBe('ok');
  expect(
    await loadCatalogue(shop, rows.with(9, { ...rows[9], priceMinor: 1, stock: 99 }).toReversed()),
  ).toEqual([]);
  expect(await readTotals()).toEqual([5000, 4001, 9996]);
  expect(await shop.audit()).toEqual({ ok: true, problems: [] });
}, 600_000);

describe('the recipe that syncs stock from a file', () => {
  const { syncStock } = loadBlock(GUIDE, 'scripts/sync-stock.ts');

  test("applies each week's file once, preserves sold stock, and reports the rows that it cannot apply", async () => {
    const shop = db.shop();
    const [mug, cup] = [await createStockedProduct(shop, 10), await createStockedProduct(shop, 0)];
    const { id: orderId } = getValue(await shop.placeOrder(createOrderInput(mug, 3)));
    const createCsv = (mugCount: number) =>
      `\uFEFFSKU,Stock\r\n${mug}, ${mugCount}\r\n,\r\n${cup},4\r\nGONE,1\r\n`;
    const unknownProductRefusal = { sku: 'GONE', code: 'unknown_product' };

    const first = await syncStock(shop, 'week-1', createCsv(2));
    expect(first).toMatchObject({ applied: 1, skipped: 0 });
    expect(new Set(first.refused)).toEqual(
      new Set([unknownProductRefusal, { sku: mug, code: 'count_below_to_ship' }]),
    );
    expect(await syncStock(shop, 'week-1', createCsv(8))).toEqual({
      applied: 1,
      skipped: 1,
      refused: [unknownProductRefusal],
    });
    expect(await shop.getStock(mug)).toEqual({ onHand: 5, toShip: 3, onShelf: 8 });

    getValue(await shop.fulfilOrder({ orderId }));
    expect(await syncStock(shop, 'week-1', createCsv(8))).toMatchObject({ applied: 0, skipped: 2 });
    expect(await shop.getStock(mug)).toMatchObject({ onShelf: 5 });
    expect(await syncStock(shop, 'week-2', createCsv(8))).toMatchObject({ applied: 2, skipped: 0 });
    expect(await shop.getStock(mug)).toMatchObject({ onShelf: 8 });

    await syncStock(shop, 'week-2', `sku;stock\n${mug};6`, { location: 'paris', delimiter: ';' });
    expect((await shop.listProducts({ skus: [mug] })).items[0]!.totalStock.onHand).toBe(14);
  });

  test.each(['B,', 'B,1.000', 'B,"1,000"', 'B,-1', 'A,2', ',2'])(
    'changes nothing if the file has the row %s',
    async (row) => {
      const shop = db.shop();
      const sku = await createStockedProduct(shop, 10);
      await expect(syncStock(shop, 'malformed', `sku,stock\n${sku},1\nA,1\n${row}`)).rejects.toThrow(
        'Each row needs',
      );
      expect(await shop.getStock(sku)).toMatchObject({ onHand: 10 });
    },
  );
});
