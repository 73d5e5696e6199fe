// A process of release 0.2.0 and one of this version on the same database.
import { join } from 'node:path';
import { provider, useDatabase } from '../support/database';
import { checkOutRelease } from '../upgrade/released';
import { getOutcomeCode, createOrderInput, createStockedProduct, getValue } from './catalogue';

const db = useDatabase();
let shop;
let releasedShop;
let sku;
beforeAll(async () => {
  const { createShop } = require(join(checkOutRelease('0.2.0'), 'src'));
  [shop, releasedShop] = [db.shop(), createShop({ prisma: db.connect({ plain: true }), provider })];
  sku = await createStockedProduct(shop, 100);
}, 120_000);

test('requests that 0.2.0 stored are replayed, and its refunds continue unchanged', async () => {
  const input = { ...createOrderInput(sku, 3), adjustments: [{ label: 'Coupon', amountMinor: -200 }] };
  const placed = await releasedShop.placeOrder(input, { requestId: 'placed' });
  expect(await shop.placeOrder(input, { requestId: 'placed' })).toEqual({ ...placed, replayed: true });
  const refunds: number[] = [];
  for (const sender of [releasedShop, shop, shop]) {
    const cancelled = await sender.cancelOrder({ orderId: placed.value.id, lines: [{ sku, quantity: 1 }] });
    refunds.push(cancelled.value.refundMinor);
  }
  expect(refunds).toEqual([33, 33, 34]);
});

test('0.2.0 throws on an order with a line adjustment instead of calculating its refund', async () => {
  const adjustments = [{ label: 'VAT', amountMinor: 20, line: { sku } }];
  const { id: orderId } = getValue<any>(await shop.placeOrder({ ...createOrderInput(sku), adjustments }));
  await expect(releasedShop.cancelOrder({ orderId }, { requestId: 'cancel' })).rejects.toThrow('lines1:');
  expect(await shop.cancelOrder({ orderId }, { requestId: 'cancel' })).toMatchObject({
    replayed: false,
    value: { refundMinor: 120 },
  });
});

test.each([
  ['cancelOrder', false],
  ['fulfilOrder', true],
])("erasure covers the data that 0.2.0's own erasure left (%s, fullScan: %s)", async (command, fullScan) => {
  const customer = { id: command, name: 'Ana Quill', email: `${command}@quill.example` };
  const runWithin = (requestId: string, send: (commands: any) => Promise<any>) =>
    releasedShop.once.run(
      { operation: 'request', input: null, requestId, scope: command },
      async (context) => {
        const verdict = await send(releasedShop.within(context));
        context.enqueue('mail', { to: customer.email, at: new Date() });
        return { verdict, at: new Date() };
      },
    );
  const placed = await runWithin('place', (commands) =>
    commands.placeOrder({ ...createOrderInput(sku), customer }),
  );
  const changed = await runWithin('change', (commands) =>
    commands[command]({ orderId: placed.value.verdict.value.id }),
  );
  expect(getOutcomeCode(changed.value.verdict)).toBe('ok');
  await releasedShop.eraseCustomer({ customerId: customer.id });
  const countCopies = async () => [
    await db.prisma.idempotencyRecord.count({ where: { scope: command, outcome: { contains: 'uill' } } }),
    await db.prisma.outboxMessage.count({ where: { scope: command, payload: { contains: 'uill' } } }),
  ];
  expect(await countCopies()).toEqual([2, 2]);
  await shop.eraseCustomer({ customerId: customer.id, fullScan });
  expect(await countCopies()).toEqual([0, 0]);
});
