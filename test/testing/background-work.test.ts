import { randomUUID } from 'node:crypto';
import { interruptWorkflow, makeDue } from 'orderonce/testing';
import { createOrderInput, createStockedProduct, getValue } from '../shop/catalogue';
import { useDatabase } from '../support/database';

const db = useDatabase();
const DAY_MS = 86_400_000;

/** A workflow of a write, a call and a write. Each write creates one booking. */
function createCheckout() {
  const once = db.once();
  const requestId = randomUUID();
  const chargeKeys: string[] = [];
  const onFinally = jest.fn();
  const createBooking = async ({ tx }) =>
    (await tx.booking.createMany({ data: [{ status: requestId }] })).count;
  const workflow = once.workflow(`checkout-${requestId}`, async (_input: null, step) => {
    try {
      await step.write('order', createBooking);
      await step.call('pay', ({ idempotencyKey }) => chargeKeys.push(idempotencyKey));
      await step.write('confirm', createBooking);
    } catch {
      return 'caught';
    } finally {
      onFinally();
    }
    return 'done';
  });
  return {
    once,
    workflow,
    chargeKeys,
    onFinally,
    run: () => workflow.run(null, { requestId }),
    countBookings: () => db.prisma.booking.count({ where: { status: requestId } }),
  };
}

test.each([
  { step: 'order', when: 'after', bookings: 1, charges: 0, totalCharges: 1 },
  { step: 'pay', when: 'before', bookings: 1, charges: 0, totalCharges: 1 },
  { step: 'pay', when: 'after', bookings: 1, charges: 1, totalCharges: 2 },
  { step: 'confirm', when: 'before', bookings: 1, charges: 1, totalCharges: 1 },
  { step: 'confirm', when: 'after', bookings: 2, charges: 1, totalCharges: 1 },
] as const)(
  'a workflow interrupted $when the step $step stops there, and finishes once it is made due and resumed',
  async ({ step, when, bookings, charges, totalCharges }) => {
    const { once, workflow, run, chargeKeys, onFinally, countBookings } = createCheckout();
    await interruptWorkflow(workflow, { step, when }, run);
    expect([await countBookings(), chargeKeys.length]).toEqual([bookings, charges]);
    expect(onFinally).not.toHaveBeenCalled();

    await makeDue(once);
    expect(await workflow.resume()).toMatchObject({ finished: 1 });
    expect([await countBookings(), chargeKeys.length, new Set(chargeKeys).size]).toEqual([
      2,
      totalCharges,
      1,
    ]);
    expect(await run()).toMatchObject({ ok: true, replayed: true, value: 'done' });
  },
);

test('a resumed workflow can be interrupted again, and makeDue skips its backoff', async () => {
  const { once, workflow, run, countBookings } = createCheckout();
  await interruptWorkflow(workflow, { step: 'pay' }, run);
  await makeDue(once);
  await interruptWorkflow(workflow, { step: 'confirm' }, () => workflow.resume());
  expect(await makeDue(once)).toEqual({ holds: 0, messages: 0, workflows: 1 });
  expect(await workflow.resume()).toMatchObject({ finished: 1 });
  expect(await countBookings()).toBe(2);
});

test('interruptWorkflow rejects if the step is misspelled or only replayed', async () => {
  const { workflow, run } = createCheckout();
  await interruptWorkflow(workflow, { step: 'pay' }, run);
  await expect(interruptWorkflow(workflow, { step: 'order' }, run)).rejects.toThrow(
    'did not run the step order',
  );
  await expect(interruptWorkflow(workflow, { step: 'paid' }, run)).rejects.toThrow(
    'did not run the step paid',
  );
});

test('an argument of the wrong type throws an error that names the expected type', async () => {
  await expect(makeDue(db.prisma as never)).rejects.toThrow('createOnce');
  await expect(interruptWorkflow({} as never, { step: 'pay' }, () => {})).rejects.toThrow('once.workflow');
});

test.each([
  ['real', () => {}],
  ['fake', () => jest.useFakeTimers()],
])('makeDue expires a hold and releases a delayed message, with %s timers', async (_, setUpTimers) => {
  using cleanup = new DisposableStack();
  cleanup.adopt(setUpTimers(), () => void jest.useRealTimers());
  const shop = db.shop();
  const sku = await createStockedProduct(shop, 2);
  const held = getValue(await shop.placeOrder({ ...createOrderInput(sku), holdMs: DAY_MS }));
  const placed = getValue(await shop.placeOrder(createOrderInput(sku)));
  await shop.once.run(
    { operation: 'remind', input: null },
    ({ enqueue }) => void enqueue('reminder', sku, { delayMs: DAY_MS }),
  );
  const handler = jest.fn();
  const drainReminders = () => shop.once.drainOutbox(handler, { topics: ['reminder'] });
  expect([(await drainReminders()).delivered, (await shop.releaseExpired()).released]).toEqual([0, []]);

  expect(await makeDue(shop)).toEqual({ holds: 1, messages: 1, workflows: 0 });
  expect(await drainReminders()).toMatchObject({ delivered: 1 });
  expect(handler.mock.calls.map(([message]) => message.payload)).toEqual([sku]);
  expect((await shop.releaseExpired()).released).toMatchObject([{ id: held.id }]);
  expect(await shop.getOrder(placed.id)).toEqual(placed);
});
