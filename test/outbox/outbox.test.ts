import { spawn } from 'node:child_process';
import { once as waitForEvent } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { createBarrier, waitForNextMillisecond, sql, mapRange } from '../shop/catalogue';
import { openSession, runSql } from '../support/create-database';
import { provider, proxyTest, serverTest, store, useDatabase } from '../support/database';

const db = useDatabase();
let once;
beforeAll(() => void (once = db.once()));
beforeEach(() => db.prisma.outboxMessage.deleteMany());

const enqueue = (topics, instance = once) =>
  instance.run({ operation: 'notify', input: null }, (context) =>
    topics.forEach((topic) => context.enqueue(topic, { topic })),
  );
const createTopics = (count) => Array.from({ length: count }, (_, index) => `m${index}`);
const findMessage = (topic) => db.prisma.outboxMessage.findFirstOrThrow({ where: { topic } });
/** Simulates the expiry of all leases and backoffs. */
const makeAllDue = () =>
  db.prisma.outboxMessage.updateMany({ where: { state: 'pending' }, data: { availableAt: new Date(0) } });
const EMPTY_REPORT = { delivered: 0, failed: 0, dead: 0, hasMore: false };

proxyTest("a message exists once even if its COMMIT's reply was lost, and a replay adds none", async () => {
  const proxy = await db.proxy();
  const proxiedOnce = db.once({ prisma: db.connect({ url: proxy.url }) });
  proxy.dropNextCommitReply();
  const { requestId } = await enqueue(['email'], proxiedOnce);
  await proxiedOnce.run({ operation: 'notify', input: null, requestId }, (context) =>
    context.enqueue('email', {}),
  );
  const handler = jest.fn();

  expect([
    proxy.fired,
    await once.drainOutbox(handler, { topics: 'all' }),
    await once.drainOutbox(handler, { topics: 'all' }),
  ]).toEqual([true, { ...EMPTY_REPORT, delivered: 1 }, EMPTY_REPORT]);
  expect(handler.mock.calls).toMatchObject([
    [
      {
        id: (await findMessage('email')).id,
        topic: 'email',
        payload: { topic: 'email' },
        requestId,
        attempts: 1,
      },
      {},
    ],
  ]);
});

test('a drain stops at its limit, at its signal, and before messages enqueued during it', async () => {
  await enqueue(createTopics(30));
  const controller = new AbortController();
  expect(await once.drainOutbox(() => {}, { topics: 'all', limit: 13 })).toEqual({
    ...EMPTY_REPORT,
    delivered: 13,
    hasMore: true,
  });
  expect(
    await once.drainOutbox(() => controller.abort(), {
      topics: 'all',
      signal: controller.signal,
      concurrency: 1,
    }),
  ).toEqual({ ...EMPTY_REPORT, delivered: 1, hasMore: true });
  const enqueueAnother = () => waitForNextMillisecond().then(() => enqueue(['new']));
  expect(await once.drainOutbox(enqueueAnother, { topics: 'all', concurrency: 4 })).toEqual({
    ...EMPTY_REPORT,
    delivered: 16,
  });
});

serverTest('several workers drain concurrently without sharing a message', async () => {
  await enqueue(createTopics(200));
  const handled: string[] = [];
  const allBusy = [createBarrier(), createBarrier(), createBarrier(), createBarrier()];
  await mapRange(4, (worker) =>
    db.once().drainOutbox(
      async ({ topic }) => {
        handled.push(topic);
        allBusy[worker].open();
        await Promise.all(allBusy.map((barrier) => barrier.opened));
      },
      { topics: 'all', limit: 200 },
    ),
  );
  expect(handled.toSorted()).toEqual(createTopics(200).toSorted());
});

if (provider === 'postgresql' && store !== 'portable') {
  serverTest('a drain that has skipped locked messages delivers all of them afterwards', async () => {
    await enqueue(createTopics(6));
    const [proxy, lockSession] = [await db.proxy(), await openSession(db.url)];
    const skipped = proxy.pause({ match: /SKIP LOCKED/, when: 'after' });
    const lockOthers = () =>
      lockSession.query(sql('BEGIN; SELECT FROM "OutboxMessage" WHERE "leaseId" IS NULL FOR UPDATE'));
    const drainPromise = db
      .once({ prisma: db.connect({ url: proxy.url }) })
      .drainOutbox(() => skipped.fired || lockOthers(), { topics: 'all', concurrency: 1 });
    await skipped.reached;
    await lockSession.close();
    skipped.release();
    expect(await drainPromise).toEqual({ ...EMPTY_REPORT, delivered: 6 });
  });
}

test("a killed worker's messages wait for its lease, and are then redelivered one at a time with the same ids", async () => {
  await enqueue(createTopics(3));
  const worker = spawn(
    process.execPath,
    ['--import', 'tsx', require.resolve('./hanging-worker.ts'), db.url],
    {
      stdio: ['ignore', 'pipe', 'inherit'],
    },
  );
  const [firstId] = await waitForEvent(worker.stdout, 'data');
  worker.kill('SIGKILL');
  await waitForEvent(worker, 'exit');
  expect(await once.drainOutbox(() => {}, { topics: 'all' })).toEqual(EMPTY_REPORT);

  await makeAllDue();
  const deliveries: any[] = [];
  await once.drainOutbox(
    async ({ id, attempts }) => {
      deliveries.push({
        id,
        attempts,
        leasedCount: await db.prisma.outboxMessage.count({ where: { attempts: 2, state: 'pending' } }),
      });
    },
    { topics: 'all' },
  );
  expect(deliveries).toMatchObject(Array.from({ length: 3 }, () => ({ attempts: 2, leasedCount: 1 })));
  expect(deliveries.map(({ id }) => id)).toContain(String(firstId).slice(0, 36));
});

test('a message that keeps killing its worker becomes a dead letter without being handled again', async () => {
  await enqueue(['fatal']);
  await db.prisma.outboxMessage.updateMany({
    data: { attempts: 3, leaseId: (await findMessage('fatal')).id },
  });
  const handler = jest.fn();
  expect([await once.drainOutbox(handler, { topics: 'all', maxAttempts: 3 }), handler.mock.calls]).toEqual([
    { ...EMPTY_REPORT, dead: 1 },
    [],
  ]);
});

test('a poison message backs off, blocks nothing, and becomes a dead letter that can be listed and retried', async () => {
  await enqueue(['poison', 'fine']);
  const drain = () =>
    once.drainOutbox(
      ({ topic }) => (topic === 'poison' ? Promise.reject(new Error(`No\0 ${'😀'.repeat(600)}`)) : null),
      { topics: 'all', maxAttempts: 3, concurrency: 1 },
    );
  for (const [delivered, minBackoffMs] of [
    [1, 5000],
    [0, 10_000],
  ]) {
    const startedAt = Date.now();
    expect([await drain(), await drain()]).toEqual([{ ...EMPTY_REPORT, delivered, failed: 1 }, EMPTY_REPORT]);
    expect((await findMessage('poison')).availableAt.getTime()).toBeGreaterThanOrEqual(
      startedAt + minBackoffMs,
    );
    await makeAllDue();
  }
  expect([await drain(), await makeAllDue(), await drain()]).toEqual([
    { ...EMPTY_REPORT, dead: 1 },
    { count: 0 },
    EMPTY_REPORT,
  ]);

  const { items } = await once.listDeadLetters();
  expect(items).toMatchObject([{ topic: 'poison', attempts: 3, lastError: expect.stringMatching(/^No 😀/) }]);
  expect([
    await once.retryDeadLetter(items[0].id),
    await once.retryDeadLetter((await findMessage('fine')).id),
    await once.retryDeadLetter('x'),
  ]).toEqual([true, false, false]);
  expect(await once.drainOutbox(() => {}, { topics: 'all' })).toEqual({ ...EMPTY_REPORT, delivered: 1 });
});

test('the signal of a handler that hangs is aborted, and the drain continues', async () => {
  await enqueue(['hangs', 'fine']);
  let handlerSignal;
  const report = await once.drainOutbox(
    ({ topic }, { signal }) => topic === 'hangs' && new Promise(() => (handlerSignal = signal)),
    { topics: 'all', leaseMs: 3000 },
  );
  expect([report, handlerSignal.aborted]).toEqual([{ ...EMPTY_REPORT, delivered: 1, failed: 1 }, true]);
});

test('a handler that hangs takes one slot, while the other 99 messages are delivered and recorded', async () => {
  await enqueue(['hangs']);
  await enqueue(createTopics(99));
  const finishBarrier = createBarrier();
  const drainPromise = once.drainOutbox(({ topic }) => topic === 'hangs' && finishBarrier.opened, {
    topics: 'all',
    leaseMs: 600_000,
  });
  while ((await db.prisma.outboxMessage.count({ where: { state: 'delivered' } })) < 99) await delay(20);
  expect(await findMessage('hangs')).toMatchObject({ state: 'pending', attempts: 1 });
  finishBarrier.open();
  expect(await drainPromise).toEqual({ ...EMPTY_REPORT, delivered: 100 });
});

test('a delayed message waits until it is due, a worker gets only its topics, and a message has its scope', async () => {
  await once.run({ operation: 'notify', input: null, scope: 42 }, ({ enqueue: add }) => {
    add('email', 'now');
    add('email', 'later', { delayMs: 60_000 });
    add('refund', 'now');
  });
  const drain = async (options = { topics: 'all' } as object) => {
    const deliveries: string[] = [];
    await once.drainOutbox(
      ({ topic, payload, scope }) => deliveries.push(`${topic} ${payload} ${scope}`),
      options,
    );
    return deliveries;
  };
  expect([await drain({ topics: ['email', 'other'] }), await drain()]).toEqual([
    ['email now 42'],
    ['refund now 42'],
  ]);
  await makeAllDue();
  expect(await drain()).toEqual(['email later 42']);
  await expect(drain({ topics: [] })).rejects.toMatchObject({ code: 'invalid_input' });
  await expect(
    once.run({ operation: 'notify', input: null }, (context) => context.enqueue('a', 1, { delayMs: -1 })),
  ).rejects.toThrow('delayMs');
});

test('an unreadable payload, or an error that cannot be read or stored, stops no other from being recorded', async () => {
  await enqueue(['payload', 'getter', 'text', 'fails', ...createTopics(4)]);
  await db.prisma.outboxMessage.updateMany({ where: { topic: 'payload' }, data: { payload: '{' } });
  const alterTable = (change) => runSql(db.url, sql(`ALTER TABLE "OutboxMessage" ${change}`));
  const errors = {
    getter: Object.defineProperty({}, 'message', { get: () => JSON.parse('') }),
    text: new Error('Refused'),
    fails: new Error('Stored'),
  };
  await alterTable(`ADD CONSTRAINT reject_error_text CHECK ("lastError" <> 'Refused')`);
  const report = await once
    .drainOutbox(({ topic }) => errors[topic] && Promise.reject(errors[topic]), {
      topics: 'all',
      maxAttempts: 1,
    })
    .finally(() => alterTable('DROP CONSTRAINT reject_error_text'));

  expect(report).toEqual({ ...EMPTY_REPORT, delivered: 4, dead: 4 });
  expect(await db.prisma.outboxMessage.count({ where: { state: 'delivered' } })).toBe(4);
  expect((await once.listDeadLetters()).items).toMatchObject([
    { payload: '{', lastError: expect.stringContaining('JSON') },
    { lastError: expect.stringContaining('cannot be read') },
    { lastError: 'Its error could not be stored.' },
    { lastError: 'Stored' },
  ]);
});
