import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { createOnce, isOrderOnceError } from '../../src';
import {
  createBarrier,
  getOutcomeCode,
  createEventRecorder,
  createOrderInput,
  createStockedProduct,
  getStockTotals,
  mapRange,
  getValue,
} from '../shop/catalogue';
import { provider, proxyTest, serverTest, UNIQUE_VIOLATION, useDatabase } from '../support/database';

const db = useDatabase();
let shop, once;
beforeAll(() => {
  shop = db.shop();
  once = shop.once;
});

const createSignUpRequest = (name = randomUUID()) => ({
  operation: 'signUp',
  input: { name },
  requestId: randomUUID(),
});
const createAccount =
  (request) =>
  async ({ tx }) =>
    (await tx.account.create({ data: request.input })).id;
const countAccounts = (request) => db.prisma.account.count({ where: request.input });
const countRecords = ({ requestId }) => db.prisma.idempotencyRecord.count({ where: { requestId } });

proxyTest(
  "a row with a unique name whose COMMIT's reply is lost is inserted once, and the call succeeds",
  async () => {
    const [proxy, request] = [await db.proxy(), createSignUpRequest()];
    const callback = jest.fn(createAccount(request));
    proxy.dropNextCommitReply();
    const outcome = await db
      .once({ prisma: db.connect({ url: proxy.url, plain: true }) })
      .run(request, callback);

    expect(proxy.fired).toBe(true);
    const [account, ...duplicates] = await db.prisma.account.findMany({ where: request.input });
    expect([outcome, duplicates]).toEqual([
      { requestId: request.requestId, replayed: true, ok: true, value: account.id },
      [],
    ]);
    expect(callback).toHaveBeenCalledTimes(1);
  },
);

serverTest('racing duplicates all replay, and the callback runs once', async () => {
  const request = createSignUpRequest();
  const callback = jest.fn(createAccount(request));
  const outcomes = await mapRange(12, () =>
    db.once({ prisma: db.connect({ size: 1 }) }).run(request, callback),
  );

  expect(new Set(outcomes.map(getValue)).size).toBe(1);
  expect(outcomes.filter((outcome) => outcome.replayed)).toHaveLength(11);
  expect([callback.mock.calls.length, await countAccounts(request)]).toEqual([1, 1]);
});

test("another request for the same name gets the application's own unique violation, unchanged and not retried", async () => {
  const first = createSignUpRequest();
  const second = createSignUpRequest(first.input.name);
  await once.run(first, createAccount(first));
  const caughtErrors: unknown[] = [];
  const failing = once.run(second, (context) =>
    createAccount(second)(context).catch((error) => Promise.reject((caughtErrors.push(error), error))),
  );

  await expect(failing).rejects.toMatchObject(UNIQUE_VIOLATION);
  await expect(failing).rejects.toBe(caughtErrors[0]);
  expect([caughtErrors.length, await countRecords(second)]).toEqual([1, 0]);
});

test('other input under the same id is a mismatch, and the callback is not run', async () => {
  const [request, callback] = [createSignUpRequest(), jest.fn()];
  await once.run(request, () => 1);
  expect((await once.run({ ...request, input: { name: 'other' } }, callback)).error).toMatchObject({
    code: 'request_mismatch',
    applied: true,
  });
  expect(callback).not.toHaveBeenCalled();
});

test('inputs that mean different things never share a hash', async () => {
  const inputs = [
    null,
    'null',
    0,
    '0',
    false,
    '',
    [],
    {},
    [null],
    [[]],
    { a: null },
    { a: {} },
    { a: [] },
    [1, 2],
    [2, 1],
    ['1,2'],
    { 0: 1, 1: 2 },
    { a: 'b', c: 'd' },
    { a: 'b","c":"d' },
    'é',
    'e\u0301',
    JSON.parse('{"__proto__":1}'),
    JSON.parse('{"__proto__":2}'),
    { toJSON: 1 },
    { toJSON: 2 },
  ];
  for (const input of inputs)
    expect(getOutcomeCode(await once.run({ operation: 'distinct', input }, () => null))).toBe('ok');
  const stored = await db.prisma.idempotencyRecord.findMany({ where: { operation: 'distinct' } });
  expect(new Set(stored.map((record) => record.requestHash)).size).toBe(inputs.length);
});

const createNestedArray = (depth) => (depth === 0 ? 1 : [createNestedArray(depth - 1)]);
const circular: any = {};
circular.self = circular;
const shared = Array.from({ length: 60 }).reduce((inner) => [inner, inner], 1);
const NOT_JSON = Object.entries({
  'an invalid Date': new Date(NaN),
  'a Map': new Map(),
  NaN: NaN,
  'a function': () => 1,
  'a sparse array': Array(1),
  'an undefined item': [undefined],
  'a Float32Array': new Float32Array(1),
  'an instance': new (class Money {
    cents = 1;
  })(),
  'a symbol key': { [Symbol('a')]: 1 },
  'a circular reference': circular,
  'an array with a property': Object.assign([], { a: 1 }),
  '65 levels': createNestedArray(64),
  'over 1 MiB': 'é'.repeat(2 ** 19),
  '2^60 shared leaves': shared,
  'inherited fields': Object.create(Object.create(null, { a: { value: 1, enumerable: true } })),
}).map(([name, value]) => [name, () => ({ value })] as const);

test.each(NOT_JSON)(
  '%s is refused as input, and as a result with nothing committed',
  async (_, createValue) => {
    const request = createSignUpRequest();
    expect((await once.run({ ...request, input: createValue() }, () => null)).error).toMatchObject({
      code: 'invalid_input',
      message: expect.stringMatching(/^input/),
    });
    const running = once.run(
      request,
      async (context) => (await createAccount(request)(context), createValue()),
    );

    await expect(running).rejects.toMatchObject({
      code: 'invalid_result',
      requestId: request.requestId,
      message: expect.stringMatching(/^result/),
    });
    expect([await countAccounts(request), await countRecords(request)]).toEqual([0, 0]);
  },
);

test('64 levels and 1 MiB are accepted, and a callback that returns undefined has the result null', async () => {
  for (const value of [createNestedArray(64), 'x'.repeat(2 ** 20 - 2), undefined]) {
    const request = { ...createSignUpRequest(), input: value ?? null };
    expect(getValue(await once.run(request, () => value))).toEqual(value ?? null);
    expect(getValue(await once.run(request, () => 'other'))).toEqual(value ?? null);
  }
});

test.each([
  { operation: 'shop.placeOrder' },
  { input: undefined },
  { requestId: null },
  { scope: undefined },
  { id: 'a' },
])('%j is invalid_input', async (overrides) => {
  expect((await once.run({ ...createSignUpRequest(), ...overrides }, () => null)).error).toMatchObject({
    code: 'invalid_input',
    issues: [{ path: Object.keys(overrides) }],
  });
});

describe('a refusal', () => {
  const refusal = { code: 'no', message: 'No.', why: [1] };

  test('rolls back the writes and messages of its callback, and is itself stored', async () => {
    const request = createSignUpRequest();
    const outcome = await once.run(request, async (context) => {
      await createAccount(request)(context);
      context.enqueue('welcome', {});
      return context.refuse(refusal);
    });

    expect(outcome).toEqual({ requestId: request.requestId, replayed: false, ok: false, error: refusal });
    expect(await once.run(request, createAccount(request))).toEqual({ ...outcome, replayed: true });
    expect([
      await countAccounts(request),
      await db.prisma.outboxMessage.count({ where: { requestId: request.requestId } }),
    ]).toEqual([0, 0]);
  });

  test('may be returned for a database error that the callback caught', async () => {
    const [first, second] = [createSignUpRequest('taken'), createSignUpRequest('taken')];
    await once.run(first, createAccount(first));
    const outcome = await once.run(second, (context) =>
      createAccount(second)(context).catch(() => context.refuse(refusal)),
    );
    expect([outcome.error, await countRecords(second)]).toEqual([refusal, 1]);
  });

  test('leaves the id free with storeRefusal off, or if it is about malformed input', async () => {
    const request = createSignUpRequest();
    await once.run({ ...request, storeRefusal: false }, (context) => context.refuse(refusal));
    await once.run(request, async (context) =>
      context.refuse((await shop.within(context).placeOrder({})).error),
    );
    expect(await once.run(request, () => 1)).toMatchObject({ ok: true, replayed: false });
  });

  test('that is not returned commits nothing', async () => {
    const request = createSignUpRequest();
    const discardRefusal = async (context) =>
      void (await createAccount(request)(context), context.refuse(refusal));
    await expect(once.run(request, discardRefusal)).rejects.toMatchObject({
      code: 'invalid_result',
      message: expect.stringContaining('refuse()'),
    });
    expect(await countAccounts(request)).toBe(0);
  });

  serverTest('is the single outcome of all racing duplicates, even if some would have accepted', async () => {
    const request = createSignUpRequest();
    const outcomes = await mapRange(8, (index) =>
      once.run(request, (context) =>
        index < 7 ? context.refuse({ ...refusal, index }) : createAccount(request)(context),
      ),
    );
    expect(new Set(outcomes.map((outcome) => JSON.stringify({ ...outcome, replayed: 0 }))).size).toBe(1);
    expect(await countAccounts(request)).toBe(outcomes[0].ok ? 1 : 0);
  });
});

describe('shop.within', () => {
  test("commits the order with the application's rows, under the request's id", async () => {
    const [sku, request] = [await createStockedProduct(shop, 2), createSignUpRequest()];
    const checkout = (shouldFail) =>
      db.once().run(request, async (context) => {
        const order = getValue<any>(await shop.within(context).placeOrder(createOrderInput(sku)));
        await createAccount(request)(context);
        if (shouldFail) throw new Error('Declined');
        return order;
      });

    await expect(checkout(true)).rejects.toThrow('Declined');
    expect([await getStockTotals(db.prisma, sku), await countAccounts(request)]).toEqual([
      { orders: 0, onHand: 2, moved: 2 },
      0,
    ]);
    expect(getValue(await checkout(false))).toMatchObject({ requestId: request.requestId });
    await checkout(false);
    expect([
      await getStockTotals(db.prisma, sku),
      await countAccounts(request),
      await countRecords(request),
    ]).toEqual([{ orders: 1, onHand: 1, moved: 1 }, 1, 1]);
  });

  test('sells the last unit once to two concurrent commands', async () => {
    const sku = await createStockedProduct(shop, 1);
    const outcome = await once.run(createSignUpRequest(), async (context) =>
      (await mapRange(2, () => shop.within(context).placeOrder(createOrderInput(sku)))).map(getOutcomeCode),
    );
    expect(outcome.value).toEqual(['ok', 'insufficient_stock']);
    expect(await getStockTotals(db.prisma, sku)).toEqual({ orders: 1, onHand: 0, moved: 0 });
  });

  test('throws after its request has ended', async () => {
    const sku = await createStockedProduct(shop, 1);
    let leakedContext;
    await once.run(createSignUpRequest(), (context) => void (leakedContext = context));
    await expect(shop.within(leakedContext).placeOrder(createOrderInput(sku))).rejects.toThrow('has ended');
    await expect(leakedContext.tx.account.count()).rejects.toThrow('has ended');
    expect(() => leakedContext.enqueue('late', {})).toThrow('has ended');
  });
});

test('a top-level command inside the callback throws, also from a second copy of the library', async () => {
  const sku = await createStockedProduct(shop, 1);
  let copy;
  jest.isolateModules(() => void (copy = require('../../src')));
  expect(copy.createOnce).not.toBe(createOnce);

  for (const other of [shop, copy.createShop({ prisma: db.prisma, provider })]) {
    for (const call of [
      () => other.placeOrder(createOrderInput(sku)),
      () => other.once.run(createSignUpRequest(), () => 1),
    ]) {
      const error = await once.run(createSignUpRequest(), call).catch((thrown) => thrown);
      expect([error.code, isOrderOnceError(error), copy.isOrderOnceError(error)]).toEqual([
        'nested_command',
        true,
        true,
      ]);
    }
  }
  expect(isOrderOnceError(Object.assign(new Error(), { code: 'outcome_unknown' }))).toBe(false);
  expect(await getStockTotals(db.prisma, sku)).toMatchObject({ orders: 0 });
});

test("the callback runs in its caller's async context, and its deferred calls may use the shop", async () => {
  const [user, ended, sku] = [new AsyncLocalStorage(), createBarrier(), await createStockedProduct(shop, 1)];
  let deferredOrder;
  const outcome = await user.run('ana', () =>
    once.run(createSignUpRequest(), () => {
      deferredOrder = ended.opened.then(() => shop.placeOrder(createOrderInput(sku)));
      return user.getStore();
    }),
  );
  ended.open();
  expect([getValue(outcome), getOutcomeCode(await deferredOrder)]).toEqual(['ana', 'ok']);
});

describe('get and abandon', () => {
  const getRequestKey = ({ operation, requestId }) => ({ operation, requestId });

  test('return the stored outcome, of shop commands too', async () => {
    const id = { operation: 'shop.placeOrder', requestId: randomUUID(), scope: 'ana' };
    expect(await once.get(id)).toBeNull();
    const placed = await shop.placeOrder(createOrderInput(await createStockedProduct(shop, 1)), {
      requestId: id.requestId,
      scope: 'ana',
    });

    expect([await once.get(id), await once.abandon(id)]).toEqual([
      { ...placed, replayed: true },
      { ...placed, replayed: true },
    ]);
    expect(await once.get({ ...id, scope: 'bob' })).toBeNull();
    await expect(once.get({ ...id, scope: undefined })).rejects.toMatchObject({ code: 'invalid_input' });
  });

  test('an abandoned id never runs, whatever the input', async () => {
    const request = createSignUpRequest();
    const codes = [
      await once.abandon(getRequestKey(request)),
      await once.run(request, createAccount(request)),
      await once.run({ ...request, input: 1 }, () => 1),
      await once.get(getRequestKey(request)),
    ].map(getOutcomeCode);
    expect([codes, await countAccounts(request)]).toEqual([Array(4).fill('request_abandoned'), 0]);
  });

  serverTest('of abandon and the request that it races, exactly one wins', async () => {
    const [other, sku] = [db.once(), await createStockedProduct(shop, 100)];
    let placed = 0;
    for (let round = 0; round < 20; round++) {
      const request = createSignUpRequest();
      const order = { operation: 'shop.placeOrder', requestId: request.requestId };
      const [ran, abandonedRun, sold, abandonedOrder] = await Promise.all([
        once.run(request, createAccount(request)),
        other.abandon(getRequestKey(request)),
        shop.placeOrder(createOrderInput(sku), { requestId: order.requestId }),
        other.abandon(order),
      ]);
      expect([
        getOutcomeCode(abandonedRun),
        getOutcomeCode(abandonedOrder),
        await countAccounts(request),
      ]).toEqual([getOutcomeCode(ran), getOutcomeCode(sold), Number(ran.ok)]);
      placed += Number(sold.ok);
    }
    expect(await getStockTotals(db.prisma, sku)).toMatchObject({ orders: placed });
  });

  serverTest('abandon waits for a request that is running, and returns its outcome', async () => {
    const [request, running, finishBarrier] = [createSignUpRequest(), createBarrier(), createBarrier()];
    const { onEvent, waitForEvent } = createEventRecorder();
    const ran = once.run(request, async () => (running.open(), await finishBarrier.opened, 'done'));
    await running.opened;
    const abandoning = db.once({ onEvent, timeoutMs: 12_000 }).abandon(getRequestKey(request));
    await waitForEvent((event) => event.type === 'retry');
    finishBarrier.open();
    expect(await abandoning).toEqual({ ...(await ran), value: 'done', replayed: true });
  });
});
