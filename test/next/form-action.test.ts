import { redirect } from 'next/navigation';
import { z } from 'zod';
import { OrderOnceError } from '../../src';
import { createAction, formAction } from '../../src/next';
import { createStockedProduct } from '../shop/catalogue';
import { proxyTest, useDatabase } from '../support/database';

const db = useDatabase();
let shop: ReturnType<typeof db.shop>;
let sku: string;

beforeAll(() => void (shop = db.shop()));
beforeEach(async () => {
  sku = await createStockedProduct(shop, 5);
});

const countOrders = () => db.prisma.orderLine.count({ where: { sku } });

function createCheckout(options = {}, targetShop = shop) {
  return formAction({
    schema: z.strictObject({ quantity: z.coerce.number('Enter a number.') }),
    // Each test has its own scope, so that tests can reuse request ids.
    scope: () => sku,
    run: ({ quantity }, request) =>
      targetShop.placeOrder({ customer: { id: request.scope }, lines: [{ sku, quantity }] }, request),
    lookup: (request) => targetShop.once.get({ operation: 'shop.placeOrder', ...request }),
    ...options,
  });
}

function createFormData(quantity: number | string = 1, requestId: string | null = 'id'): FormData {
  const data = new FormData();
  data.set('$ACTION_KEY', 'added by React');
  data.set('quantity', String(quantity));
  if (requestId !== null) data.set('requestId', requestId);
  return data;
}

const submitForm = (...fields: Parameters<typeof createFormData>) =>
  createCheckout()(null, createFormData(...fields));

test('a form submitted twice in one tick creates one order, and both calls return it as JSON state', async () => {
  const states = await Promise.all([submitForm(), submitForm()]);
  expect(states[0]).toMatchObject({ status: 'done', requestId: 'id', values: { quantity: '1' } });
  expect(states[1]).toEqual({ ...states[0], replayed: expect.any(Boolean), message: expect.any(String) });
  expect(JSON.parse(JSON.stringify(states))).toEqual(states);
  expect(await countOrders()).toBe(1);
});

test('the id comes from the form, never from the previous state', async () => {
  await submitForm();
  expect(await createCheckout()({ requestId: 'other' }, createFormData())).toMatchObject({
    status: 'done',
    replayed: true,
  });
  expect(await createCheckout()({ requestId: 'other' }, createFormData(1, null))).toMatchObject({
    status: 'confirm',
  });
  expect(await countOrders()).toBe(1);
});

test.each([null, '', 'a\nb', 'k'.repeat(256)])(
  'with the id %j nothing runs until it is confirmed',
  async (id) => {
    const confirmState = await submitForm(2, id);
    expect(confirmState).toMatchObject({ status: 'confirm', values: { quantity: '2' } });
    expect(await countOrders()).toBe(0);
    expect(await submitForm(2, confirmState.requestId)).toMatchObject({ status: 'done' });
    expect(await countOrders()).toBe(1);
  },
);

test('every duplicate of a refused form gets the same new id, and the old id stays refused', async () => {
  const [first, second] = [await submitForm(6), await submitForm(6)];
  expect(first).toMatchObject({ status: 'refused', error: { code: 'insufficient_stock' } });
  expect(first.message).toMatch(/asked 6, had 5/);
  await shop.receiveStock({ lines: [{ sku, quantity: 20 }] });
  expect(await submitForm(6, first.requestId)).toMatchObject({ status: 'done' });
  expect(await submitForm(6, second.requestId)).toMatchObject({ status: 'done', replayed: true });
  expect(await submitForm(6)).toMatchObject({ status: 'refused' });
  expect(await countOrders()).toBe(1);
});

test('an edited form whose id was refused runs nothing, and gets the new id', async () => {
  const { requestId } = await submitForm(6);
  expect(await submitForm(1)).toMatchObject({ status: 'confirm', requestId });
  expect(await countOrders()).toBe(0);
});

test('an edited form whose id was applied returns that order, and keeps the id', async () => {
  await submitForm(1);
  const expected = { status: 'already_done', requestId: 'id' };
  expect(await submitForm(2)).toMatchObject({ ...expected, value: { lines: [{ quantity: 1 }] } });
  expect(await createCheckout({ lookup: undefined })(null, createFormData(2))).toMatchObject({
    ...expected,
    value: null,
  });
  expect(await countOrders()).toBe(1);
});

test('a pruned order is still done; a pruned refusal and an abandoned id get a new id', async () => {
  await submitForm(1, 'placed');
  const { requestId } = await submitForm(6, 'refused');
  await shop.once.abandon({ operation: 'shop.placeOrder', requestId: 'abandoned', scope: sku });
  const before = new Date(Date.now() - 1000);
  await db.prisma.idempotencyRecord.updateMany({
    where: { scope: sku },
    data: { createdAt: new Date(1e12) },
  });
  await shop.once.prune({ before });
  expect(await submitForm(1, 'placed')).toMatchObject({
    status: 'already_done',
    value: null,
    requestId: 'placed',
  });
  expect(await submitForm(6, 'refused')).toMatchObject({ error: { code: 'request_expired' }, requestId });
  const abandoned = await submitForm(1, 'abandoned');
  expect(abandoned).toMatchObject({ status: 'refused', error: { code: 'request_abandoned' } });
  expect(abandoned.message).toMatch('nothing was done');
  expect(abandoned.requestId).not.toBe('abandoned');
  expect(await countOrders()).toBe(1);
});

test.each([
  ['the schema', 'two', { quantity: 'Enter a number.' }],
  ['the command', '1.5', { 'lines.0.quantity': expect.any(String) }],
])(
  'a field that %s rejects has an error, and the id and the values are preserved',
  async (_name, quantity, errors) => {
    expect(await submitForm(quantity)).toMatchObject({
      status: 'invalid',
      errors,
      requestId: 'id',
      values: { quantity },
    });
    expect(await submitForm(1)).toMatchObject({ status: 'done' });
    expect(await countOrders()).toBe(1);
  },
);

test("0, 0n and '0' are the same scope", async () => {
  const replays = [];
  for (const id of [0, 0n, '0'])
    replays.push((await createCheckout({ scope: () => id })(null, createFormData())).replayed);
  expect(replays).toEqual([false, true, true]);
  expect(await countOrders()).toBe(1);
});

test("one scope's request id never replays for another scope, or after sign-out", async () => {
  await submitForm();
  for (const scope of [undefined, null, '']) {
    const state = await createCheckout({ scope: () => scope })(null, createFormData());
    expect(state).toMatchObject({ status: 'signed_out', requestId: 'id' });
    expect(state).not.toHaveProperty('value');
  }
  expect(await createCheckout({ scope: () => 'ben' })(null, createFormData())).toMatchObject({
    replayed: false,
  });
  expect(await countOrders()).toBe(2);
});

proxyTest('an unknown outcome returns a state with the same id, and a retry replays the order', async () => {
  const proxy = await db.proxy();
  const proxiedShop = db.shop({ prisma: db.connect({ url: proxy.url }), maxAttempts: 1 });
  await proxiedShop.getStock(sku);
  const onError = jest.fn();
  proxy.dropNextCommitReply();
  const state = await createCheckout({ onError }, proxiedShop)(null, createFormData());
  expect(proxy.fired).toBe(true);
  expect(state).toMatchObject({ status: 'unknown', requestId: 'id', values: { quantity: '1' } });
  expect(onError.mock.calls).toMatchObject([[{ code: 'outcome_unknown' }]]);
  expect(await submitForm(1, state.requestId)).toMatchObject({ status: 'done', replayed: true });
  expect(await countOrders()).toBe(1);
});

test.each(['scope', 'run'])(
  'an error in %s is passed to onError, and is not sent to the client',
  async (optionName) => {
    const error = new Error('password is hunter2');
    const onError = jest.fn();
    const state = await createCheckout({ [optionName]: () => Promise.reject(error), onError })(
      null,
      createFormData(),
    );
    expect(state).toMatchObject({ status: 'unknown', requestId: 'id' });
    expect(JSON.stringify(state)).not.toContain('hunter2');
    expect(onError).toHaveBeenCalledWith(error);
  },
);

test.each(['scope', 'run'])('redirect() in %s is rethrown', async (optionName) => {
  await expect(
    createCheckout({ [optionName]: () => redirect('/next') })(null, createFormData()),
  ).rejects.toMatchObject({
    digest: expect.stringMatching(/^NEXT_REDIRECT;.*\/next/),
  });
});

test('redirect() in a workflow that has started is unknown, and the form keeps its id', async () => {
  const cause = await Promise.try(redirect, '/next').catch((error) => error);
  const error = new OrderOnceError('outcome_unknown', 'The workflow is unfinished.', { cause });
  const onError = jest.fn();
  const state = await createCheckout({ run: () => Promise.reject(error), onError })(null, createFormData());
  expect(state).toMatchObject({ status: 'unknown', requestId: 'id', message: error.userMessage });
  expect(onError).toHaveBeenCalledWith(error);
});

test('the message of a replayed refusal advises a retry', async () => {
  expect(await submitForm(6)).toMatchObject({
    replayed: false,
    message: expect.stringMatching(/had 5\)\.$/),
  });
  expect(await submitForm(6)).toMatchObject({
    replayed: true,
    message: expect.stringMatching(/had 5.*earlier attempt. You can try again/),
  });
});

test('a formAction that is called with an object throws an error that suggests createAction', async () => {
  await expect((createCheckout() as any)({ quantity: 1 })).rejects.toThrow('use createAction');
});

describe('createAction', () => {
  const createOrderAction = () =>
    createAction({
      schema: z.object({ lines: z.array(z.object({ sku: z.string(), quantity: z.int() })) }),
      scope: () => sku,
      run: ({ lines }, request) => shop.placeOrder({ customer: { id: request.scope }, lines }, request),
    });
  const submit = (quantity, request: any = { requestId: 'id' }) =>
    createOrderAction()({ lines: [{ sku, quantity }] }, request);

  test('takes an object, and runs it once for each id', async () => {
    expect(await submit('1')).toMatchObject({
      status: 'invalid',
      errors: { 'lines.0.quantity': expect.any(String) },
    });
    expect(await submit(1)).toMatchObject({ status: 'done', replayed: false });
    expect(await submit(1)).toMatchObject({ status: 'done', replayed: true });
    expect(await submit(2)).toMatchObject({ status: 'already_done', requestId: 'id' });
    expect(await countOrders()).toBe(1);
  });

  test.each([null, {}, { requestId: '' }])('runs nothing for the request %j', async (request) => {
    await expect(submit(1, request)).rejects.toThrow('useOnceAction');
    expect(await countOrders()).toBe(0);
  });
});

test('once.run is supported, with arrays, files and any field name', async () => {
  const signUp = formAction({
    schema: z.object({
      name: z.string(),
      'tag[]': z.array(z.string()),
      size: z.array(z.string()),
      photo: z.file(),
    }),
    scope: () => sku,
    run: ({ photo, ...input }, request) =>
      shop.once.run({ operation: 'signUp', input, ...request }, async ({ tx }) => {
        await tx.account.create({ data: { name: input.name } });
        return { ...input, bytes: photo.size };
      }),
  });
  const data = createFormData();
  const fields = [
    ['name', sku],
    ['tag[]', 'a'],
    ['size', 'S'],
    ['size', 'M'],
    ['__proto__', 'x'],
  ];
  for (const [name, value] of fields) data.append(name, value);
  data.append('photo', new File(['abc'], 'photo.png'));
  await signUp(null, data);
  const state = await signUp(null, data);
  expect(state).toMatchObject({ status: 'done', value: { 'tag[]': ['a'], size: ['S', 'M'], bytes: 3 } });
  expect(Object.keys(state.values)).toEqual(['quantity', 'name', 'tag[]', 'size', '__proto__']);
  expect(await db.prisma.account.count()).toBe(1);
});

test('an action without scope throws an error that names the option', () => {
  expect(() => createCheckout({ scope: undefined })).toThrow('scope: must be a function');
});
