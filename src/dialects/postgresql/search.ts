// Statements for the rows that match a filter.
import {
  findIndexPrefix,
  isByKey,
  listFilterColumns,
  type FirstUpdate,
  type Search,
} from '../../store/filter';
import { getColumnType } from '../../store/table';
import type { PostgresqlBuilder } from './builder';
import { formatColumns } from './statements';

/** Whether one plan suits all values. Otherwise the plan for a common value could scan the table for a rare one. */
export const hasGenericPlan = (search: Search): boolean =>
  isByKey(search) || listFilterColumns(search).length === 0 || findIndexPrefix(search) !== undefined;

function formatPage(search: Search, columns: string, builder: PostgresqlBuilder): string {
  const { table, where } = search;
  const last = findIndexPrefix(search)?.at(-1);
  const rest = builder.formatSumCondition(search) + builder.formatOrder(search, last);
  if (!last) return `SELECT ${columns} ${builder.formatSelection(search)}${rest}`;
  // As a range, the column counts in the sort order, which only its own index provides. The subquery hides the value from the planner.
  const value = `(SELECT ${builder.formatValue(where[last], getColumnType(table, last))})`;
  return `SELECT ${columns} ${builder.formatSelection({ table, where: { ...where, [last]: undefined } })}
    AND "${last}" BETWEEN ${value} AND ${value}${rest}`;
}

/** Returns each row as JSON, with its children in the second column. One value for a whole page could exceed the longest string. */
export function formatSearch(search: Search, builder: PostgresqlBuilder): string {
  const { table, children } = search;
  const childRows = children
    ? `(SELECT json_agg(child) FROM (SELECT ${formatColumns(children.table.columns)}
        ${builder.formatSelection({ where: {}, ...children })} AND "${children.column}" = parent."${table.key[0]}") child)`
    : 'NULL';
  return `SELECT row_to_json(parent)::text, ${childRows}::text
    FROM (${formatPage(search, formatColumns(table.columns), builder)}) parent`;
}

export function formatFirstUpdate(
  search: Search,
  { data, maySkip }: FirstUpdate,
  builder: PostgresqlBuilder,
): string {
  const { table } = search;
  const key = `"${table.key[0]}"`;
  return `${builder.formatUpdate({ table, where: {}, data })}
    AND ${key} = ANY(ARRAY(${formatPage(search, key, builder)} FOR NO KEY UPDATE ${maySkip ? 'SKIP LOCKED' : ''}))`;
}
