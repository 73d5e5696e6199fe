// Times the migrations since 0.1.0 on a temporary server: npx tsx test/upgrade/time.ts <engine> [orders]
import { join } from 'node:path';
import { ENGINES, startServer } from '../../scripts/server';
import { readMigrations } from '../../src/testing/migrations';
import { createDatabase, getProvider, runSql } from '../support/create-database';

/** Each order has two lines, two movements, and the stored results of placeOrder and fulfilOrder. */
function createSeedStatements(isMysql: boolean, orderCount: number): string[] {
  const series = `(${Array.from({ length: 1000 }, (_, n) => `SELECT ${n} AS n`).join(' UNION ALL ')})`;
  const id = isMysql
    ? `CONCAT('01890000-', LPAD(LOWER(HEX(a.n)), 4, '0'), '-7', LPAD(LOWER(HEX(b.n)), 3, '0'), '-8000-', LEFT(MD5(a.n * 1000 + b.n), 12))`
    : `CONCAT('01890000-', LPAD(to_hex(a.n), 4, '0'), '-7', LPAD(to_hex(b.n), 3, '0'), '-8000-', LEFT(MD5((a.n * 1000 + b.n)::text), 12))::uuid`;
  const formatResultSql = (prefix: string) =>
    `CONCAT('${prefix}{"id":"', id, '","rest":"', REPEAT('x', 600), '"}')`;
  const formatRecordInsert = (operation: string, prefix: string) =>
    `INSERT INTO "IdempotencyRecord" SELECT "requestId", 'shop.${operation}', '', 'answered', true, ${formatResultSql(prefix)}, REPEAT('0', 67), NOW() FROM "Order"`;
  const statements = [
    isMysql ? 'SET foreign_key_checks = 0' : 'SET session_replication_role = replica',
    `INSERT INTO "Product" SELECT CONCAT('SKU-', n), 'Mug', 100, 'USD', true FROM ${series} a`,
    `INSERT INTO "StockLevel" SELECT sku, 'main', 0, 0, 1 FROM "Product"`,
    `INSERT INTO "Order" SELECT ${id}, CONCAT('request-', 1000000 + a.n * 1000 + b.n), 'fulfilled', CONCAT(b.n, '-', a.n % 100), 'Ana Example',
       'ana@example.com', 200, 'USD', 'main', NOW(), NULL, NOW(), NULL, NULL, NULL, '', 2
     FROM ${series} a, ${series} b WHERE a.n * 1000 + b.n < ${orderCount} ORDER BY a.n, b.n`,
    `INSERT INTO "OrderLine" SELECT id, CONCAT('SKU-', n, RIGHT("requestId", 2)), 'Mug', 100, 1, 1, 0, 0
     FROM "Order", (SELECT 1 AS n UNION ALL SELECT 2) two ORDER BY id, n`,
    `INSERT INTO "StockMovement" ("requestId", kind, sku, location, delta, "onHandAfter", "orderId", "createdAt", scope)
     SELECT "orderId", 'order', sku, 'main', -1, 0, "orderId", NOW(), '' FROM "OrderLine"`,
    formatRecordInsert('placeOrder', ''),
    formatRecordInsert('fulfilOrder', '{"order":'),
  ];
  // Converts PostgreSQL's identifier quotes, except inside string literals.
  return isMysql
    ? statements.map((sql) => sql.replace(/'[^']*'|"/g, (match) => (match === '"' ? '`' : match)))
    : [...statements, 'ANALYZE'];
}

async function main([name, orderCount = '1000000']: string[]): Promise<void> {
  const engine = ENGINES.find((candidate) => candidate === name);
  if (!engine) throw new Error(`The engine must be one of ${ENGINES.join(', ')}.`);
  const server = await startServer(engine);
  const provider = getProvider(server.url);
  if (provider === 'mysql') await runSql(server.url, `SET GLOBAL innodb_buffer_pool_size = ${2 ** 31}`);
  const { url } = await createDatabase(server.url, { migrate: false });
  const [once, shop, ...laterMigrations] = readMigrations(
    join(__dirname, '../../prisma', provider, 'migrations'),
  );
  await runSql(url, once!.sql, shop!.sql, ...createSeedStatements(provider === 'mysql', Number(orderCount)));
  for (const { name: migration, sql } of laterMigrations) {
    const startedAt = performance.now();
    await runSql(url, sql);
    console.log(`${migration}: ${((performance.now() - startedAt) / 1000).toFixed(1)} s`);
  }
  process.exit(0);
}

main(process.argv.slice(2)).catch((error: Error) => {
  console.error(error.message.slice(0, 1000));
  process.exit(1);
});
