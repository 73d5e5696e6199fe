import { OrderOnceError } from '../core/errors';
import { Fault } from '../core/faults';
import type { Verdict } from '../core/results';
import {
  findCounterRows,
  type Counter,
  type CounterChange,
  type CounterRow,
  type CounterUpdate,
} from './counter';
import {
  getKeyColumns,
  type Aggregation,
  type Change,
  type GroupSummary,
  type FirstUpdate,
  type Lookup,
  type LookupResults,
  type Search,
  type SearchResult,
  type Selection,
  type Update,
} from './filter';
import type { Limits } from './limits';
import { formatKey, getColumns, readRow, toIsoTime, type Table } from './table';

/**
 * Reads, locks and writes the rows of any table. A subclass implements the abstract methods. The others
 * are written in terms of those, and are overridden where a database can do them in fewer statements.
 */
export abstract class Store {
  /** Is called with the changes of each `save`, once they have been written. */
  onSave?: (changes: Change[]) => void;

  constructor(protected readonly limits: Limits) {}

  abstract search<Row extends object, Child extends object>(
    search: Search<Row, Child>,
  ): Promise<SearchResult<Row, Child>>;

  abstract count(selection: Selection): Promise<number>;

  /** The groups are in no particular order. */
  abstract summarize(aggregation: Aggregation): Promise<GroupSummary[]>;

  /** Returns the number of rows that matched. */
  protected abstract updateRows(update: Update): Promise<number>;

  /** Returns the number of rows deleted. */
  abstract remove(selection: Selection): Promise<number>;

  /** Each lookup has at least one key. With a `lockWaitMs` of 0, a locked row may be left out. */
  protected abstract loadRows(lookups: Lookup[], lockWaitMs: number): Promise<object[][]>;

  /** Each change has at least one row. It must check every row count. */
  protected abstract saveRows(changes: Change[]): Promise<void>;

  /** Locks the rows in key order, and reads their latest values. */
  abstract lockCounters(counter: Counter, ids: string[]): Promise<CounterRow[]>;

  /** Writes rows that are locked, and returns the changes with the values that were stored. */
  protected abstract writeCounters(counter: Counter, changes: CounterChange[]): Promise<CounterChange[]>;

  /** Finds and locks the rows of each lookup. Throws a `Fault` if a lock is not granted within `lockWaitMs`. */
  async load<const Lookups extends Lookup[]>(
    lookups: Lookups,
    lockWaitMs = this.limits.lockWaitMs,
  ): Promise<LookupResults<Lookups>> {
    const nonEmpty = lookups.filter(hasKeys);
    const results = nonEmpty.length > 0 ? await this.loadRows(nonEmpty, lockWaitMs) : [];
    if (lockWaitMs === 0) await this.assertNoneSkipped(nonEmpty, results);
    return alignResults(lookups, results) as LookupResults<Lookups>;
  }

  /** Returns the rows of `check` if it finds any, and then locks nothing. Otherwise it loads `lookups`. */
  async loadUnlessFound<Row extends object>(
    check: Lookup<Row>,
    lookups: Lookup[],
  ): Promise<{ found: Row[]; loaded?: object[][] }> {
    const [found] = await this.load([check]);
    return found.length > 0 ? { found } : { found, loaded: await this.load(lookups) };
  }

  /** Writes `changes` in their order. */
  async save(changes: Change[]): Promise<void> {
    const nonEmpty = changes.filter(hasRows);
    if (nonEmpty.length > 0) await this.saveRows(nonEmpty);
    this.onSave?.(nonEmpty);
  }

  /** Applies `condition`, an update of one row by its key. Only if that row matched, it saves `changes` and returns true. */
  async saveIf(condition: Omit<Update, 'expectedCount'>, changes: Change[]): Promise<boolean> {
    if ((await this.update(condition)) === 0) return false;
    await this.save(changes);
    return true;
  }

  /** Inserts `row`, or returns the row that has its key. A concurrent insert of that key is waited for. */
  async insertOrFind<Row extends object>(table: Table<Row>, row: Row): Promise<Row | undefined> {
    const [[existing]] = await this.load([{ table, keys: [pickColumns(row, getColumns(table, table.key))] }]);
    if (!existing) await this.save([{ table, insert: [row] }]);
    return existing as Row | undefined;
  }

  /** Returns the number of rows that matched. */
  async update(update: Update): Promise<number> {
    const rowCount = await this.updateRows(update);
    assertRowCount(update.table, rowCount, update.expectedCount ?? rowCount);
    return rowCount;
  }

  /**
   * Updates the rows that `search` finds, and returns them in key order. The list is empty if it finds
   * none, or if another transaction changed them first.
   */
  async updateFirst<Row extends object>(search: Search<Row>, { data }: FirstUpdate): Promise<Row[]> {
    const { table, where } = search;
    const { rows } = await this.search(search);
    if (rows.length === 0) return [];
    const key = table.key[0]!;
    const byKey = { [key]: { in: rows.map((row): string => Reflect.get(row as object, key)) } };
    await this.update({ table, where: { ...where, ...byKey }, data });
    const assigned = Object.entries(data).filter(([, value]) => typeof value !== 'object') as [
      string,
      string,
    ][];
    const updated = { ...Object.fromEntries(assigned), ...byKey };
    return (await this.search({ table, where: updated, orderBy: [key, 'asc'] })).rows;
  }

  /** Locks the rows of `update`, and changes all of them or none, as it decides. */
  async changeCounters<Refused>(update: CounterUpdate<Refused>): Promise<Verdict<CounterChange[], Refused>> {
    const { counter } = update;
    const decision = update.decide(await findCounterRows(update, (ids) => this.lockCounters(counter, ids)));
    return decision.ok ? { ok: true, value: await this.writeCounters(counter, decision.value) } : decision;
  }

  /** A row that a non-blocking read did not return either does not exist or is locked by another transaction. */
  private async assertNoneSkipped(lookups: Lookup[], results: object[][]): Promise<void> {
    const missing = lookups.map((lookup, index) => {
      const columns = getKeyColumns(lookup);
      const returnedKeys = new Set(results[index]!.map((row) => formatKey(row, columns)));
      const maySkip = lookup.lock === 'update' || lookup.lock === 'reference';
      const keys = maySkip ? lookup.keys.filter((key) => !returnedKeys.has(formatKey(key, columns))) : [];
      return { table: lookup.table, keys };
    });
    const existing = await this.load(missing, this.limits.idleTimeoutMs);
    const lockedRows = existing.flatMap((rows, index) =>
      rows.map((row) => Reflect.get(row, missing[index]!.table.key[0]!)),
    );
    if (lockedRows.length > 0) throw new Fault('lock_timeout', undefined, { lockedRows });
  }
}

export const hasRows = ({ insert, update, patch }: Change): boolean =>
  Boolean(insert?.length || update?.length || patch);

export const hasKeys = ({ keys }: Lookup): boolean => keys.length > 0;

/** Expands the results of the lookups that have keys to one result for each of `lookups`. */
export function alignResults(lookups: Lookup[], results: object[][]): object[][] {
  let index = 0;
  return lookups.map((lookup) => (hasKeys(lookup) ? results[index++]! : []));
}

export const readRows = <Row extends object>(table: Table<Row>, rawRows: object[] | null): Row[] =>
  rawRows?.map((row) => readRow(table, row)) ?? [];

export const readGroupSummary = ([key, count, min]: unknown[]): GroupSummary => ({
  key: key as string,
  count: Number(count),
  min: toIsoTime(min as string | Date),
});

export const pickColumns = (row: object, columns: readonly { name: string }[]): object =>
  Object.fromEntries(columns.map(({ name }) => [name, Reflect.get(row, name)]));

/** A policy, a trigger or an extension can make a write miss its rows with no error. */
export function assertRowCount({ name }: Table, rowCount: number, expectedCount: number): void {
  if (rowCount === expectedCount) return;
  const remedy =
    rowCount > expectedCount
      ? 'A query extension must add its filter to `args.where`, not replace it.'
      : 'A row-level security policy, a trigger or a query extension hides the rows from this write. If the ' +
        'callback changes its role, reset the role before returning, or grant that role access to the table.';
  const message = `A write affected ${rowCount} rows of ${name} instead of ${expectedCount}, and was rolled back. ${remedy}`;
  throw new OrderOnceError('invalid_input', message);
}
