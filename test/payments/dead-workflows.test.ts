import { CARD } from './fake-stripe';
import { OUTCOME_UNKNOWN, usePayments } from './support';

const fixture = usePayments();
const { getOnHand, getOrderStatus } = fixture;

function runCheckout() {
  const { sku, recipes } = fixture;
  return recipes.cardCheckout.run(
    { lines: [{ sku, quantity: 2 }], card: CARD },
    { requestId: sku, scope: 'ana' },
  );
}

/** Runs a checkout that must become a dead letter with its stock still held, and returns the dead letter. */
async function runUntilDead() {
  await expect(runCheckout()).rejects.toMatchObject(OUTCOME_UNKNOWN);
  const { items } = await fixture.shop.once.listDeadLetters();
  expect([items, await getOnHand()]).toMatchObject([[{ topic: 'cardCheckout' }], 3]);
  return items[0];
}

test("a 400 caused by the integration is a dead letter with Stripe's message, not a decline", async () => {
  const { APP_URL } = process.env;
  delete process.env.APP_URL;
  const deadLetter = await runUntilDead().finally(() => (process.env.APP_URL = APP_URL));
  expect(deadLetter.lastError).toContain('return_url');

  await fixture.shop.once.retryDeadLetter(deadLetter.id);
  expect([await runCheckout(), fixture.fakeStripe.charges]).toMatchObject([{ ok: true }, [{ amount: 200 }]]);
});

test('a stored 500 after the charge is a dead letter, which resolve finishes without a second charge', async () => {
  const { fakeStripe, recipes } = fixture;
  fakeStripe.internalError = 'after';
  const deadLetter = await runUntilDead();
  const { id: paymentId } = fakeStripe.charges.find(({ key }) => key === deadLetter.workflow.idempotencyKey)!;

  await recipes.cardCheckout.resolve(deadLetter.id, 'pay', { ok: true, value: paymentId });
  const { value } = await runCheckout();
  expect([value.paymentId, await getOrderStatus(value.orderId)]).toEqual([paymentId, 'placed']);
  expect(fakeStripe.statusCodes).toEqual([500]);
});

test('a stored 500 before the charge is a dead letter, and resolving it with a refusal releases the stock', async () => {
  fixture.fakeStripe.internalError = 'before';
  const deadLetter = await runUntilDead();
  const refusal = fixture.recipes.createRefusal('declined', 'api_error', 'The payment failed.');

  await fixture.recipes.cardCheckout.resolve(deadLetter.id, 'pay', refusal);
  expect([await runCheckout(), await getOnHand()]).toMatchObject([refusal, 5]);
});
