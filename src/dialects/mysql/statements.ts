// Statements for rows that are named by key: one statement for each table, for any number of rows.
import { getKeyColumns, type Lookup } from '../../store/filter';
import type { Column, Table } from '../../store/table';
import type { MysqlBuilder } from './builder';

const formatColumns = (columns: Column[]): string => columns.map(({ name }) => `\`${name}\``).join(', ');

/** The FROM clause for a lookup. The keys are joined first, and so set the order of the locks. */
export function formatKeyJoin(lookup: Lookup, builder: MysqlBuilder): string {
  const columns = getKeyColumns(lookup);
  // A key in another collation than its column's cannot use the index. UUIDs have that of Prisma's own tables.
  const keyColumns = columns.map(
    ({ name, exact }) =>
      `${name}Key VARCHAR(255) CHARACTER SET utf8mb4 COLLATE utf8mb4_${exact ? 'bin' : 'unicode_ci'} PATH '$.${name}'`,
  );
  const condition = columns.map(({ name }) => `\`${name}\` = requested.${name}Key`).join(' AND ');
  const keys = builder.formatValue(JSON.stringify(lookup.keys), 'json');
  return `FROM JSON_TABLE(${keys}, '$[*]' COLUMNS (${keyColumns.join(', ')})) requested
    STRAIGHT_JOIN ${builder.formatTable(lookup.table)} found FORCE INDEX (PRIMARY) ON ${condition}`;
}

/**
 * The session's lock timeout is in whole seconds, so the statement gets a time limit of its own.
 * Only MariaDB reads a `/*M!` comment, and only MySQL the other two.
 */
export function formatLockingSelect(lookup: Lookup, lockWaitMs: number, builder: MysqlBuilder): string {
  const locking = `${formatColumns(lookup.table.columns)} ${formatKeyJoin(lookup, builder)} FOR UPDATE /*!80000 OF found */`;
  if (lockWaitMs === 0) return `SELECT ${locking} ${lookup.lock === 'latest' ? 'NOWAIT' : 'SKIP LOCKED'}`;
  const limitMs = lockWaitMs + Math.floor(lookup.keys.length / 100) * 20;
  return `/*M! SET STATEMENT max_statement_time = ${limitMs / 1000} FOR */
    SELECT /*+ MAX_EXECUTION_TIME(${limitMs}) */ ${locking}`;
}

/** It writes all of `rows` or fails: MySQL has no row-level security. */
export function formatWrite(
  table: Table,
  rows: object[],
  kind: 'insert' | 'update',
  builder: MysqlBuilder,
): string {
  const columns = table.writableColumns;
  const tuples = rows.map(
    (row) => `(${columns.map(({ name, type }) => builder.formatValue(Reflect.get(row, name), type))})`,
  );
  const assignments = table.mutableColumns.map(({ name }) => `\`${name}\` = VALUES(\`${name}\`)`);
  const suffix = kind === 'update' ? `ON DUPLICATE KEY UPDATE ${assignments.join(', ')}` : '';
  return `INSERT INTO ${builder.formatTable(table)} (${formatColumns(columns)}) VALUES ${tuples} ${suffix}`;
}
