// The guarantees that all wrappers share.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { generateClient } from '../../scripts/generate';
import { GLOBAL_SCOPE, OrderOnceError } from '../../src';
import { routeHandler } from '../../src/http';
import { formAction } from '../../src/next';
import { createStockedProduct } from '../shop/catalogue';
import { provider, useDatabase } from '../support/database';

const db = useDatabase();
let shop: ReturnType<typeof db.shop>;
let sku: string;

beforeAll(() => void (shop = db.shop()));
beforeEach(async () => {
  sku = await createStockedProduct(shop, 5);
});

const countOrders = () => db.prisma.orderLine.count({ where: { sku } });
const createOrderInput = (lines = [{ sku, quantity: 1 }]) => ({ customer: { id: 'ana' }, lines });
const commonOptions = { schema: z.object({}), scope: () => sku };

function sendOverHttp(options) {
  const headers = { 'Content-Type': 'application/json', 'Idempotency-Key': 'key' };
  return routeHandler({ ...commonOptions, ...options })(
    new Request('http://localhost', { method: 'POST', headers }),
  );
}

function sendByForm(options) {
  const data = new FormData();
  data.set('requestId', 'key');
  return formAction({ ...commonOptions, onError: () => {}, ...options })(null, data);
}

const throwError = (error) => {
  throw error;
};

describe.each([
  ['routeHandler', async (run) => (await sendOverHttp({ run })).ok],
  ['formAction', async (run) => (await sendByForm({ run, onError: throwError })).status === 'done'],
])('%s', (_, send) => {
  const placeWithinOnceRun = (options) =>
    shop.once.run({ operation: 'buy', input: null, ...options }, (context) =>
      shop.within(context).placeOrder(createOrderInput()),
    );

  test.each([
    ['drops the request', () => ({}), 'requestId'],
    ['generates another request id', (request) => ({ ...request, requestId: randomUUID() }), 'requestId'],
    ['drops the scope', ({ requestId }) => ({ requestId }), 'scope'],
    ['changes the scope', (request) => ({ ...request, scope: 'everyone' }), 'scope'],
  ])('rejects a run that %s before any write', async (_name, mapOptions, field) => {
    const recordCount = await db.prisma.idempotencyRecord.count();
    for (const command of [(options) => shop.placeOrder(createOrderInput(), options), placeWithinOnceRun]) {
      await expect(send((_input, request) => command(mapOptions(request)))).rejects.toMatchObject({
        code: 'invalid_result',
        message: expect.stringContaining(`not given the request's ${field}`),
      });
    }
    expect([await countOrders(), await db.prisma.idempotencyRecord.count()]).toEqual([0, recordCount]);
  });

  test('rejects a run that drops the request, also if the shop is from another copy of the library', async () => {
    let libraryCopy;
    jest.isolateModules(() => void (libraryCopy = require('../../src')));
    const otherShop = libraryCopy.createShop({ prisma: db.connect(), provider });

    expect(libraryCopy.OrderOnceError).not.toBe(OrderOnceError);
    await expect(send(() => otherShop.placeOrder(createOrderInput()))).rejects.toThrow('run must pass');
    expect(await countOrders()).toBe(0);
    expect(await send((_input, request) => otherShop.placeOrder(createOrderInput(), request))).toBe(true);
  });

  test('allows queries and releaseExpired before the command, and other commands after it', async () => {
    const held = await shop.placeOrder({ ...createOrderInput(), holdMs: 60_000 });
    await db.prisma.order.update({ where: { id: held.value.id }, data: { holdExpiresAt: new Date(1e12) } });
    const succeeded = await send(async (_input, request) => {
      await shop.getStock(sku);
      await shop.releaseExpired();
      const outcome = await shop.placeOrder(createOrderInput(), request);
      await shop.receiveStock({ lines: [{ sku, quantity: 10 }] });
      return outcome;
    });
    expect([succeeded, (await shop.getStock(sku)).onHand]).toEqual([true, 14]);
  });

  test('does not check commands that run concurrently with a run, or after it', async () => {
    let resume, deferredOrder, signalStarted;
    const ended = new Promise((resolve) => (resume = resolve));
    const running = new Promise((resolve) => (signalStarted = resolve));
    const concurrentOrder = running.then(() => shop.placeOrder(createOrderInput()));
    const failingRequest = send(async () => {
      deferredOrder = ended.then(() => shop.placeOrder(createOrderInput()));
      signalStarted();
      await concurrentOrder;
      throw new Error('a bug');
    });
    await expect(failingRequest).rejects.toThrow('a bug');
    resume();
    await deferredOrder;
    expect(await countOrders()).toBe(2);
  });

  test('fails if run returns the outcome of another call', async () => {
    const run = (_input, request) =>
      shop.placeOrder(createOrderInput(), request).then(() => shop.placeOrder(createOrderInput()));
    await expect(send(run)).rejects.toThrow('return that outcome');
  });
});

test("Prisma's values are sent as JSON, in a result and in a refusal", async () => {
  const { Decimal } = require(generateClient(provider, { test: true })).Prisma;
  const row = {
    at: new Date(0),
    ids: [2n ** 64n],
    fee: new Decimal('1e-8'),
    key: Uint8Array.of(255),
    s: '$',
  };
  const expectedJson = {
    at: '1970-01-01T00:00:00.000Z',
    ids: ['18446744073709551616'],
    fee: '0.00000001',
    key: '/w==',
    s: '$',
  };
  const createRunOptions = (operation, work) => ({
    run: (input, request) => shop.once.run({ operation, input, ...request }, work),
  });
  const refusal = { code: 'no', message: 'No.' };
  const acceptingOptions = createRunOptions('accepts', () => row);
  const refusingOptions = createRunOptions('refuses', (context) => context.refuse({ ...refusal, row }));

  expect(await (await sendOverHttp(acceptingOptions)).json()).toEqual(expectedJson);
  expect((await sendByForm(acceptingOptions)).value).toEqual(expectedJson);
  expect((await sendByForm(refusingOptions)).error).toEqual({ ...refusal, row: expectedJson });
  expect((await (await sendOverHttp(refusingOptions)).json()).error).toEqual({
    ...refusal,
    row: expectedJson,
  });
});

describe('a checkout that reads its cart before the command', () => {
  const lookup = (request) => shop.once.get({ operation: 'shop.placeOrder', ...request });
  const location = ({ id }) => `/orders/${id}`;
  const createCartRun = (lines) => (_input, request) => shop.placeOrder(createOrderInput(lines), request);
  const refuseEmptyCart = async (_input, { requestId }) => ({
    requestId,
    replayed: false,
    ok: false,
    error: { code: 'empty_cart', message: 'Your cart is empty.' },
  });

  test.each([
    ['other lines', () => ({ run: createCartRun([{ sku, quantity: 2 }]) })],
    ['no lines, which the command refuses', () => ({ run: createCartRun([]) })],
    ['no lines, which run refuses', () => ({ run: refuseEmptyCart })],
    ['no lines, which the schema refuses', () => ({ run: createCartRun([]), schema: z.never() })],
  ])('reports that the request was applied when the retry reads %s', async (_, getRetryOptions) => {
    const { value } = await sendByForm({ run: createCartRun(undefined) });
    const response = await sendOverHttp({ ...getRetryOptions(), lookup, location });
    const { status, detail, error } = await response.json();

    expect([status, error.applied, response.headers.get('Location')]).toEqual([422, true, location(value)]);
    expect(detail).not.toMatch(/new|requestId/);
    expect(await sendByForm({ ...getRetryOptions(), lookup })).toMatchObject({
      status: 'already_done',
      value,
      requestId: 'key',
    });
    expect(await countOrders()).toBe(1);
  });

  test('reports the empty cart as invalid if nothing was applied', async () => {
    expect((await sendOverHttp({ run: createCartRun([]), lookup })).status).toBe(400);
    await sendOverHttp({ run: createCartRun([{ sku, quantity: 6 }]) });
    expect(await sendByForm({ run: createCartRun([]), lookup })).toMatchObject({
      status: 'invalid',
      requestId: 'key',
    });
  });
});

test('a scope that returns GLOBAL_SCOPE reaches a command that has onBegin', async () => {
  const tenantShop = db.shop({ onBegin: async () => {} });
  const options = {
    scope: () => GLOBAL_SCOPE,
    run: (_input, request) => tenantShop.placeOrder(createOrderInput(), request),
  };
  expect((await sendOverHttp(options)).status).toBe(201);
  expect(await sendByForm(options)).toMatchObject({ status: 'done', replayed: true });
  expect(await countOrders()).toBe(1);
});

describe('an overloaded call', () => {
  const throwOverloaded = (requestId) =>
    throwError(new OrderOnceError('overloaded', 'Too many.', { requestId }));

  test('is reported as not applied, and keeps its request id', async () => {
    const run = async (_input, request) => throwOverloaded(request.requestId);
    const problem = await (await sendOverHttp({ run })).json();

    expect(problem).toMatchObject({ status: 503, code: 'overloaded', requestId: 'key' });
    expect(problem.detail).toMatch(/did nothing.*same Idempotency-Key/);
    expect(await sendByForm({ run })).toMatchObject({
      requestId: 'key',
      message: expect.stringMatching('busy'),
    });
  });

  test("from a lookup after the command is outcome_unknown, although it has the request's id", async () => {
    const run = async (_input, request) => {
      await shop.placeOrder(createOrderInput(), request);
      await shop.once.get({ operation: 'shop.placeOrder', ...request });
      return throwOverloaded(request.requestId);
    };
    expect(await (await sendOverHttp({ run })).json()).toMatchObject({
      status: 503,
      code: 'outcome_unknown',
    });
  });

  test('after the command is outcome_unknown, because the order has been placed', async () => {
    const run = (_input, request) =>
      shop.placeOrder(createOrderInput(), request).then(() => throwOverloaded(undefined));

    expect(await (await sendOverHttp({ run })).json()).toMatchObject({
      status: 503,
      code: 'outcome_unknown',
    });
    expect((await sendByForm({ run })).message).toMatch('could not tell');
    expect(await countOrders()).toBe(1);
  });
});
