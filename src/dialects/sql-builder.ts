import type { Search, Selection, Update, Where } from '../store/filter';
import { getColumnType, type ColumnType, type Table } from '../store/table';

const OPERATORS = { gt: '>', gte: '>=', lt: '<', lte: '<=' };

/** Writes the clauses of one statement, and collects its parameters. A subclass has the syntax of one database. */
export abstract class SqlBuilder {
  readonly values: unknown[] = [];

  abstract formatTable(table: Table): string;
  abstract formatColumn(name: string): string;
  /** Adds `value` to `values`, and returns its placeholder. */
  abstract formatValue(value: unknown, type: ColumnType): string;
  abstract formatIn(column: string, items: readonly string[], type: ColumnType): string;

  formatWhere(table: Table, where: Where): string {
    const conditions = Object.entries(where).flatMap(([name, condition]) => {
      if (condition === undefined) return [];
      const [column, type] = [this.formatColumn(name), getColumnType(table, name)];
      if (condition === null) return `${column} IS NULL`;
      if (typeof condition !== 'object') return `${column} = ${this.formatValue(condition, type)}`;
      return Object.entries(condition).flatMap(([operator, value]) => {
        if (value === undefined) return [];
        if (operator === 'not') return `${column} IS NOT NULL`;
        if (operator === 'in') return this.formatIn(column, value, type);
        return `${column} ${OPERATORS[operator as keyof typeof OPERATORS]} ${this.formatValue(value, type)}`;
      });
    });
    return conditions.join(' AND ') || 'TRUE';
  }

  formatSelection({ table, where }: Selection, indexHint = ''): string {
    return `FROM ${this.formatTable(table)}${indexHint} WHERE ${this.formatWhere(table, where)}`;
  }

  formatUpdate({ table, where, data }: Update): string {
    const assignments = Object.entries(data).map(([name, value]) => {
      const [column, type] = [this.formatColumn(name), getColumnType(table, name)];
      return value && typeof value === 'object'
        ? `${column} = ${column} + ${this.formatValue(value.increment, type)}`
        : `${column} = ${this.formatValue(value, type)}`;
    });
    return `UPDATE ${this.formatTable(table)} SET ${assignments.join(', ')} WHERE ${this.formatWhere(table, where)}`;
  }

  /** The condition for a search's `children.maxSum`, with a leading AND, if it has one. */
  formatSumCondition({ table, children }: Search): string {
    if (!children?.maxSum) return '';
    const { column, max } = children.maxSum;
    const parentKey = `${this.formatTable(table)}.${this.formatColumn(table.key[0]!)}`;
    return ` AND (SELECT COALESCE(SUM(${this.formatColumn(column)}), 0) FROM ${this.formatTable(children.table)}
      WHERE ${this.formatColumn(children.column)} = ${parentKey}) <= ${this.formatValue(max, 'bigint')}`;
  }

  /** ORDER BY and LIMIT. `firstBy` is sorted before the search's own columns. */
  formatOrder({ orderBy: [column, direction], thenBy, take, skip }: Search, firstBy?: string): string {
    const terms = [firstBy, column, thenBy].flatMap((name) =>
      name ? `${this.formatColumn(name)} ${direction}` : [],
    );
    return ` ORDER BY ${terms.join(', ')}${take === undefined ? '' : ` LIMIT ${take}`}${skip ? ` OFFSET ${skip}` : ''}`;
  }
}
