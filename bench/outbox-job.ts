// Enqueues messages with one library, and prints its worker's delivery rate per second with a no-op handler.
import { setTimeout as delay } from 'node:timers/promises';
import { Logger, run, runMigrations } from 'graphile-worker';
import { createOnce, createWorker } from 'orderonce';
import { PgBoss } from 'pg-boss';
import { createClient } from './client';
import { runSql } from '../test/support/create-database';
import { reportJob } from './report-job';

const [name, url, count, timeout] = process.argv.slice(2) as [string, string, string, string];
const [messageCount, timeoutMs] = [Number(count), Number(timeout)];
const payloads = Array.from({ length: messageCount }, (_, index) => ({ index }));

interface QueueWorker {
  start(): unknown;
  /** Resolves when the handled messages have been acknowledged. */
  stop(): Promise<unknown>;
}

/** Enqueues the messages. Each library has a pool of 10, its default. */
type PrepareQueue = (handler: () => void) => Promise<QueueWorker>;

const prepareOrderonce: PrepareQueue = async (handler) => {
  const once = createOnce({ prisma: createClient(url, { size: 10 }) });
  await once.run({ operation: 'notify', input: null }, ({ enqueue }) => {
    for (const payload of payloads) enqueue('email', payload);
  });
  return createWorker({ once, handlers: { email: handler } });
};

const prepareGraphile =
  (workerOptions: object): PrepareQueue =>
  async (handler) => {
    const options = { connectionString: url, logger: new Logger(() => () => {}) };
    await runMigrations(options);
    await runSql(
      url,
      `SELECT count(*) FROM graphile_worker.add_jobs(array(
        SELECT ('email', json_build_object('index', n), null, null, null, null, null, null)::graphile_worker.job_spec
        FROM generate_series(1, ${messageCount}) n))`,
    );
    let runner: Awaited<ReturnType<typeof run>>;
    return {
      start: async () =>
        (runner = await run({ ...options, preset: { worker: workerOptions }, taskList: { email: handler } })),
      stop: () => runner.stop(),
    };
  };

/** With orderonce's default concurrency. orderonce prefetches up to two batches of 500. */
const prepareBatchedGraphile = (size: number): PrepareQueue =>
  prepareGraphile({
    concurrentJobs: 10,
    localQueue: { size },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  });

const preparePgBoss =
  (workOptions: object): PrepareQueue =>
  async (handler) => {
    const boss = new PgBoss(url);
    await boss.start();
    await boss.createQueue('email');
    await boss.insert(
      'email',
      payloads.map((data) => ({ data })),
    );
    return {
      start: () => boss.work('email', workOptions, async (jobs) => jobs.forEach(handler)),
      stop: () => boss.offWork('email', { wait: true }),
    };
  };

const QUEUES: Record<string, PrepareQueue> = {
  'orderonce, defaults': prepareOrderonce,
  'graphile-worker, defaults': prepareGraphile({}),
  'graphile-worker, concurrency 10': prepareGraphile({ concurrentJobs: 10 }),
  'graphile-worker, batches of 500': prepareBatchedGraphile(500),
  'graphile-worker, batches of 1,000': prepareBatchedGraphile(1000),
  'pg-boss, defaults': preparePgBoss({}),
  'pg-boss, batched': preparePgBoss({ batchSize: 500, burstWhenBatchFull: true }),
};

reportJob(async () => {
  let handledCount = 0;
  const allHandled = Promise.withResolvers<void>();
  const worker = await QUEUES[name]!(() => {
    if (++handledCount === messageCount) allHandled.resolve();
  });
  await runSql(url, 'ANALYZE');
  const startedAt = performance.now();
  await worker.start();
  await Promise.race([allHandled.promise, delay(timeoutMs)]);
  await worker.stop();
  if (handledCount > messageCount)
    throw new Error(`${name} handled ${handledCount} of ${messageCount} messages.`);
  return (handledCount / (performance.now() - startedAt)) * 1000;
});
