import { randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import { createStockedProduct, mapRange } from '../shop/catalogue';
import { BANK_ACCOUNT } from './fake-stripe';
import { paymentTable, usePayments } from './support';

const fixture = usePayments();
const { db, deliverEvent, deliverEvents, drainRefunds, getOnHand, getOrderStatus, listRefunds } = fixture;
let fakeStripe, shop, orderId, clientSecret;

function startPayment(quantity = 3) {
  const { sku, recipes } = fixture;
  return recipes.startPayment([{ sku, quantity }], { requestId: sku, scope: 'ana' });
}

/** Pays a PaymentIntent that the checkout did not create, and returns its id. */
async function createPayment(parameters = {}): Promise<string> {
  const defaults = { amount: 300, currency: 'usd', metadata: { orderId } };
  const { client_secret } = await fixture.stripe.paymentIntents.create({ ...defaults, ...parameters });
  return fakeStripe.confirmInBrowser(client_secret).id;
}

async function expectFinalState(status, refunds) {
  expect(await drainRefunds()).toMatchObject({ failed: 0, dead: 0 });
  expect([await getOrderStatus(orderId), listRefunds()]).toEqual([status, refunds]);
}

beforeEach(async () => {
  ({ fakeStripe, shop } = fixture);
  ({ orderId, clientSecret } = (await startPayment()).value);
});

describe('the checkout', () => {
  test('returns the same client_secret on a replay, and stores it in no table', async () => {
    expect(await startPayment()).toMatchObject({ replayed: true, value: { orderId, clientSecret } });
    const [intent, ...otherIntents] = fakeStripe.paymentIntents.values();
    expect([intent.client_secret, otherIntents]).toEqual([clientSecret, []]);

    const modelNames = Object.keys(db.prisma).filter((name) => db.prisma[name]?.findMany);
    const rows = await Promise.all(modelNames.map((name) => db.prisma[name].findMany()));
    const dump = inspect(rows, { depth: null, maxArrayLength: null, maxStringLength: null });
    expect(dump).toContain(intent.id);
    expect(dump).not.toContain(clientSecret);
  });

  test('does not accept a bank debit, which would outlast the hold', () => {
    expect(() => fakeStripe.confirmInBrowser(clientSecret, BANK_ACCOUNT)).toThrow('not allowed');
  });

  test('confirms a free order without a PaymentIntent', async () => {
    fixture.sku = await createStockedProduct(shop, 5, { priceMinor: 0 });
    const { value } = await startPayment();
    expect([await getOrderStatus(value.orderId), value.clientSecret]).toEqual(['placed', null]);
    expect(fakeStripe.paymentIntents.size).toBe(1);
  });

  test("refuses an amount below Stripe's minimum, and releases the stock", async () => {
    fixture.sku = await createStockedProduct(shop, 5, { priceMinor: 49 });
    expect(await startPayment(1)).toMatchObject({
      error: { code: 'not_payable', reason: 'amount_too_small' },
    });
    expect(await getOnHand()).toBe(5);
  });
});

describe('the webhook', () => {
  const payOrder = (): string => fakeStripe.confirmInBrowser(clientSecret).id;

  test('rejects an invalid or stale signature', async () => {
    payOrder();
    const event = fakeStripe.events.at(-1);
    expect(await deliverEvent(event, { secret: 'whsec_other' })).toBe(400);
    expect(await deliverEvent(event, { timestamp: 1 })).toBe(400);
    await expectFinalState('pending', []);
  });

  test('applies a payment once, given concurrent duplicates, a changed body and a pruned record', async () => {
    payOrder();
    const [chargeEvent, event] = fakeStripe.events;
    const changedEvent = { ...event, data: { object: { ...event.data.object, description: 'New' } } };
    const events = [event, event, changedEvent, chargeEvent];
    expect(await mapRange(4, (index) => deliverEvent(events[index]))).toEqual([200, 200, 200, 200]);
    await shop.once.prune({ before: new Date('2999-01-01') });
    expect(await deliverEvent(event)).toBe(200);
    await expectFinalState('placed', []);
  });

  test.each(['in order', 'reversed'] as const)(
    'cancels a fully refunded order, with events %s',
    async (order) => {
      const paymentId = payOrder();
      await fixture.stripe.refunds.create({ payment_intent: paymentId });
      await deliverEvents(order);
      await expectFinalState('cancelled', [[paymentId, 300]]);
      expect(await getOnHand()).toBe(5);
    },
  );

  test("refunds a second payment, and that refund's event does not cancel the order", async () => {
    payOrder();
    const secondPaymentId = await createPayment();
    await deliverEvents();
    await drainRefunds();
    await deliverEvents();
    await expectFinalState('placed', [[secondPaymentId, 300]]);
  });

  test('keeps one of several concurrent payments, even if staff have confirmed the order', async () => {
    await shop.confirmOrder({ orderId });
    const paymentIds = [payOrder(), ...(await mapRange(3, () => createPayment()))];
    const statusCodes = await Promise.all(fakeStripe.events.map((event) => deliverEvent(event)));
    expect(new Set(statusCodes)).toEqual(new Set([200]));
    await drainRefunds();
    const keptId = await paymentTable.getPaymentId(db.prisma, orderId);
    expect([keptId, ...listRefunds().map(([id]) => id)].sort()).toEqual(paymentIds.sort());
  });

  test.each([
    [false, 'placed'],
    [true, 'cancelled'],
  ])('after the hold expires (released: %s), a payment leaves the order %s', async (isReleased, status) => {
    await fixture.expireHolds();
    if (isReleased) await shop.releaseExpired();
    const paymentId = payOrder();
    await deliverEvents();
    await expectFinalState(status, isReleased ? [[paymentId, 300]] : []);
  });

  test('refunds only the lines that were cancelled during the hold', async () => {
    await shop.cancelOrder({ orderId, lines: [{ sku: fixture.sku, quantity: 1 }] });
    const paymentId = payOrder();
    await deliverEvents();
    await expectFinalState('placed', [[paymentId, 100]]);
  });

  test.each([{ amount: 299 }, { amount: 300, currency: 'eur' }])(
    'refunds a payment of %j',
    async (parameters) => {
      const paymentId = await createPayment(parameters);
      await deliverEvents();
      await expectFinalState('pending', [[paymentId, parameters.amount]]);
    },
  );

  test('ignores a payment without orderId, and does not acknowledge one for an unknown order', async () => {
    await createPayment({ metadata: {} });
    await deliverEvents();
    await createPayment({ metadata: { orderId: randomUUID() } });
    await expect(deliverEvent(fakeStripe.events.at(-1))).rejects.toThrow('unknown order');
    await expectFinalState('pending', []);
  });
});
