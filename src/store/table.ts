/** As PostgreSQL names them, except that `json` is stored as text. */
export type ColumnType = 'text' | 'json' | 'uuid' | 'int' | 'bigint' | 'boolean' | 'timestamp';

export interface ColumnDefinition {
  type: ColumnType;
  nullable?: true;
  /** A save may change it in an existing row. */
  mutable?: true;
  /** The database numbers it, so it is read but never written. */
  autoincrement?: true;
  /** Text that is searched by, and so must compare byte for byte. */
  exact?: true;
  /** The most characters of a text, where the database requires a limit. Default 255. */
  length?: number;
  /** Every value has exactly `length` characters. */
  fixedLength?: true;
  /** No two rows have the same value. */
  unique?: true;
  /** What the database stores for a writer that leaves the column out. */
  default?: string;
  /** The field's comment in the Prisma schema. */
  doc?: string;
}

export interface ForeignKey {
  /** The relation's field in this model. */
  field: string;
  columns: readonly string[];
  /** The table whose key the columns hold. */
  table: string;
  /** The relation's list field in that table's model. */
  backField: string;
}

/** All that is known of a table. The Prisma schemas are written from it by `npm run schemas`. */
export interface TableDefinition {
  name: string;
  doc?: string;
  /** Whether the application's query extensions see its reads and writes. */
  extensible?: true;
  /** It is the application's own table, in which only a counter is changed. */
  isExternal?: true;
  columns: Record<string, ColumnDefinition>;
  key: readonly string[];
  indexes?: readonly (readonly string[])[];
  foreignKeys?: readonly ForeignKey[];
  /** The migrations name each CHECK constraint `<table>_<name>_check`. */
  checks?: readonly string[];
}

export interface Column extends ColumnDefinition {
  name: string;
}

/** A table under the name that it has in one application. `Row` exists only for the compiler. */
export interface Table<Row extends object = object> extends Omit<TableDefinition, 'columns'> {
  columns: Column[];
  /** The columns that an insert writes. */
  writableColumns: Column[];
  /** The columns that an update writes. */
  mutableColumns: Column[];
  readonly row?: Row;
}

type Value<Type> = Type extends 'int' | 'bigint' ? number : Type extends 'boolean' ? boolean : string;

/** A row in plain values: numbers for every integer, ISO text in UTC for every time. */
export type RowOf<Definition extends TableDefinition> = {
  -readonly [Name in keyof Definition['columns']]:
    | Value<Definition['columns'][Name]['type']>
    | (Definition['columns'][Name] extends { nullable: true } ? null : never);
};

export function defineTable<const Definition extends TableDefinition>(
  definition: Definition,
  prefix = '',
): Table<RowOf<Definition>> {
  const columns = Object.entries(definition.columns).map(([name, column]) => ({ ...column, name }));
  return {
    ...definition,
    name: prefix + definition.name,
    columns,
    writableColumns: columns.filter((column) => !column.autoincrement),
    mutableColumns: columns.filter((column) => column.mutable),
  };
}

export const getColumnType = (table: Table, column: string): ColumnType =>
  table.columns.find(({ name }) => name === column)!.type;

export const getColumns = (table: Table, names: readonly string[]): Column[] =>
  names.map((name) => table.columns.find((column) => column.name === name)!);

/** The values of `columns` in `row` as one string, for use as a map key. No key column can hold a line break. */
export const formatKey = (row: object, columns: readonly { name: string }[]): string =>
  columns.map(({ name }) => Reflect.get(row, name)).join('\n');

/** The names of the constraints that the migrations add, apart from the primary key. */
export const getConstraintNames = ({ name, checks = [], foreignKeys = [] }: Table): string[] => [
  ...checks.map((check) => `${name}_${check}_check`),
  ...foreignKeys.map(({ columns }) => `${name}_${columns.join('_')}_fkey`),
];

/** As servers write a time in JSON: with no zone, and any number of decimals. */
const BARE_TIME = /^\d{4}-.{14}(\.\d+)?$/;

export function toIsoTime(time: string | Date): string {
  if (typeof time !== 'string' || !BARE_TIME.test(time)) return new Date(time).toISOString();
  return `${(time.replace(' ', 'T') + '.000'.slice(time.length - 19)).slice(0, 23)}Z`;
}

/** Converts a row from a driver or from Prisma to plain values. */
export function readRow<Row extends object>(table: Table<Row>, raw: object): Row {
  const row: Record<string, unknown> = {};
  for (const { name, type } of table.columns) {
    const value = (raw as Record<string, string | number | bigint | boolean | Date | null>)[name]!;
    if (value === null || type === 'text' || type === 'json' || type === 'uuid') row[name] = value;
    else if (type === 'boolean') row[name] = Boolean(Number(value));
    else if (type !== 'timestamp') row[name] = Number(value);
    else row[name] = toIsoTime(value as string | Date);
  }
  return row as Row;
}

/** Splits `items` into chunks that each fit in a statement of at most `maxParameters` parameters. */
export function* splitIntoChunks<Item>(
  items: Item[],
  parametersPerItem: number,
  maxParameters: number,
): Generator<Item[]> {
  const size = Math.floor(maxParameters / parametersPerItem);
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}

/** By UTF-16 code unit: the one order of lines and of locks, whatever the database's collation. */
export const compareStrings = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);
