// Times every command, query and job as the tables grow. Each job that could take much memory runs
// in a process of its own, which reports its peak.
import { parseArgs } from 'node:util';
import { createShop } from 'orderonce';
import { startServer } from '../scripts/server';
import { createClient } from './client';
import { runSql } from '../test/support/create-database';
import { start as startServerOnly } from './contenders/server-only';
import { formatNumber, printTable } from './statistics';
import { timeOperations } from './operations';
import { runJob } from './report-job';
import { createBasket, createSeededDatabase } from './workload';

const { values: options } = parseArgs({
  options: { orders: { type: 'string', default: '1000,100000,1000000' } },
});

const STORAGE_QUERY = `SELECT sum(pg_total_relation_size(oid)) AS bytes, (SELECT count(*) FROM "Order") AS orders
  FROM pg_class WHERE relname IN ('IdempotencyRecord', 'Order', 'OrderLine', 'StockMovement')`;

/** The seeder's order numbers are not derived from the ids, which an audit would report. */
const SET_ORDER_NUMBERS = `UPDATE "Order" SET number = regexp_replace(
  translate(left(encode(sha256(id::text::bytea), 'base64'), 12),
    'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/', repeat('0123456789ABCDEFGHJKMNPQRSTVWXYZ', 2)),
  '(....)(....)', '\\1-\\2-')`;

async function measureJob(name: string, url: string): Promise<string[]> {
  const { summary, peakMb } = await runJob('./job.ts', name, url);
  return [name, summary, formatNumber(peakMb)];
}

async function measureAtSize(serverUrl: string, orders: number): Promise<Map<string, number>> {
  const { url, drop } = await createSeededDatabase(serverUrl);
  const seeder = startServerOnly(url);
  for (let seededCount = 0; seededCount < orders; seededCount += seeder.ordersPerCall!)
    await seeder.execute(createBasket(), '');
  await seeder.stop();
  await runSql(url, SET_ORDER_NUMBERS, 'VACUUM ANALYZE', 'CHECKPOINT');
  const audit = await measureJob('audit', url);

  const prisma = createClient(url);
  const timings = await timeOperations(createShop({ prisma, provider: 'postgresql' }));
  await prisma.$disconnect();
  printTable(
    `Jobs at ${formatNumber(orders)} orders`,
    ['Job', 'Result', 'Peak MB'],
    [audit, await measureJob('prune', url)],
  );
  await drop();
  return timings;
}

async function measureOnEmptyTables(serverUrl: string): Promise<void> {
  const { url, drop } = await createSeededDatabase(serverUrl);
  const burst = await measureJob('burst', url);
  const [{ bytes, orders }] = (await runSql(url, STORAGE_QUERY)) as [{ bytes: string; orders: string }];
  printTable('Jobs', ['Job', 'Result', 'Peak MB'], [burst, await measureJob('locked', url)]);
  console.log(
    `\n${formatNumber(Number(bytes) / Number(orders))} bytes are stored for each three-line order, indexes included.`,
  );
  await drop();
}

async function main(): Promise<void> {
  const server = await startServer('postgresql');
  await measureOnEmptyTables(server.url);
  const sizes = options.orders.split(',').map(Number);
  const columns: Map<string, number>[] = [];
  for (const orders of sizes) columns.push(await measureAtSize(server.url, orders));
  const rows = [...columns[0]!.keys()].map((name) => [
    name,
    ...columns.map((column) => formatNumber(column.get(name)!)),
  ]);
  printTable('Median ms for one call, by orders stored', ['Call', ...sizes.map(formatNumber)], rows);
  await server.stop();
}

void main();
