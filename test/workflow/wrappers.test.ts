import * as fc from 'fast-check';
import { redirect } from 'next/navigation';
import { z } from 'zod';
import { routeHandler } from '../../src/http';
import { formAction } from '../../src/next';
import { CARD, DECLINED_CARD } from '../payments/fake-stripe';
import { createStockedProduct } from '../shop/catalogue';
import { useDatabase } from '../support/database';
import { defineCheckout } from './checkout';
import { useStripe } from './support';

const db = useDatabase();
const provider = useStripe();
let shop;
beforeAll(() => void (shop = db.shop()));

const FIELDS = {
  same: { quantity: '1', card: CARD },
  edited: { quantity: '2', card: CARD },
  declined: { quantity: '1', card: DECLINED_CARD },
  malformed: { quantity: 'x', card: CARD },
  // The application refuses this without running the workflow, as it would an empty cart.
  empty: { quantity: '0', card: CARD },
};

/** Creates a visitor with its own product. `send` returns the form's status or the HTTP status code. */
async function createVisitor(kind) {
  const { fakeStripe, stripe } = provider;
  const sku = await createStockedProduct(shop, 50);
  const checkout = defineCheckout(shop, stripe, { name: sku });
  const options = {
    schema: z.object({ quantity: z.coerce.number(), card: z.string() }),
    scope: () => sku,
    run: async (fields, request) =>
      fields.quantity > 0
        ? checkout.run({ sku, ...fields }, request)
        : {
            requestId: request.requestId,
            replayed: false,
            ok: false,
            error: { code: 'empty', message: 'Empty.' },
          },
    lookup: (request) => shop.once.get({ operation: sku, ...request }),
  } as any;
  const [action, handler] = [formAction({ ...options, onError() {} }), routeHandler(options)];
  let requestId = 'first';

  async function send(fields, fault = 'none') {
    fakeStripe.isUnavailable = fault === 'down';
    fakeStripe.shouldDropResponse = () => fault === 'lost';
    if (kind === 'formAction') {
      const data = new FormData();
      for (const [key, value] of Object.entries({ ...FIELDS[fields], requestId }))
        data.set(key, value as string);
      const state = await action(null, data);
      requestId = state.requestId!;
      return state.status;
    }
    const headers = { 'Content-Type': 'application/json', 'Idempotency-Key': requestId };
    const init = { method: 'POST', headers, body: JSON.stringify(FIELDS[fields]) };
    const response = await handler(new Request('http://shop.test', init));
    // A client uses a new key whenever the response reports that this one was not applied.
    const { error } = await response.json();
    if (response.status === 422 && !error.applied) requestId += '+';
    return response.status;
  }
  return { send, resume: () => checkout.resume(), getRequestId: () => requestId };
}

test.each([
  ['formAction', ['unknown', 'unknown', 'unknown', 'unknown', 'done', 'already_done']],
  ['routeHandler', [503, 422, 503, 503, 201, 422]],
])('%s never reports an unfinished workflow as failed, and keeps its request id', async (kind, expected) => {
  const { send, getRequestId } = await createVisitor(kind);
  const statuses = [await send('same', 'lost')];
  for (const fields of ['edited', 'malformed', 'empty', 'same', 'edited']) statuses.push(await send(fields));
  expect([statuses, getRequestId(), provider.fakeStripe.charges.length]).toEqual([expected, 'first', 1]);
});

test.each(['formAction', 'routeHandler'])(
  'with %s, no sequence of errors, edits and resends charges twice',
  async (kind) => {
    const actionArbitrary = fc.tuple(
      fc.constantFrom('resume', ...Object.keys(FIELDS)),
      fc.constantFrom('none', 'down', 'lost'),
    );
    const property = fc.asyncProperty(
      fc.array(actionArbitrary, { minLength: 5, maxLength: 8 }),
      async (actions) => {
        const initialChargeCount = provider.fakeStripe.charges.length;
        const { send, resume } = await createVisitor(kind);
        for (const [fields, fault] of actions) await (fields === 'resume' ? resume() : send(fields, fault));
        for (const fields of ['declined', 'edited', 'same', 'same', 'same']) await send(fields);
        expect(provider.fakeStripe.charges.length - initialChargeCount).toBe(1);
      },
    );
    await fc.assert(property, { seed: 16, numRuns: 6, endOnFailure: true });
  },
  120_000,
);

test('redirect() in a workflow that has begun is outcome_unknown, and the form keeps its id', async () => {
  const workflow = shop.once.workflow('redirects', async (_, step) => {
    await step.write('order', () => 1);
    redirect('/thanks');
  });
  await expect(workflow.run(null)).rejects.toMatchObject({
    code: 'outcome_unknown',
    cause: { digest: expect.stringContaining('NEXT_REDIRECT') },
  });
  const action = formAction({
    schema: z.object({}),
    scope: () => 'ana',
    run: workflow.run,
    onError() {},
  } as any);
  const data = new FormData();
  data.set('requestId', 'first');
  expect(await action(null, data)).toMatchObject({ status: 'unknown', requestId: 'first' });
});
