import { createStockedProduct, mapRange } from '../shop/catalogue';
import { CARD } from './fake-stripe';
import { HOUR_MS, usePayments } from './support';

const fixture = usePayments();
const { deliverEvents, drainRefunds, getOrderStatus, listRefunds } = fixture;
let fakeStripe, shop, orderId, paymentId;

const createLines = (quantity) => [{ sku: fixture.sku, quantity }];
const createRequest = (requestId) => ({ requestId, scope: fixture.sku });
const cancelUnit = () => fixture.recipes.cancelLines(orderId, createLines(1), createRequest('cancel'));

async function payInBrowser() {
  const { value } = await fixture.recipes.startPayment(createLines(3), createRequest('buy'));
  ({ orderId } = value);
  paymentId = fakeStripe.confirmInBrowser(value.clientSecret).id;
  await deliverEvents();
}

async function refundWithDroppedResponse() {
  await mapRange(2, cancelUnit);
  fakeStripe.shouldDropResponse = (method) => method === 'POST';
  expect(await drainRefunds()).toMatchObject({ failed: 1 });
  fakeStripe.shouldDropResponse = () => false;
  expect(listRefunds()).toEqual([[paymentId, 100]]);
}

beforeEach(async () => {
  ({ fakeStripe, shop } = fixture);
  await payInBrowser();
});

test.each([1, 25])(
  'a partial refund whose response was lost is not repeated %i hours later',
  async (hours) => {
    await refundWithDroppedResponse();
    fakeStripe.advanceTime(hours * HOUR_MS);
    expect(await drainRefunds()).toMatchObject({ delivered: 1 });
    await deliverEvents();
    expect([await getOrderStatus(orderId), listRefunds()]).toEqual(['placed', [[paymentId, 100]]]);
  },
);

test('retryDeadLetter does not repeat a refund whose key was pruned, even one beyond the first page', async () => {
  await refundWithDroppedResponse();
  fakeStripe.isUnavailable = true;
  expect(await drainRefunds({ maxAttempts: 2 })).toMatchObject({ dead: 1 });
  fakeStripe.isUnavailable = false;
  fakeStripe.advanceTime(25 * HOUR_MS);
  await mapRange(10, () => fixture.stripe.refunds.create({ payment_intent: paymentId, amount: 1 }));

  await shop.once.retryDeadLetter((await shop.once.listDeadLetters()).items[0].id);
  expect(await drainRefunds()).toMatchObject({ delivered: 1 });
  expect(listRefunds().filter(([, amount]) => amount === 100)).toHaveLength(1);
});

test('a payment that was already refunded in the Dashboard counts as delivered', async () => {
  await cancelUnit();
  await fixture.stripe.refunds.create({ payment_intent: paymentId });
  expect(await drainRefunds()).toMatchObject({ delivered: 1 });
  expect(listRefunds()).toEqual([[paymentId, 300]]);
});

test("a customer cannot cancel another customer's lines", async () => {
  const outcome = await fixture.recipes.cancelLines(orderId, createLines(1), {
    requestId: 'cancel',
    scope: 'bo',
  });
  expect(outcome).toMatchObject({ error: { code: 'order_not_found' } });
  expect(await drainRefunds()).toMatchObject({ delivered: 0 });
});

test.each([
  ['JPY', 500, 1500, 500],
  ['HUF', 50_050, 150_150, 50_050],
  ['ISK', 500, 150_000, 50_000],
  ['UGX', 5000, 1_500_000, 500_000],
  ['MGA', 500_050, 15_001, 5000],
  ['KWD', 5124, 15_370, 5120],
])(
  '3 units at %s %i minor units are charged as %i, and one is refunded as %i',
  async (currency, priceMinor, chargeAmount, refundAmount) => {
    fixture.sku = await createStockedProduct(shop, 6, { currency, priceMinor });
    await payInBrowser();
    await cancelUnit();
    const cart = { lines: createLines(3), card: CARD };
    expect(await fixture.recipes.cardCheckout.run(cart, createRequest('card'))).toMatchObject({ ok: true });
    await drainRefunds();

    const charge = { amount: chargeAmount, currency: currency.toLowerCase() };
    expect(fakeStripe.charges.slice(1)).toMatchObject([charge, charge]);
    expect([await getOrderStatus(orderId), listRefunds()]).toEqual(['placed', [[paymentId, refundAmount]]]);
  },
);
