// The arguments of the Store's methods.
import { getColumns, type Column, type Table } from './table';

type Scalar = string | number | boolean;

interface Comparisons {
  in?: readonly string[];
  not?: null;
  gt?: Scalar;
  gte?: Scalar;
  lt?: Scalar;
  lte?: Scalar;
}

/** The one filter type: a subset of Prisma's `where`. A value of `undefined` is no condition. */
export type Where = Record<string, Scalar | Comparisons | null | undefined>;

/** The same subset of Prisma's `data`. */
export type Assignments = Record<string, Scalar | { increment: number } | null>;

/** Every row of `table` that matches `where`. */
export interface Selection<Row extends object = object> {
  table: Table<Row>;
  where: Where;
}

export interface Update extends Selection {
  data: Assignments;
  /** The transaction fails if another number of rows is updated. */
  expectedCount?: number;
}

/** An update of the rows that a search finds. */
export interface FirstUpdate {
  /** One of its values must be unique to this update, such as a lease id. */
  data: Assignments;
  /** Locked rows may be skipped instead of waited for. */
  maySkip?: boolean;
}

/** A read that takes no lock. */
export interface Search<Row extends object = object, Child extends object = object> extends Selection<Row> {
  orderBy: [column: string, direction: 'asc' | 'desc'];
  /** Sorts rows that are equal in `orderBy`, in the same direction. */
  thenBy?: string;
  take?: number;
  /** Requires `take`. */
  skip?: number;
  /** Also finds the rows of a table whose key starts with `column`, a foreign key to the rows found. */
  children?: {
    table: Table<Child>;
    column: string;
    where?: Where;
    /** Finds only rows whose children sum to at most `max` in `column`. Requires ascending key order, and no `skip` or `children.where`. */
    maxSum?: { column: string; max: number };
  };
}

/** If the rows have a `version`, each row and its children are from the same snapshot. */
export interface SearchResult<Row extends object = object, Child extends object = object> {
  rows: Row[];
  children: Child[];
}

/** Groups the selected rows by a string column. `min` is a timestamp column that is null in none of them. */
export interface Aggregation extends Selection {
  groupBy: string;
  min: string;
}

export interface GroupSummary {
  key: string;
  count: number;
  min: string;
}

/** Rows to find by the columns that each of `keys` has: the table's key, or a prefix of it. */
export interface Lookup<Row extends object = object> {
  table: Table<Row>;
  /** Locked in this order. */
  keys: Partial<Row>[];
  /**
   * - `update`: this transaction will change the rows.
   * - `reference`: it will write rows that refer to them.
   * - `latest`: a lock on their parent protects them, but a snapshot from before that lock must not be read.
   */
  lock?: 'update' | 'reference' | 'latest';
}

export type LookupResults<Lookups extends Lookup[]> = {
  [Index in keyof Lookups]: NonNullable<Lookups[Index]['table']['row']>[];
};

/** Rows to write to one table. Those in `update` were locked by this transaction. */
export interface Change<Row extends object = object> {
  table: Table<Row>;
  insert?: Partial<Row>[];
  update?: Row[];
  /** Returns a row of `update` as it was read, so that rows with equal differences can share a statement. */
  before?(row: Row): Row;
  /** Sets some columns of the rows that match a key, or a prefix of it. No other write of the same save may change them. */
  patch?: Omit<Update, 'table'>;
}

export const getKeyColumns = ({ table, keys }: Lookup): Column[] =>
  getColumns(
    table,
    table.key.filter((name) => name in keys[0]!),
  );

/** Whether the selection names a single row. */
export const isByKey = ({ table, where }: Selection): boolean =>
  table.key.every((name) => typeof where[name] === 'string');

export const listFilterColumns = ({ where, orderBy: [sortColumn] }: Search): string[] =>
  Object.keys(where).filter((name) => where[name] !== undefined && name !== sortColumn);

/** The columns that a search filters by, if an index consists of exactly those and then the sort column. IS NULL does not count. */
export function findIndexPrefix(search: Search): string[] | undefined {
  const names = listFilterColumns(search).filter((name) => search.where[name] !== null);
  if (names.length === 0 || names.some((name) => typeof search.where[name] !== 'string')) return undefined;
  const isMatch = (index: readonly string[]): boolean =>
    index[names.length] === search.orderBy[0] &&
    index.slice(0, names.length).every((name) => names.includes(name));
  return search.table.indexes?.find(isMatch)?.slice(0, names.length);
}
