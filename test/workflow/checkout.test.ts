import { AsyncLocalStorage } from 'node:async_hooks';
import { CARD, DECLINED_CARD, createStripeClient } from '../payments/fake-stripe';
import { createBarrier, createStockedProduct, getStockTotals, mapRange } from '../shop/catalogue';
import { prisma8, useDatabase } from '../support/database';
import { defineCheckout } from './checkout';
import { ageWorkflows, expectPaidOnce, HOUR_MS, EMPTY_REPORT, OUTCOME_UNKNOWN, useStripe } from './support';

const db = useDatabase();
const provider = useStripe();
let shop, checkout, cart, request, requestKey, fakeStripe;

beforeAll(() => void (shop = db.shop()));
beforeEach(async () => {
  await db.prisma.outboxMessage.deleteMany();
  await db.prisma.onceWorkflow.deleteMany();
  ({ fakeStripe } = provider);
  checkout = defineCheckout(shop, provider.stripe);
  cart = { sku: await createStockedProduct(shop, 5), quantity: 2, card: CARD };
  request = { requestId: cart.sku, scope: 'ana' };
  requestKey = { operation: 'checkout', ...request };
});

const expectCartPaid = () => expectPaidOnce(db.prisma, fakeStripe, cart.sku);

async function advanceTime(elapsedMs) {
  fakeStripe.advanceTime(elapsedMs);
  await ageWorkflows(db.prisma, elapsedMs);
}

async function startDuringOutage() {
  fakeStripe.isUnavailable = true;
  await expect(checkout.run(cart, request)).rejects.toMatchObject({
    ...OUTCOME_UNKNOWN,
    cause: { statusCode: 503 },
  });
}

test('a checkout creates one order and one charge, and its replay makes no call', async () => {
  const [first, replay] = [await checkout.run(cart, request), await checkout.run(cart, request)];
  expect(first).toEqual({ requestId: cart.sku, replayed: false, ok: true, value: await expectCartPaid() });
  expect([replay, await shop.once.get(requestKey)]).toEqual([0, 1].map(() => ({ ...first, replayed: true })));
  expect(fakeStripe.statusCodes).toEqual([200]);
});

test('a declined card releases the stock and is a stored refusal', async () => {
  const send = () => checkout.run({ ...cart, card: DECLINED_CARD }, request);
  const refused = { ok: false, error: { code: 'declined' } };
  expect([await send(), await send()]).toMatchObject([refused, { ...refused, replayed: true }]);
  expect([await getStockTotals(db.prisma, cart.sku), fakeStripe.statusCodes]).toMatchObject([
    { onHand: 5 },
    [402],
  ]);
  expect(await checkout.run(cart, request)).toMatchObject({
    error: { code: 'request_mismatch', applied: false },
  });
  expect(await db.prisma.outboxMessage.count()).toBe(0);
});

test('a first step that refuses makes no call, and is replayed after a restock', async () => {
  const send = () => checkout.run({ ...cart, quantity: 6 }, request);
  const first = await send();
  await shop.receiveStock({ lines: [{ sku: cart.sku, quantity: 5 }] });
  expect(first).toMatchObject({ error: { code: 'insufficient_stock' } });
  expect([await send(), fakeStripe.statusCodes]).toEqual([{ ...first, replayed: true }, []]);
});

test.each(['the caller', 'resume'])(
  'a charge whose response was lost is recovered by %s',
  async (retrier) => {
    fakeStripe.shouldDropResponse = () => true;
    await expect(checkout.run(cart, request)).rejects.toMatchObject(OUTCOME_UNKNOWN);
    fakeStripe.shouldDropResponse = () => false;
    if (retrier === 'resume') expect(await checkout.resume()).toEqual({ ...EMPTY_REPORT, finished: 1 });
    else await checkout.run(cart, request);
    await expectCartPaid();
    expect(fakeStripe.statusCodes).toContain(0);
  },
);

test('a duplicate that finds the key in use gets outcome_unknown, and then gets the same outcome', async () => {
  const [entered, released] = [createBarrier(), createBarrier()];
  fakeStripe.onExecute = () => (entered.open(), released.opened);
  const first = checkout.run(cart, request);
  await entered.opened;
  await expect(checkout.run(cart, request)).rejects.toMatchObject({
    ...OUTCOME_UNKNOWN,
    cause: { statusCode: 409 },
  });
  const retryingCheckout = defineCheckout(shop, createStripeClient(fakeStripe.port, 3));
  const duplicates = mapRange(4, () => retryingCheckout.run(cart, request));
  released.open();
  const outcomes = [await first, ...(await duplicates)];
  expect(outcomes.map(({ value }) => value)).toEqual(Array(5).fill(await expectCartPaid()));
  expect(outcomes.filter(({ replayed }) => !replayed)).toHaveLength(1);
});

test('different input is a mismatch with applied: true, also while the workflow is unfinished', async () => {
  await startDuringOutage();
  fakeStripe.isUnavailable = false;
  const error = { code: 'request_mismatch', applied: true };
  expect(await checkout.run({ ...cart, quantity: 1 }, request)).toMatchObject({ error });
  expect(await checkout.run({ ...cart, quantity: 99 }, request)).toMatchObject({ error });
  await checkout.run(cart, request);
  expect(await checkout.run({ ...cart, quantity: 1 }, request)).toMatchObject({ error });
  await expectCartPaid();
});

test('a provider that is down for an hour is retried with backoff, and the workflow finishes', async () => {
  await startDuringOutage();
  for (let minute = 0; minute < 60; minute += 2) {
    await checkout.resume();
    await advanceTime(120_000);
  }
  expect(fakeStripe.statusCodes.length).toBeGreaterThan(5);
  expect(fakeStripe.statusCodes.length).toBeLessThan(16);
  fakeStripe.isUnavailable = false;
  await advanceTime(HOUR_MS / 4);
  expect([await checkout.resume(), await checkout.resume()]).toEqual([
    { ...EMPTY_REPORT, finished: 1 },
    EMPTY_REPORT,
  ]);
  await expectCartPaid();
});

test('after a day no call is made, and an operator resolves the dead letter with no second charge', async () => {
  fakeStripe.shouldDropResponse = () => true;
  await expect(checkout.run(cart, request)).rejects.toMatchObject(OUTCOME_UNKNOWN);
  fakeStripe.shouldDropResponse = () => false;
  const [charge] = fakeStripe.charges;
  await advanceTime(25 * HOUR_MS);
  const callCount = fakeStripe.statusCodes.length;

  expect([await checkout.resume(), await checkout.resume()]).toEqual([
    { ...EMPTY_REPORT, dead: 1 },
    EMPTY_REPORT,
  ]);
  await expect(checkout.run(cart, request)).rejects.toMatchObject(OUTCOME_UNKNOWN);
  const { items } = await shop.once.listDeadLetters();
  const workflow = { step: 'pay', idempotencyKey: charge.key };
  expect(items).toMatchObject([
    {
      topic: 'checkout',
      payload: cart,
      ...request,
      workflow,
      lastError: expect.stringContaining('connection'),
    },
  ]);
  const deadLetterId = items[0].id;

  expect(await shop.once.retryDeadLetter(deadLetterId)).toBe(true);
  expect(await shop.once.drainOutbox(() => {}, { topics: 'all' })).toMatchObject({ delivered: 0 });
  expect(await checkout.resume()).toEqual({ ...EMPTY_REPORT, dead: 1 });

  await expect(checkout.resolve(deadLetterId, 'paid', charge.id)).rejects.toThrow('waits for the step pay');
  expect([
    await defineCheckout(shop, provider.stripe, { name: 'other' }).resolve(deadLetterId, 'pay', 'pi_wrong'),
    await checkout.resolve(deadLetterId, 'pay', 'pi_wrong'),
    await checkout.resolve(deadLetterId, 'pay', charge.id),
    await checkout.resolve(deadLetterId, 'pay', charge.id),
  ]).toEqual([false, true, true, true]);
  expect((await shop.once.listDeadLetters()).items).toEqual([]);
  expect(await checkout.resume()).toEqual({ ...EMPTY_REPORT, finished: 1 });
  await expectCartPaid();
  expect(fakeStripe.statusCodes).toHaveLength(callCount);
});

test.each([
  [22.9, 1],
  [23, 0],
])('%d hours after the first commit, a caller makes %i calls', async (hours, callCount) => {
  await startDuringOutage();
  await advanceTime(hours * HOUR_MS);
  await expect(checkout.run(cart, request)).rejects.toMatchObject(OUTCOME_UNKNOWN);
  expect(fakeStripe.statusCodes).toHaveLength(1 + callCount);
  expect((await shop.once.listDeadLetters()).items).toHaveLength(1 - callCount);
});

test('get, abandon, prune, once.run and a worker neither report an unfinished workflow as not applied nor modify it', async () => {
  await startDuringOutage();
  await advanceTime(HOUR_MS);
  const readRows = () =>
    Promise.all([
      db.prisma.onceWorkflow.findMany(),
      db.prisma.onceWorkflowStep.findMany({ where: { state: 'started' } }),
      db.prisma.idempotencyRecord.findMany({ where: request }),
    ]);
  const before = await readRows();
  const handler = jest.fn();

  await expect(shop.once.get(requestKey)).rejects.toMatchObject(OUTCOME_UNKNOWN);
  await expect(shop.once.abandon(requestKey)).rejects.toMatchObject(OUTCOME_UNKNOWN);
  await expect(shop.once.run({ ...requestKey, input: cart }, handler)).rejects.toMatchObject(OUTCOME_UNKNOWN);
  await shop.once.prune({ before: new Date('2999-01-01') });
  await shop.once.prune({ scope: 'ana' });
  await shop.once.drainOutbox(handler, { topics: 'all' });
  await shop.once.drainOutbox(handler, { topics: ['checkout'] });
  expect([await readRows(), handler.mock.calls]).toEqual([before, []]);

  fakeStripe.isUnavailable = false;
  await checkout.resume();
  await expectCartPaid();
});

test('a workflow that was abandoned before it began never runs', async () => {
  await shop.once.abandon(requestKey);
  expect(await checkout.run(cart, request)).toMatchObject({ error: { code: 'request_abandoned' } });
  expect([await getStockTotals(db.prisma, cart.sku), fakeStripe.statusCodes]).toMatchObject([
    { orders: 0 },
    [],
  ]);
});

describe('with two tenants under one request id', () => {
  const tenant = new AsyncLocalStorage<string>();
  const getTenant = () => tenant.getStore() ?? Promise.reject(new Error('There is no tenant.'));
  const around = ({ scope }, run) => tenant.run(scope, run);

  const kinds = prisma8 ? ['onBegin'] : ['onBegin', 'a query extension'];

  test.each(kinds)('resume runs each workflow as its own tenant, with %s', async (kind) => {
    const stampTenant = async ({ args, query }) =>
      query({ ...args, data: { name: `${await getTenant()} ${kind}` } });
    const once =
      kind === 'onBegin'
        ? db.once({ onBegin: getTenant })
        : db.once({ prisma: db.connect().$extends({ query: { account: { create: stampTenant } } }) });
    let isDown = true;
    const signUp = once.workflow(kind, async (_, step) => {
      const key = await step.call('ask', ({ idempotencyKey }) =>
        isDown ? Promise.reject(new Error()) : idempotencyKey,
      );
      const account = await step.write('save', ({ tx }) =>
        tx.account.create({ data: { name: `${tenant.getStore()} ${kind}` } }),
      );
      return { key, name: account.value.name };
    });
    const send = (scope) => tenant.run(scope, () => signUp.run(null, { requestId: 'same', scope }));
    for (const scope of ['a', 'b']) await expect(send(scope)).rejects.toMatchObject(OUTCOME_UNKNOWN);
    isDown = false;

    await expect(signUp.resume()).rejects.toThrow('needs `around`');
    expect(await signUp.resume({ around: () => {} })).toEqual({ ...EMPTY_REPORT, failed: 2 });
    await advanceTime(60_000);
    expect(await signUp.resume({ around })).toEqual({ ...EMPTY_REPORT, finished: 2 });
    const [outcomeA, outcomeB] = [await send('a'), await send('b')];
    expect([outcomeA, outcomeB]).toMatchObject(
      ['a', 'b'].map((name) => ({ replayed: true, value: { name: `${name} ${kind}` } })),
    );
    expect(outcomeA.value.key).not.toBe(outcomeB.value.key);
  });
});
