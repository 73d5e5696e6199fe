import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { inspect } from 'node:util';
import { createWorker, NonRetryableError } from '../../src';
import { proxyTest, serverTest } from '../support/database';
import { EMPTY_REPORT, NO_POLLING, useOutbox, waitUntil } from './support';

const outbox = useOutbox();
const { db, enqueue, countMessages, makeAllDue } = outbox;
const ignore = () => {};

/** Starts a worker that does not poll again, and resolves once it has found each topic empty. */
async function startWithoutPolling(options: { handlers: object; concurrency?: number }): Promise<void> {
  let checkCount = 0;
  const onEvent = ({ operation, type }) => operation === 'worker.deliver' && type === 'done' && checkCount++;
  outbox.createWorker({ ...NO_POLLING, ...options, once: db.once({ onEvent }) }).start();
  await waitUntil(() => checkCount === Object.keys(options.handlers).length);
}

async function createStockedShop(settings: object) {
  const shop = db.shop(settings);
  const sku = randomUUID();
  await shop.saveProduct({ sku, name: 'Mug', priceMinor: 100, currency: 'USD' });
  await shop.receiveStock({ lines: [{ sku, quantity: 10 }] });
  return { shop, order: { customer: { id: 'ana' }, lines: [{ sku, quantity: 1 }] } };
}

test("runUntilIdle delivers its handlers' topics, follow-up messages included, and no other topic", async () => {
  await Promise.all([enqueue('first', 150), enqueue('refund'), enqueue('constructor')]);
  const second = jest.fn();
  const first = ({ payload }) => payload === 149 && enqueue('second');
  const report = await outbox.createWorker({ handlers: { first, second } }).runUntilIdle();

  expect([report, second.mock.calls.length]).toEqual([{ ...EMPTY_REPORT, delivered: 151 }, 1]);
  expect(await countMessages({ state: 'pending', attempts: 0 })).toBe(2);
});

test('runUntilIdle releases expired holds, delivers their events, and prunes only with retentionMs', async () => {
  const { shop, order } = await createStockedShop({ events: ['order.expired'] });
  const held = await shop.placeOrder({ ...order, holdMs: 60_000 });
  await db.prisma.order.updateMany({ where: { id: held.value.id }, data: { holdExpiresAt: new Date(0) } });
  const orderIds: string[] = [];
  const handlers = { 'order.expired': ({ payload }) => orderIds.push(payload.orderId) };

  expect(await outbox.createWorker({ shop, handlers }).runUntilIdle()).toEqual({
    ...EMPTY_REPORT,
    released: 1,
    delivered: 1,
  });
  expect(orderIds).toEqual([held.value.id]);
  await outbox.createWorker({ shop, retentionMs: 3_600_000 }).runUntilIdle();
  expect(await countMessages({})).toBe(1);
  await outbox.createWorker({ shop, retentionMs: 1 }).runUntilIdle();
  expect(await countMessages({})).toBe(0);
  expect(await db.prisma.idempotencyRecord.count({ where: { state: 'answered' } })).toBe(0);
});

test('stop() leases no new message, and lets the running handlers finish at their first attempt', async () => {
  await enqueue('email', 5);
  const barrier = Promise.withResolvers<void>();
  const signals: AbortSignal[] = [];
  const email = (_message, { signal }) => (signals.push(signal), barrier.promise);
  const worker = outbox.createWorker({ handlers: { email }, concurrency: 3 });
  worker.start();
  worker.start();
  await waitUntil(() => signals.length === 3);
  const stopped = worker.stop();
  expect(await Promise.race([stopped, countMessages({ state: 'pending' })])).toBe(5);
  barrier.resolve();
  await stopped;

  expect(signals.map(({ aborted }) => aborted)).toEqual([false, false, false]);
  expect(await countMessages({ state: 'delivered', attempts: 1 })).toBe(3);
  expect(await countMessages({ state: 'pending', attempts: 0, leaseId: null })).toBe(2);
  worker.start();
  await waitUntil(async () => (await countMessages({ state: 'delivered' })) === 5);
});

test('the end of timeoutMs lets a running handler finish, and reports hasMore', async () => {
  await enqueue('email', 2);
  const started = Promise.withResolvers<void>();
  const barrier = Promise.withResolvers<void>();
  const email = () => (started.resolve(), barrier.promise);
  const worker = outbox.createWorker({ handlers: { email }, concurrency: 1 });
  const firstCall = worker.runUntilIdle();
  await started.promise;
  // An overlapping call shares the run, so its timeout is certain to end while the handler is running.
  const secondCall = worker.runUntilIdle({ timeoutMs: 1 });
  await delay(5);
  barrier.resolve();

  const expected = { ...EMPTY_REPORT, delivered: 1, hasMore: true };
  expect([await firstCall, await secondCall]).toEqual([expected, expected]);
  expect(await worker.runUntilIdle()).toEqual({ ...EMPTY_REPORT, delivered: 1 });
});

test("a handler's error reaches onError and onEvent, and lastError keeps its causes", async () => {
  const events: any[] = [];
  const once = db.once({ onEvent: (event) => event.type === 'handler_error' && events.push(event) });
  const { requestId } = await enqueue('email');
  const connectError = Object.assign(new Error('connect to ana@example.com'), { code: 'ECONNREFUSED' });
  const error = new TypeError('fetch failed', { cause: new AggregateError([connectError]) });
  const onError = jest.fn(() => Promise.reject(new Error('The logger is broken.')));
  const worker = outbox.createWorker({ once, handlers: { email: () => Promise.reject(error) }, onError });

  expect(await worker.runUntilIdle()).toEqual({ ...EMPTY_REPORT, failed: 1 });
  const { id, lastError } = await db.prisma.outboxMessage.findFirstOrThrow();
  expect(lastError).toBe(
    'fetch failed\nCaused by: AggregateError\nCaused by: connect to ana@example.com (ECONNREFUSED)',
  );
  expect(onError.mock.calls).toEqual([
    [error, { source: 'handler', id, topic: 'email', requestId, attempts: 1, isDead: false }],
  ]);
  expect(events).toMatchObject([{ messageId: id, topic: 'email', requestId, attempt: 1, isDead: false }]);
  expect(events[0].error).toBe(error);
  expect(inspect(events) + JSON.stringify(events)).not.toMatch(/fetch failed|ana@/);
});

test('without onError, an error is logged with console.error', async () => {
  await enqueue('email');
  using logError = jest.spyOn(console, 'error').mockImplementation(ignore);
  const error = new Error('Unavailable');
  await outbox.createWorker({ handlers: { email: () => Promise.reject(error) } }).runUntilIdle();
  expect(logError.mock.calls).toEqual([
    [expect.any(String), expect.objectContaining({ topic: 'email' }), error],
  ]);
});

test('NonRetryableError makes a dead letter at once, and after its retry the handler receives isRetry', async () => {
  await enqueue('email');
  const calls: object[] = [];
  const email = ({ attempts, isRetry }) => {
    if (calls.push({ attempts, isRetry }) === 1) throw new NonRetryableError('');
  };
  const worker = outbox.createWorker({ handlers: { email }, onError: ignore });

  expect(await worker.runUntilIdle()).toEqual({ ...EMPTY_REPORT, dead: 1 });
  expect(await outbox.once.retryDeadLetters({ topic: 'email' })).toEqual({ retried: 1 });
  expect(await worker.runUntilIdle()).toEqual({ ...EMPTY_REPORT, delivered: 1 });
  expect(calls).toEqual([
    { attempts: 1, isRetry: false },
    { attempts: 1, isRetry: true },
  ]);
});

test('by default a message is retried for more than a day, even with the shortest backoffs', async () => {
  await enqueue('email');
  using _random = jest.spyOn(Math, 'random').mockReturnValue(0);
  const worker = outbox.createWorker({ handlers: { email: () => Promise.reject(1) }, onError: ignore });
  let totalDelayMs = 0;
  while ((await worker.runUntilIdle()).failed === 1) {
    totalDelayMs += (await db.prisma.outboxMessage.findFirstOrThrow()).availableAt.getTime() - Date.now();
    await makeAllDue();
  }
  expect(totalDelayMs).toBeGreaterThan(25 * 3_600_000);
  expect(await countMessages({ state: 'dead' })).toBe(1);
});

test("a commit of once.run, a workflow step or a shop command wakes the worker, outside the request's context", async () => {
  const { shop, order } = await createStockedShop({ events: ['order.placed'] });
  const tenant = new AsyncLocalStorage<string>();
  const calls: unknown[] = [];
  const handler = ({ topic }) => calls.push([topic, tenant.getStore()]);
  const handlers = { run: handler, step: handler, 'order.placed': handler };
  await startWithoutPolling({ handlers });
  const workflow = shop.once.workflow('notifyInStep', (_input, step) =>
    step.write('notify', (context) => context.enqueue('step', null)),
  );
  const senders = [
    () => enqueue('run'),
    () => workflow.run(null),
    () => shop.placeOrder(order),
    () =>
      shop.once.run({ operation: 'checkout', input: null }, (context) =>
        shop.within(context).placeOrder(order),
      ),
  ];
  for (const [index, send] of senders.entries()) {
    await tenant.run('ana', send);
    await waitUntil(() => calls.length > index);
  }
  expect(calls).toEqual(['run', 'step', 'order.placed', 'order.placed'].map((topic) => [topic, undefined]));
});

test('a hanging handler delays neither a later message nor another topic whose slots are free', async () => {
  const barrier = Promise.withResolvers<void>();
  const handlers = { bulk: () => barrier.promise, refund: ({ payload }) => payload === 1 && barrier.promise };
  await startWithoutPolling({ handlers, concurrency: 2 });
  await enqueue('bulk', 20);
  await enqueue('refund', 2);
  await waitUntil(async () => (await countMessages({ state: 'delivered' })) === 1);
  await enqueue('refund');
  await waitUntil(async () => (await countMessages({ state: 'delivered' })) === 2);
  expect(await countMessages({ topic: 'bulk', state: 'pending' })).toBe(20);
  barrier.resolve();
});

test('an idle worker makes one call for each poll, whatever the number of topics, and that poll finds due messages', async () => {
  const operations: string[] = [];
  const once = db.once({
    onEvent: ({ type, operation }) => type === 'attempt' && operations.push(operation),
  });
  const handlers = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`topic${index}`, ignore]));
  await outbox.once.run({ operation: 'notify', input: null }, (context) =>
    context.enqueue('topic7', null, { delayMs: 3_600_000 }),
  );
  const startedAt = performance.now();
  outbox.createWorker({ once, handlers, pollIntervalMs: 50 }).start();
  await waitUntil(() => operations.length > 25);

  // The first poll checks each topic.
  expect(operations.filter((operation) => operation !== 'worker.poll')).toHaveLength(20);
  expect(operations.length).toBeLessThanOrEqual(22 + (performance.now() - startedAt) / 49);
  await makeAllDue();
  await waitUntil(() => countMessages({ state: 'delivered' }));
});

serverTest('workers share a backlog, and each message is handled once', async () => {
  await enqueue('email', 600);
  const payloadsByWorker: number[][] = [[], [], []];
  const allStarted = Promise.withResolvers<void>();
  const reports = payloadsByWorker.map((payloads) => {
    const email = ({ payload }) => {
      payloads.push(payload);
      if (payloadsByWorker.every(({ length }) => length > 0)) allStarted.resolve();
      return allStarted.promise;
    };
    return outbox.createWorker({ once: db.once(), handlers: { email } }).runUntilIdle();
  });
  await Promise.all(reports);
  expect([payloadsByWorker.flat().length, new Set(payloadsByWorker.flat()).size]).toEqual([600, 600]);
  expect(await countMessages({ state: 'delivered', attempts: 1 })).toBe(600);
});

test("leases and delays follow the database's clock, not the process's", async () => {
  const barrier = Promise.withResolvers<void>();
  await enqueue('email');
  const firstRun = outbox.createWorker({ handlers: { email: () => barrier.promise } }).runUntilIdle();
  await waitUntil(() => countMessages({ attempts: 1 }));
  const getRealTime = Date.now;
  {
    using _now = jest.spyOn(Date, 'now').mockImplementation(() => getRealTime() + 3_600_000);
    const once = db.once();
    const { shop } = await createStockedShop({ events: ['stock.changed'] });
    expect((await once.drainOutbox(ignore, { topics: 'all' })).delivered).toBe(1);
    await enqueue('other', 1, shop.once);
    expect((await once.drainOutbox(ignore, { topics: 'all' })).delivered).toBe(1);
  }
  barrier.resolve();
  expect([(await firstRun).delivered, await countMessages({ attempts: 1 })]).toEqual([1, 3]);
});

test('`around` and `aroundMaintenance` set the tenant context of handlers and maintenance, and leasing needs none', async () => {
  const tenant = new AsyncLocalStorage<string>();
  const beginTenants = new Set();
  const once = db.once({ onBegin: () => beginTenants.add(tenant.getStore()) });
  await outbox.once.run({ operation: 'notify', input: null, scope: 'ana' }, (context) =>
    context.enqueue('email', 1),
  );
  const handlerTenants: unknown[] = [];
  const options = {
    once,
    retentionMs: 3_600_000,
    handlers: { email: () => handlerTenants.push(tenant.getStore()) },
    around: ({ scope }, run) => tenant.run(scope, run),
  };
  expect(() => createWorker(options)).toThrow('aroundMaintenance');
  await outbox
    .createWorker({ ...options, aroundMaintenance: (run) => tenant.run('admin', run) })
    .runUntilIdle();
  await once.getStatus();
  await once.drainOutbox(ignore, { topics: 'all' });
  expect([handlerTenants, [...beginTenants]]).toEqual([['ana'], ['admin']]);
});

test.each([
  ['does not call run', ignore, '`around` returned without calling run.'],
  ["swallows the handler's error", (_request, run) => run().catch(ignore), 'Unavailable'],
  ['does not wait for run', (_request, run) => void run(), 'Unavailable'],
])('a message is not marked delivered if `around` %s', async (_name, around, lastError) => {
  await enqueue('email');
  const handlers = { email: () => delay(1).then(() => Promise.reject(new Error('Unavailable'))) };
  await outbox.createWorker({ handlers, around, onError: ignore }).runUntilIdle();
  expect(await countMessages({ state: 'pending', lastError })).toBe(1);
});

test.each([
  [{ once: undefined }, 'either shop or once'],
  [{ once: {} }, 'once: must be what createOnce returned'],
  [{ handlers: { email: undefined } }, 'handlers.email: must be a function'],
  [{ workflows: [ignore] }, 'workflows.0: must be what once.workflow returned'],
  [{ retentionMs: Number.NaN }, 'retentionMs'],
  [{ handler: ignore }, 'handler: is not a known field'],
])('createWorker rejects %p', (options, message) => {
  expect(() => createWorker({ once: outbox.once, ...options } as never)).toThrow(message);
});

test('a worker cannot be run inside a callback', async () => {
  const worker = outbox.createWorker({});
  for (const work of [() => worker.start(), () => worker.runUntilIdle()]) {
    await expect(outbox.once.run({ operation: 'nested', input: null }, work)).rejects.toMatchObject({
      code: 'nested_command',
    });
  }
});

proxyTest('a worker reports a database outage that outlasts timeoutMs, and continues after it', async () => {
  const proxy = await db.proxy();
  const once = db.once({ prisma: db.connect({ url: proxy.url }), timeoutMs: 1500 });
  const barrier = Promise.withResolvers<void>();
  const sources = new Set<string>();
  const options = {
    once,
    handlers: { email: () => barrier.promise },
    onError: (_error, { source }) => sources.add(source),
  };
  await enqueue('email');
  outbox.createWorker({ ...options, pollIntervalMs: 20 }).start();
  await waitUntil(() => countMessages({ attempts: 1 }));

  await proxy.inject({ stayDown: true }).reached;
  await expect(outbox.createWorker({ ...options, onError: ignore }).runUntilIdle()).rejects.toMatchObject({
    name: 'OrderOnceError',
  });
  await waitUntil(() => sources.has('outbox'));
  barrier.resolve();
  await enqueue('email');
  proxy.restore();
  await waitUntil(async () => (await countMessages({ state: 'delivered', attempts: 1 })) === 2);
});
