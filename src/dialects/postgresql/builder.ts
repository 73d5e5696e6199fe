import type { Column, ColumnType } from '../../store/table';
import { SqlBuilder } from '../sql-builder';

type Item = string | number | boolean | null;

/** An array literal has the syntax of JSON, except that a backslash is followed by the character itself. */
function toArrayLiteral(items: readonly (Item | undefined)[]): string {
  const elements = JSON.stringify(items).slice(1, -1);
  return `{${elements.replace(/\\(?:u.{4}|.)/g, (escape) => `\\${JSON.parse(`"${escape}"`)}`)}}`;
}

export const quoteName = (name: string): string => `"${name.replaceAll('"', '""')}"`;

const getSqlType = (type: ColumnType): string => (type === 'json' ? 'text' : type);

/** Each parameter is a string with a cast, since Prisma 6 declares every string as text. */
export class PostgresqlBuilder extends SqlBuilder {
  /** `schema` is that of our tables, quoted for SQL. */
  constructor(readonly schema: string) {
    super();
  }

  formatTable({ name }: { name: string }): string {
    return `${this.schema}."${name}"`;
  }

  formatColumn(name: string): string {
    return `"${name}"`;
  }

  formatValue(value: unknown, type: ColumnType): string {
    return `$${this.values.push(value === null ? null : String(value))}::${getSqlType(type)}`;
  }

  /** Sends the array as one literal, because Prisma and pg would copy and escape its items one by one. */
  formatArray(items: readonly (Item | undefined)[], type: ColumnType): string {
    return `$${this.values.push(toArrayLiteral(items))}::${getSqlType(type)}[]`;
  }

  formatIn(column: string, items: readonly string[], type: ColumnType): string {
    return `${column} = ANY(${this.formatArray(items, type)})`;
  }

  /**
   * A SELECT that returns `rows`, with one parameter for each column. Its SQL has one form for a single row
   * and one for any larger number, so that the server can reuse its plans.
   */
  formatRows(rows: readonly object[], columns: readonly Column[]): string {
    const records = rows as Record<string, Item>[];
    const expressions = columns.map(({ name, type }, index) => {
      if (records.length === 1) return `${this.formatValue(records[0]![name] ?? null, type)} AS "${name}"`;
      const items = records.map((row) => row[name]);
      // JSON is full of quotes but holds no line break, so it is cheaper to split than to escape.
      if (type === 'json')
        return `unnest(string_to_array(${this.formatValue(items.join('\n'), 'text')}, chr(10), '')) AS "${name}"`;
      const array = this.formatArray(items, type);
      // The subquery hides the length from the planner, which would otherwise replan for each short list.
      return `unnest(${index === 0 ? `(SELECT ${array})` : array}) AS "${name}"`;
    });
    return `SELECT ${expressions.join(', ')}`;
  }
}
