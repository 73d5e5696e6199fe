import { readPart } from '../../src/cli/schema/parts';
import { deriveOrderNumber } from '../../src/shop/order-number';
import { runSql } from '../support/create-database';
import { provider } from '../support/environment';

/** Runs SQL that is written with PostgreSQL's quotes. */
export const runPortableSql = (url: string, ...scripts: string[]) =>
  runSql(url, ...scripts.map((script) => (provider === 'mysql' ? script.replaceAll('"', '`') : script)));

export const ORDER_ID = '01a3c0f2-7a52-7d1b-9c33-5e8f2a6d7b10';

/** One order of a MUG, with its stock and its movement. With `isFormat1`, in the tables of 0.1.0. */
export function seedOrder(url: string, prefix = '', isFormat1 = false) {
  const ifCurrent = (text: string) => (isFormat1 ? '' : `, ${text}`);
  return runPortableSql(
    url,
    `INSERT INTO "${prefix}Product" (sku, name, "priceMinor", currency, active) VALUES ('MUG', 'Mug', 5, 'USD', '1')`,
    `INSERT INTO "${prefix}StockLevel" (sku, location, "onHand", "toShip", version${ifCurrent('"stockPolicy"')})
     VALUES ('MUG', 'main', 0, 1, 1${ifCurrent("'strict'")})`,
    `INSERT INTO "${prefix}Order" (id, "requestId", status, "customerId", "totalMinor", currency, location, "placedAt", scope, version${ifCurrent('number, fence')})
     VALUES ('${ORDER_ID}', 'r', 'placed', 'ana', 5, 'USD', 'main', CURRENT_TIMESTAMP, '', 1${ifCurrent(`'${deriveOrderNumber(ORDER_ID)}', 1`)})`,
    `INSERT INTO "${prefix}OrderLine" ("orderId", sku, name, "unitPriceMinor", quantity, fulfilled, cancelled, returned${ifCurrent('"key", tracked, "cancelledWhileHeld"')})
     VALUES ('${ORDER_ID}', 'MUG', 'Mug', 5, 1, 0, 0, 0${ifCurrent("'MUG', '1', 0")})`,
    `INSERT INTO "${prefix}StockMovement" ("requestId", kind, sku, location, delta, "onHandAfter", "orderId", "createdAt", scope)
     VALUES ('r', 'order', 'MUG', 'main', -1, 0, '${ORDER_ID}', CURRENT_TIMESTAMP, '')`,
  );
}

/** The collations and constraints of orderonce's tables, by the database's own catalog. */
export async function describeTables(url: string, prefix = ''): Promise<string[]> {
  const names = (['once', 'shop'] as const)
    .flatMap((part) => readPart(provider, part, prefix).modelNames)
    .map((name) => `'${name}'`)
    .join();
  const schema = { postgresql: 'current_schema()', mysql: 'DATABASE()', sqlserver: 'SCHEMA_NAME()' }[
    provider
  ];
  const filter = `table_schema = ${schema} AND table_name IN (${names})`;
  const selectConstraintNames = `SELECT table_name, constraint_name FROM information_schema.table_constraints WHERE ${filter}`;
  const providerQueries = {
    postgresql: [
      `SELECT conname, pg_get_constraintdef(c.oid) FROM pg_constraint c
       JOIN pg_class t ON t.oid = conrelid WHERE relname IN (${names})`,
    ],
    mysql: [
      selectConstraintNames,
      `SELECT table_name, table_collation FROM information_schema.tables WHERE ${filter}`,
      `SELECT constraint_name, check_clause FROM information_schema.check_constraints
       WHERE constraint_schema = DATABASE() AND SUBSTRING_INDEX(constraint_name, '_', 1) IN (${names})`,
    ],
    sqlserver: [selectConstraintNames],
  };
  const selectColumns = `SELECT table_name, column_name, data_type, is_nullable, collation_name FROM information_schema.columns WHERE ${filter}`;
  const rows = [];
  for (const query of [selectColumns, ...providerQueries[provider]]) rows.push(...(await runSql(url, query)));
  return rows.map((row) => Object.values(row).join(' ')).toSorted();
}
