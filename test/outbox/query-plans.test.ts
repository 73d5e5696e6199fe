import { createWorker } from '../../src';
import { runSql } from '../support/create-database';
import { provider, serverTest, useDatabase } from '../support/database';

const db = useDatabase();

function explainStatement({ query, params }: { query: string; params: string }): Promise<object[]> {
  // MariaDB's SET STATEMENT prefix cannot be explained.
  const sql = query.replace(/\/\*M!.*?\*\//s, '');
  return db.prisma.$queryRawUnsafe(`EXPLAIN ${sql}`, ...JSON.parse(params));
}

const formatPlan = (rows: object[]): string => rows.map((row) => Object.values(row).join(' ')).join('\n');

/** The names of the indexes that the server would use. A scan of a whole table has the name `none`. */
async function listIndexes(statement: { query: string; params: string }): Promise<string[]> {
  const rows = await explainStatement(statement);
  const plan = formatPlan(rows);
  if (provider === 'postgresql')
    return [...plan.matchAll(/"(\w+_(?:idx|pkey))"|Seq Scan/g)].map(([, name]) => name ?? 'none');
  // MariaDB prints a table, and MySQL 9 a tree.
  if (Object.keys(rows[0]!).length > 1) return rows.flatMap((row) => Object.values(row)[5] ?? []);
  return [...plan.matchAll(/using (\w+_idx|PRIMARY)/g)].map(([, name]) => name!);
}

serverTest("a topic's messages and a scope's requests are read through their own index ranges", async () => {
  const createdAt = new Date(0);
  // Most refunds have been delivered, so statistics suggest that a scan of the due messages soon finds one.
  const messages = Array.from({ length: 4000 }, (_, index) => ({
    id: crypto.randomUUID(),
    topic: index < 1500 || index >= 3990 ? 'refund' : 'bulk',
    state: index < 1500 ? 'delivered' : 'pending',
    payload: 'null',
    attempts: 0,
    requestId: `id-${index}`,
    scope: '',
    createdAt,
    availableAt: new Date(index),
  }));
  await db.prisma.outboxMessage.createMany({ data: messages });
  const record = { operation: 'notify', state: 'pruned', applied: true, requestHash: 'hash', createdAt };
  await db.prisma.idempotencyRecord.createMany({
    data: messages.map(({ requestId }, index) => ({ ...record, requestId, scope: `user-${index % 40}` })),
  });
  await runSql(db.url, provider === 'mysql' ? 'ANALYZE TABLE OutboxMessage, IdempotencyRecord' : 'ANALYZE');
  const prisma: any = db.connect({ log: [{ emit: 'event', level: 'query' }] });
  const once = db.once({ prisma });
  await once.listDeadLetters();
  const statements: any[] = [];
  prisma.$on('query', (statement) => statements.push(statement));

  expect((await createWorker({ once, handlers: { refund() {} } }).runUntilIdle()).delivered).toBe(10);
  expect((await once.drainOutbox(() => {}, { topics: ['bulk'], limit: 1 })).delivered).toBe(1);
  await once.listRequests({ scope: 'user-1', limit: 5 });

  const searches = statements.filter(({ query }) => /ORDER BY .*(availableAt|createdAt).*LIMIT/s.test(query));
  const indexes = new Set((await Promise.all(searches.map(listIndexes))).flat());
  indexes.delete('OutboxMessage_pkey');
  expect(indexes).toEqual(
    new Set(['OutboxMessage_state_topic_availableAt_idx', 'IdempotencyRecord_scope_createdAt_idx']),
  );
});

serverTest("a page of one location's levels is read in key order, with no sort of the table", async () => {
  const skus = Array.from({ length: 2000 }, (_, index) => `sku-${index}`);
  const product = { name: 'Mug', priceMinor: 1, currency: 'USD', active: true };
  await db.prisma.product.createMany({ data: skus.map((sku) => ({ ...product, sku })) });
  const level = { onHand: 0, toShip: 0, version: 1, stockPolicy: 'strict' };
  await db.prisma.stockLevel.createMany({
    data: skus.flatMap((sku) => ['berlin', 'paris'].map((location) => ({ ...level, sku, location }))),
  });
  await runSql(db.url, provider === 'mysql' ? 'ANALYZE TABLE StockLevel' : 'ANALYZE');
  const prisma: any = db.connect({ log: [{ emit: 'event', level: 'query' }] });
  const statements: any[] = [];
  prisma.$on('query', (statement) => statements.push(statement));

  await db.shop({ prisma }).listStockLevels({ locations: ['paris'] });

  const plan = await explainStatement(statements.findLast(({ query }) => query.includes('ORDER BY')));
  expect(formatPlan(plan)).toMatch(/PRIMARY|StockLevel_pkey/);
  expect(formatPlan(plan)).not.toMatch(/sort/i);
});
