import Stripe from 'stripe';
import { createStockedProduct } from '../shop/catalogue';
import { AUTHENTICATION_CARD, BANK_ACCOUNT, CARD, DECLINED_CARD, PROCESSING_CARD } from './fake-stripe';
import { OUTCOME_UNKNOWN, paymentTable, usePayments } from './support';

const fixture = usePayments();
const { db, drainRefunds, getOnHand, getOrderStatus, listRefunds } = fixture;
let fakeStripe, shop;

beforeEach(() => void ({ fakeStripe, shop } = fixture));

function runCheckout(card = CARD, quantity = 2) {
  const { sku, recipes } = fixture;
  return recipes.cardCheckout.run({ lines: [{ sku, quantity }], card }, { requestId: card, scope: sku });
}

async function findOrderId() {
  return (await db.prisma.orderLine.findFirstOrThrow({ where: { sku: fixture.sku } })).orderId;
}

async function runWithDroppedResponse() {
  fakeStripe.shouldDropResponse = () => true;
  await expect(runCheckout()).rejects.toMatchObject(OUTCOME_UNKNOWN);
  fakeStripe.shouldDropResponse = () => false;
  expect(fakeStripe.charges).toHaveLength(1);
}

test('a card is charged once, and the webhook ignores its events', async () => {
  const [{ value }, replay] = [await runCheckout(), await runCheckout()];
  await fixture.deliverEvents();
  await drainRefunds();
  expect(replay).toMatchObject({ replayed: true, value });
  expect(fakeStripe.charges).toMatchObject([{ id: value.paymentId, amount: 200, currency: 'usd' }]);
  expect([await getOrderStatus(value.orderId), await getOnHand(), listRefunds()]).toEqual(['placed', 3, []]);
});

test('a free order is confirmed without a request to Stripe', async () => {
  fixture.sku = await createStockedProduct(shop, 5, { priceMinor: 0 });
  const { value } = await runCheckout();
  expect([await getOrderStatus(value.orderId), fakeStripe.statusCodes]).toEqual(['placed', []]);
});

test.each([
  [DECLINED_CARD, { code: 'declined', reason: 'card_declined', message: 'Your card was declined.' }],
  [AUTHENTICATION_CARD, { code: 'declined', reason: 'requires_action' }],
  [BANK_ACCOUNT, { code: 'not_payable', reason: 'payment_intent_incompatible_payment_method' }],
  ['pm_unknown', { code: 'not_payable', reason: 'resource_missing' }],
])('%s is refused with its reason, and the stock is released', async (card, error) => {
  expect(await runCheckout(card)).toMatchObject({ ok: false, error });
  expect([await getOnHand(), fakeStripe.charges]).toEqual([5, []]);
});

test("an amount below Stripe's minimum is refused with its reason, and the stock is released", async () => {
  fixture.sku = await createStockedProduct(shop, 5, { priceMinor: 49 });
  expect(await runCheckout(CARD, 1)).toMatchObject({
    error: { code: 'not_payable', reason: 'amount_too_small' },
  });
  expect(await getOnHand()).toBe(5);
});

test.each([
  [true, { ok: true }, 'placed'],
  [false, { error: { code: 'declined' } }, 'cancelled'],
])(
  'a processing payment leaves the order held until it completes (success: %s)',
  async (isSuccessful, outcome, status) => {
    await expect(runCheckout(PROCESSING_CARD)).rejects.toMatchObject(OUTCOME_UNKNOWN);
    const orderId = await findOrderId();
    expect(await getOrderStatus(orderId)).toBe('pending');

    fakeStripe.completePayment([...fakeStripe.paymentIntents.values()][0], isSuccessful);
    expect(await runCheckout(PROCESSING_CARD)).toMatchObject(outcome);
    expect([await getOrderStatus(orderId), fakeStripe.paymentIntents.size]).toEqual([status, 1]);
  },
);

test.each([
  ['a key in use', new Stripe.errors.StripeInvalidRequestError({ statusCode: 409 })],
  ['a rate limit', new Stripe.errors.StripeRateLimitError({ statusCode: 400, code: 'rate_limit' })],
  ['an invalid API key', new Stripe.errors.StripeAuthenticationError({ statusCode: 401 })],
  ['a 500 that is not stored', new Stripe.errors.StripeAPIError({ statusCode: 500 })],
])('%s keeps the order held, and is retried', async (_, error) => {
  jest.spyOn(fixture.stripe.paymentIntents, 'create').mockRejectedValueOnce(error);
  await expect(runCheckout()).rejects.toMatchObject({ ...OUTCOME_UNKNOWN, cause: { type: error.type } });
  expect(await getOnHand()).toBe(3);
  expect(await runCheckout()).toMatchObject({ ok: true });
});

test('lines are refunded whether they are cancelled during the hold or after the payment', async () => {
  await runWithDroppedResponse();
  const { sku, recipes } = fixture;
  const orderId = await findOrderId();
  const cancelUnit = (requestId) =>
    recipes.cancelLines(orderId, [{ sku, quantity: 1 }], { requestId, scope: sku });
  expect(await cancelUnit('held')).toMatchObject({ value: { refundMinor: 0 } });

  const { paymentId } = (await runCheckout()).value;
  await drainRefunds();
  expect(listRefunds()).toEqual([[paymentId, 100]]);
  await cancelUnit('paid');
  await drainRefunds();
  expect(listRefunds()).toEqual([
    [paymentId, 100],
    [paymentId, 100],
  ]);
});

test('the payment is kept if staff confirm the order while the response is lost', async () => {
  await runWithDroppedResponse();
  const orderId = await findOrderId();
  await shop.confirmOrder({ orderId });

  const { value } = await runCheckout();
  await drainRefunds();
  expect([value, listRefunds()]).toEqual([{ orderId, paymentId: fakeStripe.charges[0].id }, []]);
  expect(await paymentTable.getPaymentId(db.prisma, orderId)).toBe(value.paymentId);
});

test('the payment is refunded if the hold is released while the response is lost', async () => {
  await runWithDroppedResponse();
  await fixture.expireHolds();
  await shop.releaseExpired();

  expect(await runCheckout()).toMatchObject({ error: { code: 'hold_expired' } });
  await drainRefunds();
  expect([fakeStripe.charges.length, listRefunds()]).toEqual([1, [[fakeStripe.charges[0].id, 200]]]);
});
