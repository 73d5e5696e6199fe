// Statements for a counter column in the application's own table.
import type { Counter, CounterChange } from '../../store/counter';
import type { Executor } from '../../store/executor';
import { quoteName, type MysqlBuilder } from './builder';

const FIND_KEY_INDEX = `SELECT CAST(INDEX_NAME AS CHAR(64)) AS name FROM information_schema.STATISTICS
  WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ? AND COLUMN_NAME = ? AND SEQ_IN_INDEX = 1
  ORDER BY NON_UNIQUE, INDEX_NAME = 'PRIMARY' DESC LIMIT 1`;

const tableReferences = new WeakMap<Counter, string>();

/** The key's index is forced because InnoDB locks each row that it examines, in that order, and prefers to scan a small table. */
export async function getTableReference(executor: Executor, counter: Counter): Promise<string> {
  const { model, key } = counter;
  if (!tableReferences.has(counter)) {
    const [index] = await executor.query<{ name: string }>(FIND_KEY_INDEX, [model.dbName, key.dbName]);
    const hint = index ? `FORCE INDEX (${quoteName(index.name)})` : '';
    tableReferences.set(counter, `${quoteName(model.dbName)} stock ${hint}`);
  }
  return tableReferences.get(counter)!;
}

// Compared with a string, a BIGINT becomes a double and loses digits.
const formatInteger = (value: string | bigint, builder: MysqlBuilder): string =>
  `CAST(${builder.formatValue(String(value), 'text')} AS SIGNED)`;

const formatId = ({ key }: Counter, id: string, builder: MysqlBuilder): string =>
  key.type === 'String' ? builder.formatValue(id, 'text') : formatInteger(id, builder);

/** A query of the columns `id` and `units`. */
export function formatCounterLock(
  counter: Counter,
  table: string,
  ids: string[],
  builder: MysqlBuilder,
): string {
  const key = `stock.${quoteName(counter.key.dbName)}`;
  return `SELECT CAST(${key} AS CHAR) AS id, CAST(stock.${quoteName(counter.column.dbName)} AS CHAR) AS units FROM ${table}
    WHERE ${key} IN (${ids.map((id) => formatId(counter, id, builder))}) ORDER BY ${key} FOR UPDATE`;
}

export function formatCounterUpdate(
  counter: Counter,
  table: string,
  changes: CounterChange[],
  builder: MysqlBuilder,
): string {
  const key = quoteName(counter.key.dbName);
  const cases = changes.map(
    ({ id, units }) => `WHEN ${formatId(counter, id, builder)} THEN ${formatInteger(units, builder)}`,
  );
  const now = new Date().toISOString();
  const timestamps = counter.timestamps.map(
    ({ dbName }) => `, ${quoteName(dbName)} = ${builder.formatValue(now, 'timestamp')}`,
  );
  return `UPDATE ${table} SET ${quoteName(counter.column.dbName)} = CASE ${key} ${cases.join(' ')} END${timestamps.join('')}
    WHERE ${key} IN (${changes.map(({ id }) => formatId(counter, id, builder))})`;
}
