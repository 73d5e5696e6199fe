import type { ColumnType, Table } from '../../store/table';
import { SqlBuilder } from '../sql-builder';

export const quoteName = (name: string): string => `\`${name.replaceAll('`', '``')}\``;

export class MysqlBuilder extends SqlBuilder {
  formatTable({ name }: Table): string {
    return `\`${name}\``;
  }

  formatColumn(name: string): string {
    return `\`${name}\``;
  }

  formatValue(value: unknown, type: ColumnType): string {
    // A DATETIME takes no time zone; ours are UTC.
    this.values.push(type === 'timestamp' && typeof value === 'string' ? value.slice(0, -1) : value);
    return '?';
  }

  formatIn(column: string, items: readonly string[], type: ColumnType): string {
    return items.length > 0 ? `${column} IN (${items.map((item) => this.formatValue(item, type))})` : 'FALSE';
  }
}
