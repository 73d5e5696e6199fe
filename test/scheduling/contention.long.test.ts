// The time for which a callback holds its row lock is under test, so these need real delays.
import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import {
  createBarrier,
  getOutcomeCode,
  createEventRecorder,
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  mapRange,
  getValue,
} from '../shop/catalogue';
import { serverTest, useDatabase } from '../support/database';

const db = useDatabase();

serverTest(
  'a command on a product that checkouts keep locking is not starved, and other products are not blocked',
  async () => {
    const shop = db.shop();
    const [hotSku, coldSku] = await mapRange(2, () => createStockedProduct(shop, 100_000));
    const [busy, state] = [createBarrier(), { checkouts: 0, isStopped: false }];
    const checkouts = mapRange(3, async () => {
      while (!state.isStopped) {
        await shop.once.run({ operation: 'checkout', input: null }, async (context) => {
          getValue(await shop.within(context).placeOrder(createOrderInput(hotSku)));
          await delay(200);
          if (++state.checkouts === 3) busy.open();
        });
      }
    });
    await busy.opened;

    for (let round = 0; round < 3; round++) {
      const before = state.checkouts;
      const receipt = shop.receiveStock({ lines: [{ sku: hotSku, quantity: 1 }] });
      expect(await Promise.race([receipt, shop.placeOrder(createOrderInput(coldSku))])).toMatchObject({
        ok: true,
      });
      getValue(await receipt);
      expect(state.checkouts - before).toBeLessThan(25);
    }
    state.isStopped = true;
    await checkouts;
    expect(await getStockTotals(db.prisma, hotSku)).toMatchObject({ onHand: 100_003 - state.checkouts });
  },
);

serverTest(
  "40 callbacks that lock two products in opposite orders all succeed, also on the application's rows",
  async () => {
    const { events, onEvent } = createEventRecorder();
    const skus = await mapRange(2, () => createStockedProduct(db.shop(), 40));
    const accounts = await mapRange(2, () => db.prisma.account.create({ data: { name: randomUUID() } }));
    const writers = [
      (shop, context, side) => shop.within(context).placeOrder(createOrderInput(skus[side])),
      (_, { tx }, side) =>
        tx.account.update({ where: { id: accounts[side]!.id }, data: { name: randomUUID() } }),
    ];

    const codes = await mapRange(2, (writerIndex) => {
      const shop = db.shop({ onEvent });
      return mapRange(40, (index) =>
        shop.once
          .run({ operation: 'both', input: null }, async (context) => {
            await writers[writerIndex]!(shop, context, index % 2);
            await delay(20);
            await writers[writerIndex]!(shop, context, 1 - (index % 2));
          })
          .then(getOutcomeCode, (error) => error.code),
      );
    });
    expect(codes.flat()).toEqual(Array(80).fill('ok'));
    expect(events).toContainEqual(expect.objectContaining({ reason: 'conflict' }));
    expect(await getStockTotals(db.prisma, skus[0])).toEqual({ orders: 40, onHand: 0, moved: 0 });
  },
);
