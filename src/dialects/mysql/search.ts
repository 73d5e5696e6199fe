// Reads that take no lock. Each query returns the columns `kind` and `item`, so that several can form one union.
import {
  findIndexPrefix,
  getKeyColumns,
  isByKey,
  type Lookup,
  type Search,
  type Where,
} from '../../store/filter';
import { pickColumns } from '../../store/store';
import type { Table } from '../../store/table';
import type { MysqlBuilder } from './builder';
import { formatKeyJoin } from './statements';

const formatJsonRow = ({ columns }: Table): string =>
  `CAST(JSON_OBJECT(${columns.map(({ name }) => `'${name}', \`${name}\``)}) AS CHAR)`;

/**
 * For a common topic, MariaDB prefers the shorter index on (state, availableAt), and then reads through the whole
 * backlog of any older topic. So an index that has several filter columns before the sort column is forced.
 */
function formatIndexHint(search: Search): string {
  const prefix = findIndexPrefix(search) ?? [];
  if (prefix.length < 2) return '';
  return ` FORCE INDEX (\`${[search.table.name, ...prefix, search.orderBy[0], 'idx'].join('_')}\`)`;
}

/** One key needs no join, which would take twice as long. */
export function formatLookup(lookup: Lookup, builder: MysqlBuilder): string {
  const { table, keys } = lookup;
  const where = pickColumns(keys[0]!, getKeyColumns(lookup)) as Where;
  const source = keys.length > 1 ? formatKeyJoin(lookup, builder) : builder.formatSelection({ table, where });
  return `SELECT 'row', ${formatJsonRow(table)} ${source}`;
}

/**
 * One query for the rows and one for their children. A join would repeat each row for every child,
 * and JSON_ARRAYAGG is truncated at a length that the server sets.
 */
export function formatSearch(search: Search, builder: MysqlBuilder): string[] {
  const { table, children } = search;
  const formatPage = (): string =>
    builder.formatSelection(search, formatIndexHint(search)) +
    builder.formatSumCondition(search) +
    (isByKey(search) ? '' : builder.formatOrder(search));
  const queries = [`(SELECT 'row', ${formatJsonRow(table)} ${formatPage()})`];
  if (children) {
    queries.push(`SELECT 'child', ${formatJsonRow(children.table)} FROM (SELECT \`${table.key[0]}\` AS parentKey ${formatPage()}) page
      STRAIGHT_JOIN ${builder.formatTable(children.table)} FORCE INDEX (PRIMARY) ON \`${children.column}\` = page.parentKey
      WHERE ${builder.formatWhere(children.table, children.where ?? {})}`);
  }
  return queries;
}

/** A union keeps no order, so the rows are sorted again, by their bytes as in their collation. */
export function sortRows<Row extends object>(
  rows: Row[],
  { orderBy: [column, direction], thenBy }: Search,
): Row[] {
  const compareColumn = (first: object, second: object, name: string): number => {
    const [a, b] = [Reflect.get(first, name), Reflect.get(second, name)];
    return typeof a === 'string' ? Buffer.compare(Buffer.from(a), Buffer.from(b)) : a - b;
  };
  return rows.sort((first, second) => {
    const order = compareColumn(first, second, column) || (thenBy ? compareColumn(first, second, thenBy) : 0);
    return direction === 'asc' ? order : -order;
  });
}
