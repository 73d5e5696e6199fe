import { addLockedRows, Fault } from '../core/faults';
import type { Verdict } from '../core/results';
import {
  findCounterRows,
  type Counter,
  type CounterChange,
  type CounterRow,
  type CounterUpdate,
} from '../store/counter';
import {
  getKeyColumns,
  type Aggregation,
  type Change,
  type GroupSummary,
  type Lookup,
  type Search,
  type SearchResult,
  type Selection,
  type Update,
} from '../store/filter';
import { assertRowCount, pickColumns, readGroupSummary, readRows, Store } from '../store/store';
import { formatKey, getColumns, splitIntoChunks, type Table } from '../store/table';
import { groupUpdates, MANY_ROWS, toPrismaWhere } from './client-arguments';
import { lockCounters, readCounters, writeCounters } from './client-counters';
import { ClientModels, type ModelContext } from './client-models';

// SQL Server accepts 2,100 parameters in a statement, the fewest of any provider.
const MAX_PARAMETERS = 2000;
const SCAN_PAGE_SIZE = 500;

/** The store for any provider, and the one that the application's extensions see. */
export class ClientApiStore extends Store {
  private readonly models: ClientModels;

  constructor(private readonly context: ModelContext) {
    super(context.limits);
    this.models = new ClientModels(context);
  }

  async search<Row extends object, Child extends object>(
    search: Search<Row, Child>,
  ): Promise<SearchResult<Row, Child>> {
    const { table, where, orderBy, thenBy, take, skip, children: relation } = search;
    if (relation?.maxSum) return this.searchBySum(search);
    const rows = await this.findRows(table, toPrismaWhere(where), {
      orderBy: thenBy
        ? [Object.fromEntries([orderBy]), { [thenBy]: orderBy[1] }]
        : Object.fromEntries([orderBy]),
      take,
      skip,
    });
    if (!relation || rows.length === 0) return { rows, children: [] };

    const key = table.key[0]!;
    const getKey = (row: object): string => Reflect.get(row, key);
    const keys = { in: rows.map(getKey) };
    const children = await this.findRows(
      relation.table,
      toPrismaWhere({ ...relation.where, [relation.column]: keys }),
    );
    if (this.limits.isolationLevel !== 'ReadCommitted' || !('version' in rows[0]!)) return { rows, children };

    // With no snapshot, a row may have changed between the two reads. Every change increments its version.
    const getVersion = (row: object): number => Reflect.get(row, 'version');
    const versions = new Map(
      (await this.findRows(table, { [key]: keys })).map((row) => [getKey(row), getVersion(row)]),
    );
    const changedKeys = rows.filter((row) => versions.get(getKey(row)) !== getVersion(row)).map(getKey);
    if (changedKeys.length === 0) return { rows, children };
    const reread = await this.search({ ...search, skip: undefined, where: { [key]: { in: changedKeys } } });
    const getLatest = (row: Row): Row[] =>
      changedKeys.includes(getKey(row))
        ? reread.rows.filter((other) => getKey(other) === getKey(row))
        : [row];
    const unchanged = children.filter(
      (child: object) => !changedKeys.includes(Reflect.get(child, relation.column)),
    );
    return { rows: rows.flatMap(getLatest), children: [...unchanged, ...reread.children] };
  }

  count({ table, where }: Selection): Promise<number> {
    return this.models.call(table, 'count', { where: toPrismaWhere(where) });
  }

  async summarize({ table, where, groupBy, min }: Aggregation): Promise<GroupSummary[]> {
    const args = {
      where: toPrismaWhere(where),
      by: [groupBy],
      _count: { _all: true },
      _min: { [min]: true },
    };
    const groups = await this.models.call<Record<string, Record<string, unknown>>[]>(table, 'groupBy', args);
    return groups.map((group) =>
      readGroupSummary([group[groupBy], group['_count']!['_all'], group['_min']![min]]),
    );
  }

  protected updateRows(update: Update): Promise<number> {
    return this.writeSelection(update, 'updateMany', { data: update.data });
  }

  remove(selection: Selection): Promise<number> {
    return this.writeSelection(selection, 'deleteMany');
  }

  protected async loadRows(lookups: Lookup[], lockWaitMs: number): Promise<object[][]> {
    const results: object[][] = [];
    for (const lookup of lookups) results.push(await this.lockAndRead(lookup, lockWaitMs));
    return results;
  }

  protected async saveRows(changes: Change[]): Promise<void> {
    for (const change of changes) {
      const { table, insert = [], patch } = change;
      if (patch) await this.update({ table, ...patch });
      for (const [data, rows] of groupUpdates(change)) await this.updateLockedRows(table, rows, data);
      for (const rows of splitIntoChunks(insert, table.columns.length, MAX_PARAMETERS)) {
        const rowCount = await this.models.write(table, 'createMany', { data: rows });
        if (this.context.session.supportsRowCounts) assertRowCount(table, rowCount, rows.length);
      }
    }
  }

  lockCounters(counter: Counter, ids: string[]): Promise<CounterRow[]> {
    return this.context.sqlStore?.lockCounters(counter, ids) ?? lockCounters(this.models, counter, ids);
  }

  protected writeCounters(counter: Counter, changes: CounterChange[]): Promise<CounterChange[]> {
    const { sqlStore, session } = this.context;
    return writeCounters(this.models, counter, changes, !sqlStore && session.mayReadStaleRows);
  }

  /** The extensions decide which rows are visible, so a hidden row is not even locked. They never supply the units. */
  override async changeCounters<Refused>(
    update: CounterUpdate<Refused>,
  ): Promise<Verdict<CounterChange[], Refused>> {
    const { counter } = update;
    const visible = await findCounterRows(update, (ids) => readCounters(this.models, counter, ids, false));
    const ids = [...new Set(visible.values().map(({ id }) => id))];
    const decideOn = (rows: CounterRow[]): Verdict<CounterChange[], Refused> => {
      const rowsById = new Map(rows.map((row) => [row.id, row]));
      return update.decide(
        new Map(visible.entries().map(([given, { id }]) => [given, rowsById.get(id) ?? { id, units: null }])),
      );
    };
    // A lock by update also moves @updatedAt, so a refusal must be found before it.
    const lockChangesRows = !this.context.sqlStore && counter.timestamps.length > 0;
    if (lockChangesRows || visible.size < update.deltas.size) {
      const early = decideOn(await readCounters(this.models, counter, ids, true));
      if (!early.ok) return early;
    }
    const decision = decideOn(await this.lockCounters(counter, ids));
    if (decision.ok) return { ok: true, value: await this.writeCounters(counter, decision.value) };
    if (lockChangesRows) throw new Fault('race');
    return decision;
  }

  /** The Client API cannot filter by a sum over a relation, so this reads pages until it has `take` matches. */
  private async searchBySum<Row extends object, Child extends object>(
    search: Search<Row, Child>,
  ): Promise<SearchResult<Row, Child>> {
    const { maxSum, ...relation } = search.children!;
    const {
      take = Infinity,
      table: {
        key: [key = ''],
      },
    } = search;
    const found: SearchResult<Row, Child> = { rows: [], children: [] };
    for (let where = search.where; ;) {
      const page = await this.search({ ...search, where, take: SCAN_PAGE_SIZE, children: relation });
      const childrenByKey = Map.groupBy(page.children, (child: object) =>
        Reflect.get(child, relation.column),
      );
      for (const row of page.rows) {
        const children = (childrenByKey.get(Reflect.get(row, key)) ?? []) as Child[];
        const sum = children.reduce((total, child: object) => total + Reflect.get(child, maxSum!.column), 0);
        if (sum > maxSum!.max) continue;
        found.children.push(...children);
        if (found.rows.push(row) === take) return found;
      }
      if (page.rows.length < SCAN_PAGE_SIZE) return found;
      where = { ...where, [key]: { ...Object(where[key]), gt: Reflect.get(page.rows.at(-1)!, key) } };
    }
  }

  private async findRows<Row extends object>(
    table: Table<Row>,
    where: object,
    page?: { orderBy: object; take?: number; skip?: number },
  ): Promise<Row[]> {
    const maxKey = getColumns(table, table.key)[0]!.type === 'bigint' ? Infinity : undefined;
    return readRows(
      table,
      await this.models.findMany(table, where, { ...page, columns: table.columns, maxKey }),
    );
  }

  /** SQL Server reports no row count under NOCOUNT ON, so there the rows are counted first. */
  private async writeSelection(
    { table, where }: Selection,
    operation: 'updateMany' | 'deleteMany',
    args = {},
  ): Promise<number> {
    const matchCount = this.context.session.supportsRowCounts ? 0 : await this.count({ table, where });
    return (
      (await this.models.write(table, operation, { ...args, where: toPrismaWhere(where) })) || matchCount
    );
  }

  private async readByKeys(lookup: Lookup): Promise<object[]> {
    const columns = getKeyColumns(lookup);
    const rows: object[][] = [];
    // The filter may be sent twice.
    for (const keys of splitIntoChunks(lookup.keys, 2 * columns.length, MAX_PARAMETERS)) {
      const expectedKeys = new Set(keys.map((key) => formatKey(key, columns)));
      const where = columns.map(({ name }) => [
        name,
        { in: [...new Set(keys.map((key) => Reflect.get(key, name)))] },
      ]);
      // Where reads block on writers, a duplicate's read waits for the request that is running.
      if (!lookup.lock) await this.context.session.waitForRows({ ...lookup, keys }, this.limits.lockWaitMs);
      const candidates = await this.findRows(lookup.table, Object.fromEntries(where));
      rows.push(candidates.filter((row) => expectedKeys.has(formatKey(row, columns))));
    }
    return rows.flat();
  }

  private async lockAndRead(lookup: Lookup, lockWaitMs: number): Promise<object[]> {
    if (lookup.lock !== 'update' && lookup.lock !== 'reference') return this.readByKeys(lookup);
    const columns = getKeyColumns(lookup);
    const lockedKeys = new Set(
      (await this.lockRows(lookup, lockWaitMs)).map((key) => formatKey(key, columns)),
    );
    const rows = await this.readByKeys(lookup);
    // A row that was inserted between its lock and the read is not locked. Now that it exists, it can be.
    const unlocked = rows.filter((row) => !lockedKeys.has(formatKey(row, columns)));
    if (unlocked.length === 0) return rows;
    for (const row of unlocked) await this.lockRow(lookup, pickColumns(row, columns), lockWaitMs);
    return this.readByKeys({ ...lookup, keys: rows.map((row) => pickColumns(row, columns)) });
  }

  /** Returns the keys whose rows are known to be locked. */
  private async lockRows(lookup: Lookup, lockWaitMs: number): Promise<object[]> {
    const { sqlStore } = this.context;
    const columns = getKeyColumns(lookup);
    if (sqlStore && lookup.lock === 'update' && lookup.keys.length >= MANY_ROWS) {
      // The read comes first, so that a row that an extension hides is not even locked.
      const visibleKeys = new Set((await this.readByKeys(lookup)).map((row) => formatKey(row, columns)));
      const keys = lookup.keys.filter((key) => visibleKeys.has(formatKey(key, columns)));
      return (await sqlStore.load([{ ...lookup, keys }], lockWaitMs))[0];
    }
    // One at a time, because a single update would lock its rows in the order of its plan.
    const locked: object[] = [];
    for (const key of lookup.keys)
      if (await this.lockRow(lookup, pickColumns(key, columns), lockWaitMs)) locked.push(key);
    return locked;
  }

  /** Returns false unless the row is known to have existed. */
  private async lockRow(lookup: Lookup, key: object, lockWaitMs: number): Promise<boolean> {
    const { table } = lookup;
    const { session } = this.context;
    const column = table.mutableColumns.findLast(({ type }) => type === 'int' || type === 'bigint');
    try {
      await session.waitForRows({ ...lookup, keys: [key] }, lockWaitMs);
      return lookup.lock !== 'update' || (await this.models.lockRow(table, key, column!.name, lockWaitMs));
    } catch (error) {
      throw addLockedRows(error, [String(Reflect.get(key, table.key[0]!))]);
    }
  }

  private async updateLockedRows(table: Table, rows: object[], data: object): Promise<void> {
    const keyColumns = getColumns(table, table.key);
    // Under MySQL's REPEATABLE READ a locked row can still have been read stale. Its version shows that.
    const filters = rows.map((row) => ({
      ...pickColumns(row, keyColumns),
      ...('version' in row && { version: Number(row.version) - 1 }),
    }));
    const where = filters.length === 1 ? filters[0]! : { OR: filters };
    if ((await this.models.updateMany(table, where, data, rows.length)) === rows.length) return;
    // SQL Server reports no row count under NOCOUNT ON, so the values must show that the rows changed.
    const columns = [...keyColumns, ...table.mutableColumns];
    const stored = await this.readByKeys({
      table,
      keys: rows.map((row) => pickColumns(row, keyColumns)),
      lock: 'latest',
    });
    const storedValues = new Set(stored.map((row) => formatKey(row, columns)));
    const updatedCount = rows.filter((row) => storedValues.has(formatKey(row, columns))).length;
    if (updatedCount < rows.length && 'version' in rows[0]!)
      throw new Fault('race', new Error(`A row of ${table.name} could be read, but not updated.`));
    assertRowCount(table, updatedCount, rows.length);
  }
}
