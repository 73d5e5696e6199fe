// Statements for rows that are named by key: one statement for any number of rows.
import { getKeyColumns, type Change, type Lookup } from '../../store/filter';
import { getColumnType, type Column, type Table } from '../../store/table';
import type { PostgresqlBuilder } from './builder';

/** The parts of one statement. */
export interface Statement {
  /** Data-modifying queries for the WITH clause. Each runs when `expressions` or `rows` first reads it. */
  writes?(builder: PostgresqlBuilder): string[];
  /** Evaluated in order, after the session's limits are set. */
  expressions?(builder: PostgresqlBuilder): string[];
  /** A query of two text columns, evaluated after the expressions. */
  rows?(builder: PostgresqlBuilder): string;
  /** The best plan depends on the values, so the server must not cache one. */
  needsCustomPlan?: boolean;
}

export interface TextRow {
  result: string;
  detail: string | null;
}

export const LOCK_CLAUSES = { update: 'FOR NO KEY UPDATE', reference: 'FOR KEY SHARE', latest: '' };

const columnLists = new WeakMap<readonly Column[], string>();

export const formatColumns = (columns: readonly Column[]): string =>
  columnLists.getOrInsertComputed(columns, () => columns.map(({ name }) => `"${name}"`).join(', '));

/**
 * The rows of a lookup as one JSON value, which costs far less than Prisma's decoding of each field.
 * The planner cannot flatten the lateral subquery, so each key is an index probe, made in the keys' order.
 */
export function formatLookup(lookup: Lookup, lockClause: string, builder: PostgresqlBuilder): string {
  const { table, keys } = lookup;
  const columns = getKeyColumns(lookup);
  const condition = columns.map(({ name }) => `"${name}" = requested."${name}"`).join(' AND ');
  const limit = columns.length === table.key.length ? 'LIMIT 1' : 'OFFSET 0';
  return `(SELECT json_agg(found) FROM (${builder.formatRows(keys, columns)}) requested,
    LATERAL (SELECT ${formatColumns(table.columns)} FROM ${builder.formatTable(table)} WHERE ${condition} ${limit} ${lockClause}) found)`;
}

export function formatInsert(table: Table, rows: object[], builder: PostgresqlBuilder): string {
  const columns = table.writableColumns;
  return `INSERT INTO ${builder.formatTable(table)} (${formatColumns(columns)}) ${builder.formatRows(rows, columns)}`;
}

function formatRowUpdate(
  table: Table,
  rows: object[],
  condition: string,
  builder: PostgresqlBuilder,
): string {
  const mutableNames = table.mutableColumns.map(({ name }) => name);
  if (rows.length === 1) {
    const formatPair = (name: string): string =>
      `"${name}" = ${builder.formatValue(Reflect.get(rows[0]!, name), getColumnType(table, name))}`;
    return `UPDATE ${builder.formatTable(table)} SET ${mutableNames.map(formatPair).join(', ')} WHERE ${table.key.map(formatPair).join(' AND ')} AND ${condition}`;
  }
  // An upsert always finds its rows by index; an UPDATE joined to a list may scan the table.
  return `${formatInsert(table, rows, builder)} WHERE ${condition} ON CONFLICT (${table.key.map((name) => `"${name}"`)})
    DO UPDATE SET ${mutableNames.map((name) => `"${name}" = excluded."${name}"`).join(', ')}`;
}

export interface Write {
  table: Table;
  expectedCount: number | undefined;
  format(builder: PostgresqlBuilder): string;
}

/** The statements of a change. They write nothing unless the SQL expression `condition` is true. */
export function listWrites(change: Change, condition = 'TRUE'): Write[] {
  const { table, insert = [], update = [], patch } = change;
  const writes: Omit<Write, 'table'>[] = [
    {
      expectedCount: insert.length,
      format: (builder) => `${formatInsert(table, insert, builder)} WHERE ${condition}`,
    },
    {
      expectedCount: update.length,
      format: (builder) => formatRowUpdate(table, update, condition, builder),
    },
    {
      expectedCount: patch ? patch.expectedCount : 0,
      format: (builder) => `${builder.formatUpdate({ table, ...patch! })} AND ${condition}`,
    },
  ];
  return writes.filter(({ expectedCount }) => expectedCount !== 0).map((write) => ({ table, ...write }));
}
