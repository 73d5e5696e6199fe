import { CARD } from './fake-stripe';
import { HOUR_MS, OUTCOME_UNKNOWN, usePayments } from './support';

const fixture = usePayments();
const { deliverEvent, deliverEvents, getOrderStatus, listRefunds } = fixture;
let fakeStripe, once;

const createLines = (quantity) => [{ sku: fixture.sku, quantity }];
const createRequest = (requestId) => ({ requestId, scope: fixture.sku });
const runCheckout = () =>
  fixture.recipes.cardCheckout.run({ lines: createLines(3), card: CARD }, createRequest('buy'));
const runWorker = () => require('../../examples/payments/worker').worker.runUntilIdle({ timeoutMs: 30_000 });
const listDeadLetters = async () => (await once.listDeadLetters()).items;

async function refundUnit() {
  const { orderId, paymentId } = (await runCheckout()).value;
  await fixture.recipes.cancelLines(orderId, createLines(1), createRequest('cancel'));
  await runWorker();
  return paymentId;
}

beforeEach(() => {
  ({ fakeStripe } = fixture);
  ({ once } = fixture.shop);
  // The worker's default onError.
  jest.spyOn(console, 'error').mockImplementation(() => {});
});
afterEach(() => jest.restoreAllMocks());

test('the worker finishes a checkout whose response was lost', async () => {
  fakeStripe.shouldDropResponse = () => true;
  await expect(runCheckout()).rejects.toMatchObject(OUTCOME_UNKNOWN);
  fakeStripe.shouldDropResponse = () => false;
  await runWorker();
  expect(await runCheckout()).toMatchObject({
    replayed: true,
    value: { paymentId: fakeStripe.charges[0].id },
  });
  expect(fakeStripe.charges).toHaveLength(1);
});

test('the worker releases an expired hold, and refunds its late payment', async () => {
  const { value } = await fixture.recipes.startPayment(createLines(3), createRequest('buy'));
  await fixture.expireHolds();
  await runWorker();
  const paymentId = fakeStripe.confirmInBrowser(value.clientSecret).id;
  await deliverEvents();
  await runWorker();
  expect([await getOrderStatus(value.orderId), listRefunds()]).toEqual(['cancelled', [[paymentId, 300]]]);
});

test('a refund with status failed is a dead letter immediately, and a retry creates no second refund', async () => {
  fakeStripe.refundStatus = 'failed';
  const paymentId = await refundUnit();
  const expected = [{ topic: 'refund', lastError: expect.stringContaining('expired_or_canceled_card') }];
  const deadLetters = await listDeadLetters();
  expect(deadLetters).toMatchObject(expected);

  fakeStripe.advanceTime(25 * HOUR_MS);
  await once.retryDeadLetter(deadLetters[0].id);
  await runWorker();
  expect(await listDeadLetters()).toMatchObject(expected);
  expect(listRefunds()).toEqual([[paymentId, 100]]);
  await once.discardDeadLetter(deadLetters[0].id);
  expect(await listDeadLetters()).toEqual([]);
});

test('a pending refund that fails later is one dead letter, even if its event is redelivered', async () => {
  fakeStripe.refundStatus = 'pending';
  await refundUnit();
  expect(await listDeadLetters()).toEqual([]);

  fakeStripe.failRefund(fakeStripe.refunds[0]);
  const event = fakeStripe.events.at(-1);
  expect([await deliverEvent(event), await deliverEvent(event)]).toEqual([200, 200]);
  await runWorker();
  const lastError = expect.stringContaining(fakeStripe.refunds[0].id);
  expect(await listDeadLetters()).toMatchObject([{ topic: 'refund.failed', lastError }]);
});

test.each(['before', 'after'])(
  'a 500 %s a refund is created is a dead letter, and a retry leaves one refund',
  async (when) => {
    await runCheckout();
    fakeStripe.internalError = when;
    const paymentId = await refundUnit();
    fakeStripe.internalError = undefined;
    fakeStripe.advanceTime(25 * HOUR_MS);

    await once.retryDeadLetter((await listDeadLetters())[0].id);
    await runWorker();
    expect([await listDeadLetters(), listRefunds()]).toEqual([[], [[paymentId, 100]]]);
  },
);
