// Delivers the same messages with orderonce's worker and with two job queues, each in a new process and database.
// `--short` runs one small round. With TEST_DATABASE_URL it uses that PostgreSQL server instead of starting one.
import { parseArgs } from 'node:util';
import { startServer } from '../scripts/server';
import { createDatabase } from '../test/support/create-database';
import { formatNumber, getMedian, printTable } from './statistics';
import { runJob } from './report-job';

const QUEUES = [
  'orderonce, defaults',
  'graphile-worker, defaults',
  'graphile-worker, concurrency 10',
  'graphile-worker, batches of 500',
  'graphile-worker, batches of 1,000',
  'pg-boss, defaults',
  'pg-boss, batched',
];

const { short } = parseArgs({ options: { short: { type: 'boolean' } } }).values;
/** A queue that has not finished after `timeoutMs` is measured by the messages delivered until then. */
const { roundCount, messageCount, timeoutMs, sampleCount } = short
  ? { roundCount: 1, messageCount: 10_000, timeoutMs: 3000, sampleCount: 50 }
  : { roundCount: 3, messageCount: 50_000, timeoutMs: 10_000, sampleCount: 500 };

async function main(): Promise<void> {
  const server = process.env.TEST_DATABASE_URL ? undefined : await startServer('postgresql');
  async function runInNewDatabase<Summary>(
    script: string,
    getArguments: (url: string) => unknown[],
  ): Promise<Summary> {
    const { url, drop } = await createDatabase(server?.url ?? process.env.TEST_DATABASE_URL);
    return (await runJob<Summary>(script, ...getArguments(url).map(String)).finally(drop)).summary;
  }

  const rates = new Map(QUEUES.map((queue) => [queue, [] as number[]]));
  for (let round = 0; round < roundCount; round++) {
    for (const [queue, samples] of rates)
      samples.push(await runInNewDatabase('./outbox-job.ts', (url) => [queue, url, messageCount, timeoutMs]));
  }
  const rows = [...rates].map(([queue, samples]) => [queue, formatNumber(getMedian(samples))]);
  printTable('Messages delivered per second', ['Queue', 'Median'], rows);

  const latencies = await runInNewDatabase<number[]>('./outbox-latency-job.ts', (url) => [url, sampleCount]);
  printTable(
    'Milliseconds from enqueue to handler in one process, COMMIT included',
    ['Median', 'Maximum'],
    [[formatNumber(getMedian(latencies)), formatNumber(Math.max(...latencies))]],
  );
  await server?.stop();
}

void main();
