import { runSql } from '../support/create-database';
import { provider, serverTest, useDatabase } from '../support/database';
import { createOrderInput, sql, createStockedProduct, mapRange, getValue } from './catalogue';

const db = useDatabase();
let shop;
beforeAll(() => void (shop = db.shop()));

serverTest('audit reports no false positive under concurrent writes', async () => {
  const skus = await mapRange(3, () => createStockedProduct(shop, 1_000_000));
  const state = { running: true, written: 0 };
  const traffic = mapRange(6, async (index) => {
    while (state.running) {
      const orderId = getValue<any>(await shop.placeOrder(createOrderInput(skus[index % 3], 2))).id;
      await shop[index % 2 ? 'cancelOrder' : 'fulfilOrder']({ orderId });
      state.written++;
    }
  });
  try {
    for (let overlapCount = 0; overlapCount < 5;) {
      const writtenBefore = state.written;
      expect(await db.shop({ prisma: db.prisma }).audit()).toEqual({ ok: true, problems: [] });
      if (state.written > writtenBefore) overlapCount++;
    }
  } finally {
    state.running = false;
    await traffic;
  }
});

test('audit reads more than one page, and reports its progress', async () => {
  const sku = await createStockedProduct(shop, 2100);
  for (let round = 0; round < 21; round++) await mapRange(100, () => shop.placeOrder(createOrderInput(sku)));
  const rowCounts: number[] = [];
  expect(await shop.audit({ onProgress: (progress) => rowCounts.push(progress.rows) })).toEqual({
    ok: true,
    problems: [],
  });
  expect(rowCounts.at(-1)).toBeGreaterThan(3 * 2100);
}, 240_000);

const orderMovement = `WHERE "orderId" = :order AND kind = 'order'`;

test.each([
  [`UPDATE "StockLevel" SET "onHand" = 9 WHERE sku = :sku`, ['on_hand_mismatch']],
  [`UPDATE "StockLevel" SET "toShip" = 0 WHERE sku = :sku`, ['to_ship_mismatch']],
  [`UPDATE "StockMovement" SET "onHandAfter" = 1 ${orderMovement}`, ['balance_mismatch']],
  [
    `UPDATE "StockMovement" SET delta = -1 ${orderMovement}`,
    ['balance_mismatch', 'movements_mismatch', 'on_hand_mismatch'],
  ],
  [`DELETE FROM "StockMovement" ${orderMovement}`, ['movements_mismatch', 'on_hand_mismatch']],
  [
    `DELETE FROM "StockMovement" WHERE sku = :sku AND kind = 'receipt'`,
    ['balance_mismatch', 'on_hand_mismatch'],
  ],
  [`UPDATE "Order" SET "totalMinor" = 1 WHERE id = :order`, ['total_mismatch']],
  [`UPDATE "Order" SET adjustments = 'ten percent off' WHERE id = :order`, ['unreadable_order']],
  [`UPDATE "Order" SET status = 'cancelled' WHERE id = :order`, ['status_mismatch']],
  [`UPDATE "OrderLine" SET "unitPriceMinor" = 1 WHERE sku = :sku`, ['total_mismatch']],
  [`UPDATE "OrderLine" SET cancelled = 1 WHERE sku = :sku`, ['movements_mismatch', 'to_ship_mismatch']],
  [`UPDATE "OrderLine" SET fulfilled = 1 WHERE sku = :sku`, ['to_ship_mismatch']],
  [
    `DELETE FROM "OrderLine" WHERE sku = :sku`,
    ['movements_mismatch', 'status_mismatch', 'to_ship_mismatch', 'total_mismatch'],
  ],
])('audit finds %s', async (corruptingSql, codes) => {
  const sku = await createStockedProduct(shop, 10);
  const orderId = getValue<any>(await shop.placeOrder(createOrderInput(sku, 3))).id;
  await runSql(db.url, sql(corruptingSql).replace(':sku', `'${sku}'`).replace(':order', `'${orderId}'`));

  const { ok, problems } = await shop.audit();
  const matchingProblems = problems.filter((problem) => problem.sku === sku || problem.orderId === orderId);
  expect([ok, matchingProblems.map((problem) => problem.code).toSorted()]).toEqual([false, codes]);
});

test('audit finds a dropped constraint, and the invalid counts that it allowed', async () => {
  const sku = await createStockedProduct(shop, 1);
  await shop.placeOrder(createOrderInput(sku));
  const name = provider === 'postgresql' ? '"OrderLine_returned_check"' : 'OrderLine_returned_check';
  await runSql(
    db.url,
    sql(`ALTER TABLE "OrderLine" DROP CONSTRAINT ${name}`),
    sql(`UPDATE "OrderLine" SET returned = 1 WHERE sku = '${sku}'`),
  );

  expect((await shop.audit()).problems).toEqual(
    expect.arrayContaining([
      { code: 'missing_constraint', message: expect.stringContaining('OrderLine_returned_check') },
      expect.objectContaining({ code: 'impossible_counts', sku }),
    ]),
  );
});
