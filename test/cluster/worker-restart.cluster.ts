import { startServer } from '../../scripts/server';
import { createOnce, createWorker } from '../../src';
import { createDatabase, runSql } from '../support/create-database';
import { waitUntil } from '../support/until';
import { createTestClient, stopAfterTest } from './cleanup';

const BATCH_SIZE = 10;
const CONCURRENCY = 3;

test.each(['postgresql', 'mariadb'] as const)(
  'a running worker delivers every message and finishes a workflow across a restart of %s',
  async (engine) => {
    const server = stopAfterTest(await startServer(engine));
    const { url } = await createDatabase(server.url);
    const observer = createTestClient(url, { plain: true });
    const producer = createOnce({ prisma: createTestClient(url) });
    const enqueueBatch = (firstPayload: number) =>
      producer.run({ operation: 'notify', input: null }, ({ enqueue }) => {
        for (let index = 0; index < BATCH_SIZE; index++) enqueue('email', firstPayload + index);
      });

    let hasRestarted = false;
    const paymentKeys = new Set<string>();
    const defineCheckout = (once: typeof producer) =>
      once.workflow('checkout', async (_input, step) => {
        await step.write('order', ({ tx }) => tx.booking.create({ data: { status: 'ordered' } }));
        await step.call('pay', ({ idempotencyKey }) => {
          paymentKeys.add(idempotencyKey);
          if (!hasRestarted) throw new Error('The payment provider is unavailable.');
        });
        await step.write('confirm', ({ tx }) => tx.booking.create({ data: { status: 'confirmed' } }));
      });

    const once = createOnce({ prisma: createTestClient(url), timeoutMs: 2000 });
    const crashBarrier = Promise.withResolvers<void>();
    const handledPayloads: unknown[] = [];
    const errorSources = new Set<string>();
    const worker = stopAfterTest(
      createWorker({
        once,
        handlers: { email: ({ payload }) => (handledPayloads.push(payload), crashBarrier.promise) },
        workflows: [defineCheckout(once)],
        concurrency: CONCURRENCY,
        leaseMs: 5000,
        pollIntervalMs: 50,
        onError: (_error, { source }) => errorSources.add(source),
      }),
    );
    worker.start();

    // At the crash, the workflow is in its backoff, CONCURRENCY handlers are running, and the other messages are due.
    await expect(defineCheckout(producer).run(null, { requestId: 'cart-1' })).rejects.toMatchObject({
      code: 'outcome_unknown',
    });
    await waitUntil(() => observer.onceWorkflow.count({ where: { reportedAttempts: { gt: 0 } } }));
    await enqueueBatch(0);
    await waitUntil(async () => handledPayloads.length >= CONCURRENCY);
    expect(await observer.outboxMessage.count({ where: { state: 'pending' } })).toBe(BATCH_SIZE);

    const previousPid = server.pid;
    await server.crash();
    errorSources.clear();
    crashBarrier.resolve();
    await expect(runSql(url, 'SELECT 1')).rejects.toMatchObject({ code: 'ECONNREFUSED' });
    // The outage outlasts timeoutMs, so the worker must recover from failed calls, not only retry within one.
    await waitUntil(async () => errorSources.has('outbox') && errorSources.has('resume'));
    await server.restart();
    hasRestarted = true;
    expect(server.pid).not.toBe(previousPid);

    await enqueueBatch(BATCH_SIZE);
    await waitUntil(async () => (await observer.outboxMessage.count({ where: { state: 'pending' } })) === 0);
    await waitUntil(() => observer.onceWorkflow.count({ where: { state: 'finished' } }));
    await worker.stop();

    const messageCount = 2 * BATCH_SIZE;
    expect(await observer.outboxMessage.count({ where: { state: 'delivered' } })).toBe(messageCount);
    expect(new Set(handledPayloads)).toEqual(new Set(Array(messageCount).keys()));
    // Only a message that was leased at the crash may be handled twice.
    expect(handledPayloads.length).toBeLessThanOrEqual(messageCount + CONCURRENCY);
    expect(await observer.booking.findMany({ orderBy: { id: 'asc' } })).toMatchObject([
      { status: 'ordered' },
      { status: 'confirmed' },
    ]);
    expect(paymentKeys.size).toBe(1);
  },
);
