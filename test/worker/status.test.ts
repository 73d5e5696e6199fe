import { metrics } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { GLOBAL_SCOPE, NonRetryableError } from '../../src';
import { makeDue } from '../../src/testing';
import { proxyTest } from '../support/database';
import { EMPTY_REPORT, useOutbox } from './support';

const outbox = useOutbox();
const { db, enqueue } = outbox;
const getTimeAgo = (ageMs: number) => new Date(Date.now() - ageMs);
const updateTopic = (topic: string, data: object) =>
  db.prisma.outboxMessage.updateMany({ where: { topic }, data });

test('the status counts each topic, and is not ok with a dead letter or an overdue message', async () => {
  const { once } = outbox;
  expect(await once.getStatus()).toEqual({ ok: true, problems: [], topics: [], workflows: [] });
  await Promise.all([enqueue('late', 3), enqueue('delayed', 2), enqueue('sent'), enqueue('rejected')]);
  await updateTopic('late', { availableAt: getTimeAgo(200_000) });
  await updateTopic('delayed', { createdAt: new Date(0), availableAt: getTimeAgo(-3_600_000) });
  await updateTopic('sent', { state: 'delivered', availableAt: new Date(0) });
  expect(await once.getStatus()).toMatchObject({ ok: true, problems: [] });
  await updateTopic('rejected', { state: 'dead' });

  const status = await once.getStatus({ maxLagMs: 100_000 });
  expect(status.topics).toEqual([
    { topic: 'delayed', pending: 2, due: 0, dead: 0, oldestDueAgeMs: null },
    { topic: 'late', pending: 3, due: 3, dead: 0, oldestDueAgeMs: expect.closeTo(200_000, -5) },
    { topic: 'rejected', pending: 0, due: 0, dead: 1, oldestDueAgeMs: null },
  ]);
  expect(status).toMatchObject({
    ok: false,
    problems: [
      { code: 'overdue', kind: 'topic', name: 'late', count: 3, message: expect.stringContaining('100000') },
      { code: 'dead_letters', kind: 'topic', name: 'rejected', count: 1 },
    ],
  });
});

test('the status finds a workflow that nothing resumes, and a worker resumes it and reports its errors', async () => {
  const { once } = outbox;
  const errors = [new Error('First'), new NonRetryableError('Second')];
  const checkout = once.workflow('checkout', (_input, step) =>
    step.call('pay', () => errors.length > 0 && Promise.reject(errors.shift())),
  );
  await expect(checkout.run(null, { requestId: 'cart-1' })).rejects.toMatchObject({
    code: 'outcome_unknown',
  });
  await makeDue(once);
  expect(await once.getStatus({ maxLagMs: 0 })).toMatchObject({
    problems: [{ code: 'overdue', kind: 'workflow', name: 'checkout' }],
    workflows: [{ name: 'checkout', running: 1, due: 1, dead: 0 }],
  });

  const onError = jest.fn();
  const worker = outbox.createWorker({ workflows: [checkout], onError });
  expect(await worker.runUntilIdle()).toEqual({ ...EMPTY_REPORT, dead: 1 });
  expect(onError.mock.calls).toMatchObject([
    [{ message: 'Second' }, { source: 'workflow', name: 'checkout', requestId: 'cart-1', isDead: true }],
  ]);
  expect((await once.getStatus()).problems).toMatchObject([{ code: 'dead_letters', kind: 'workflow' }]);
  expect(await once.retryDeadLetters({ topic: 'checkout' })).toEqual({ retried: 1 });
  expect(await worker.runUntilIdle()).toEqual({ ...EMPTY_REPORT, finished: 1 });
  expect(await once.getStatus()).toMatchObject({ ok: true, workflows: [] });
});

test('stop() lets a workflow that is being resumed finish', async () => {
  const started = Promise.withResolvers<AbortSignal>();
  const barrier = Promise.withResolvers<void>();
  let callCount = 0;
  const refund = outbox.once.workflow('refund', (_input, step) =>
    step.call('pay', ({ signal }) =>
      ++callCount === 1 ? Promise.reject(1) : (started.resolve(signal), barrier.promise),
    ),
  );
  await expect(refund.run(null, { requestId: 'refund-1' })).rejects.toMatchObject({
    code: 'outcome_unknown',
  });
  await makeDue(outbox.once);
  const worker = outbox.createWorker({ workflows: [refund] });
  worker.start();
  const signal = await started.promise;
  const stopped = worker.stop();
  expect(signal.aborted).toBe(false);
  barrier.resolve();
  await stopped;
  expect(await outbox.once.get({ operation: 'refund', requestId: 'refund-1' })).toMatchObject({ ok: true });
});

test("the shop's status includes expired holds", async () => {
  const shop = db.shop();
  await shop.saveProduct({ sku: 'MUG', name: 'Mug', priceMinor: 100, currency: 'USD' });
  await shop.receiveStock({ lines: [{ sku: 'MUG', quantity: 1 }] });
  await shop.placeOrder({ customer: { id: 'ana' }, lines: [{ sku: 'MUG', quantity: 1 }], holdMs: 600_000 });
  expect(await shop.getStatus()).toMatchObject({ ok: true, holds: { due: 0, oldestDueAgeMs: null } });
  await db.prisma.order.updateMany({ data: { holdExpiresAt: getTimeAgo(400_000) } });
  expect(await shop.getStatus()).toMatchObject({
    ok: false,
    problems: [{ code: 'overdue', kind: 'holds', count: 1 }],
    holds: { due: 1, oldestDueAgeMs: expect.closeTo(400_000, -5) },
  });
  await outbox.createWorker({ shop }).runUntilIdle();
  expect((await shop.getStatus()).ok).toBe(true);
});

test('listRequests pages through one scope, newest first, and skips no request with an equal timestamp', async () => {
  const { once } = outbox;
  const records = Array.from({ length: 24 }, (_, index) => ({
    requestId: `id-${index >> 1}`,
    operation: index % 2 ? 'refund' : 'checkout',
    scope: '42',
    state: 'answered',
    applied: true,
    outcome: '"secret"',
    requestHash: 'hash',
    createdAt: new Date(1000 * (index % 3)),
  }));
  await db.prisma.idempotencyRecord.createMany({ data: [...records, { ...records[0]!, scope: '43' }] });
  await once.abandon({ operation: 'checkout', requestId: 'newest', scope: 42 });
  async function listAllRequests(query: object): Promise<any[]> {
    const { items, nextCursor } = await once.listRequests({ scope: 42, ...query });
    return nextCursor ? [...items, ...(await listAllRequests({ ...query, cursor: nextCursor }))] : items;
  }

  const all = await listAllRequests({});
  const newest = {
    requestId: 'newest',
    operation: 'checkout',
    scope: '42',
    state: 'abandoned',
    applied: false,
  };
  expect([all.length, all[0]]).toEqual([25, { ...newest, createdAt: expect.any(String) }]);
  const times = all.map(({ createdAt }) => createdAt);
  expect(times).toEqual(times.toSorted().toReversed());
  for (const limit of [1, 3, 8, 9]) expect(await listAllRequests({ limit })).toEqual(all);
  const filter = {
    operation: 'refund',
    createdFrom: new Date(1000),
    createdBefore: new Date(2000),
    limit: 3,
  };
  expect(await listAllRequests(filter)).toMatchObject(
    Array.from({ length: 4 }, () => ({ operation: 'refund', createdAt: new Date(1000).toISOString() })),
  );
  expect((await once.listRequests({ scope: GLOBAL_SCOPE, createdBefore: new Date(5000) })).items).toEqual([]);
  for (const query of [{}, { scope: undefined }, { scope: 42, cursor: 'x' }])
    await expect(once.listRequests(query)).rejects.toMatchObject({ code: 'invalid_input' });
});

proxyTest(
  'calls, retries, deliveries, backlog age and dead letters reach an SDK that is registered late',
  async () => {
    const proxy = await db.proxy();
    const once = db.once({ prisma: db.connect({ url: proxy.url }) });
    await enqueue('late', 2, once);
    const reader = new (class extends MetricReader {
      protected async onShutdown() {}
      protected async onForceFlush() {}
    })();
    metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
    using _registration = { [Symbol.dispose]: () => metrics.disable() };
    async function readMetric(name: string, attribute: string, value: string): Promise<unknown[]> {
      const { scopeMetrics } = (await reader.collect()).resourceMetrics;
      const points: any[] = scopeMetrics[0]!.metrics.find(
        ({ descriptor }) => descriptor.name === name,
      )!.dataPoints;
      return points.filter(({ attributes }) => attributes[attribute] === value).map((point) => point.value);
    }
    const readGauge = (name: string, topic: string) => readMetric(name, 'orderonce.name', topic);

    const fault = proxy.dropNextCommitReply();
    await enqueue('email', 1, once);
    await once.drainOutbox(() => Promise.reject(new NonRetryableError('Rejected')), { topics: ['email'] });
    await updateTopic('late', { availableAt: getTimeAgo(600_000) });
    await outbox.createWorker({ once }).runUntilIdle();

    expect(fault.fired).toBe(true);
    expect(await readMetric('orderonce.calls', 'orderonce.operation', 'notify')).toEqual([1]);
    expect(await readMetric('orderonce.retries', 'orderonce.reason', 'connection')).toEqual([1]);
    expect(await readMetric('orderonce.deliveries', 'orderonce.outcome', 'dead')).toEqual([1]);
    expect(await readGauge('orderonce.backlog.size', 'late')).toEqual([2]);
    expect(await readGauge('orderonce.backlog.age', 'late')).toEqual([expect.closeTo(600, -2)]);
    expect(await readGauge('orderonce.dead_letters', 'email')).toEqual([1]);
    await db.prisma.outboxMessage.deleteMany();
    await once.getStatus();
    expect(await readGauge('orderonce.backlog.age', 'late')).toEqual([0]);
    expect(await readGauge('orderonce.dead_letters', 'email')).toEqual([0]);
  },
);
