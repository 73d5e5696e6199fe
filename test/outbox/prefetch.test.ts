import { NO_POLLING, useOutbox, waitUntil } from '../worker/support';

const outbox = useOutbox();
const { db, enqueue, countMessages, makeAllDue } = outbox;
const LEASED = { leaseId: { not: null } };

/** Succeeds immediately `fastCount` times, and then hangs until `gate` is resolved. */
function createStallingHandler(fastCount: number) {
  const gate = Promise.withResolvers<void>();
  const stalled = Promise.withResolvers<void>();
  const messages: any[] = [];
  const handler = (message) => messages.push(message) > fastCount && (stalled.resolve(), gate.promise);
  return { handler, messages, gate, stalled: stalled.promise };
}

test('fast handlers share their statements', async () => {
  await enqueue('email', 2000);
  let callCount = 0;
  const once = db.once({ onEvent: ({ type }) => type === 'done' && callCount++ });
  expect((await outbox.createWorker({ once, handlers: { email() {} } }).runUntilIdle()).delivered).toBe(2000);
  // Leasing and recording only `concurrency` messages at a time would take 400.
  expect(callCount).toBeLessThan(80);
});

test('messages that were prefetched behind a hanging handler go back to the front of the queue, with no attempt counted', async () => {
  await enqueue('email', 300);
  await makeAllDue();
  const { handler, gate, stalled } = createStallingHandler(20);
  const worker = outbox.createWorker({ handlers: { email: handler }, concurrency: 1, ...NO_POLLING });
  worker.start();
  await stalled;
  await waitUntil(async () => (await countMessages(LEASED)) === 1);

  expect(await countMessages({ state: 'pending', attempts: 0, availableAt: new Date(0) })).toBe(279);
  const other = jest.fn();
  await outbox.createWorker({ handlers: { email: other } }).runUntilIdle();
  expect(other.mock.calls.filter(([{ isRetry }]) => !isRetry)).toHaveLength(279);
  gate.resolve();
});

test('a batch that was leased while the one before it ran is released too when the worker stops', async () => {
  await enqueue('email', 4000);
  const { handler, gate, stalled } = createStallingHandler(2000);
  const worker = outbox.createWorker({ handlers: { email: handler }, ...NO_POLLING });
  worker.start();
  await stalled;
  const stopped = worker.stop();
  gate.resolve();
  await stopped;

  const deliveredCount = await countMessages({ state: 'delivered', attempts: 1 });
  expect(deliveredCount).toBeLessThanOrEqual(2010);
  expect(await countMessages({ state: 'pending', attempts: 0, leaseId: null })).toBe(4000 - deliveredCount);
});

test('a signal releases the prefetched messages', async () => {
  await enqueue('email', 300);
  const controller = new AbortController();
  let callCount = 0;
  const handler = () => ++callCount === 20 && controller.abort();
  const options = { topics: ['email'], concurrency: 1, limit: 300, signal: controller.signal };

  expect(await outbox.once.drainOutbox(handler, options)).toMatchObject({ delivered: 20, hasMore: true });
  expect(await countMessages({ state: 'pending', attempts: 0, leaseId: null })).toBe(280);
});

test('a message on its last attempt is not prefetched, so a crash cannot make it a dead letter unhandled', async () => {
  await enqueue('email', 40);
  const { handler, gate, stalled } = createStallingHandler(20);
  const drained = outbox.once.drainOutbox(handler, { topics: ['email'], concurrency: 1, maxAttempts: 1 });
  await stalled;
  expect(await countMessages({ attempts: 1 })).toBe(21);
  gate.resolve();
  expect((await drained).delivered).toBe(40);
});

test('a worker takes over an expired lease while another of its handlers hangs', async () => {
  await enqueue('email');
  const { handler, messages, gate, stalled } = createStallingHandler(0);
  outbox.createWorker({ handlers: { email: handler }, pollIntervalMs: 20 }).start();
  await stalled;
  const [{ id }] = messages;
  const row = await db.prisma.outboxMessage.findUniqueOrThrow({ where: { id } });
  const abandonedId = crypto.randomUUID();
  await db.prisma.outboxMessage.create({ data: { ...row, id: abandonedId, availableAt: new Date(0) } });

  await waitUntil(() => messages.length === 2);
  expect(messages[1]).toMatchObject({ id: abandonedId, attempts: 2, isRetry: true });
  gate.resolve();
});

test('hasMore is false when the limit equals the backlog, and topics are served round-robin', async () => {
  await enqueue('bulk', 30);
  await enqueue('refund', 2);
  const drain = (limit: number) =>
    outbox.once.drainOutbox(() => {}, { topics: ['bulk', 'refund'], limit, concurrency: 2 });
  expect(await drain(10)).toMatchObject({ delivered: 10, hasMore: true });
  expect(await countMessages({ topic: 'refund', state: 'delivered' })).toBe(2);
  expect(await drain(22)).toMatchObject({ delivered: 22, hasMore: false });
});

test('drainOutbox requires topics, and leases nothing without them', async () => {
  await enqueue('refund');
  for (const options of [undefined, {}, { topics: 'refund' }])
    await expect(outbox.once.drainOutbox(() => {}, options)).rejects.toThrow(
      /^topics: must be a list.*'all'/,
    );
  expect(await countMessages({ attempts: 0 })).toBe(1);
});
