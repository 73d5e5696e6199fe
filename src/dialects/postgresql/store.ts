import type { Verdict } from '../../core/results';
import {
  toCounterRow,
  type Counter,
  type CounterChange,
  type CounterRow,
  type CounterUpdate,
} from '../../store/counter';
import type {
  Aggregation,
  Change,
  FirstUpdate,
  GroupSummary,
  Lookup,
  Search,
  SearchResult,
  Selection,
  Update,
} from '../../store/filter';
import type { Limits } from '../../store/limits';
import {
  alignResults,
  assertRowCount,
  hasKeys,
  hasRows,
  readGroupSummary,
  readRows,
  Store,
} from '../../store/store';
import { readRow, type Table } from '../../store/table';
import { formatCounterLock, formatCounterUpdate } from './counters';
import type { PostgresqlBuilder } from './builder';
import { formatFirstUpdate, formatSearch, hasGenericPlan } from './search';
import {
  formatColumns,
  formatInsert,
  formatLookup,
  listWrites,
  LOCK_CLAUSES,
  type Statement,
  type TextRow,
  type Write,
} from './statements';

/** Without `lockWaitMs`, the lock timeout in force is kept. */
type SendStatement = (
  statement: Statement,
  lockWaitMs?: number,
) => Promise<{ results: unknown[]; rows: TextRow[] }>;

/** `json_agg` of no rows is null. */
type JsonRows = object[] | null;

function assertRowCounts(writes: Write[], rowCounts: number[]): void {
  for (const [index, { table, expectedCount }] of writes.entries())
    assertRowCount(table, rowCounts[index]!, expectedCount ?? rowCounts[index]!);
}

/** Each method is one round trip. */
export class PostgresqlStore extends Store {
  constructor(
    limits: Limits,
    private readonly sendStatement: SendStatement,
  ) {
    super(limits);
  }

  async search<Row extends object, Child extends object>(
    search: Search<Row, Child>,
  ): Promise<SearchResult<Row, Child>> {
    const { rows } = await this.sendStatement({
      rows: (builder) => formatSearch(search, builder),
      needsCustomPlan: !hasGenericPlan(search),
    });
    return {
      rows: rows.map(({ result }) => readRow(search.table, JSON.parse(result))),
      children: rows.flatMap(({ detail }) =>
        detail ? readRows(search.children!.table, JSON.parse(detail)) : [],
      ),
    };
  }

  async count(selection: Selection): Promise<number> {
    const { results } = await this.sendStatement({
      expressions: (builder) => [`(SELECT count(*) ${builder.formatSelection(selection)})`],
      needsCustomPlan: true,
    });
    return results[0] as number;
  }

  async summarize(aggregation: Aggregation): Promise<GroupSummary[]> {
    const { groupBy, min } = aggregation;
    const { rows } = await this.sendStatement({
      rows: (builder) => `SELECT json_build_array("${groupBy}", count(*), min("${min}"))::text, NULL
        ${builder.formatSelection(aggregation)} GROUP BY "${groupBy}"`,
      needsCustomPlan: true,
    });
    return rows.map(({ result }) => readGroupSummary(JSON.parse(result)));
  }

  protected async updateRows(update: Update): Promise<number> {
    return (await this.sendWrites([(builder) => builder.formatUpdate(update)], true))[0]!;
  }

  async remove(selection: Selection): Promise<number> {
    return (await this.sendWrites([(builder) => `DELETE ${builder.formatSelection(selection)}`], true))[0]!;
  }

  protected async loadRows(lookups: Lookup[], lockWaitMs: number): Promise<object[][]> {
    const { results } = await this.sendStatement(
      { expressions: (builder) => this.formatLookups(lookups, lockWaitMs, builder) },
      lookups.some(({ lock }) => lock) ? lockWaitMs : undefined,
    );
    return lookups.map(({ table }, index) => readRows(table, results[index] as JsonRows));
  }

  protected async saveRows(changes: Change[]): Promise<void> {
    const writes = changes.flatMap((change) => listWrites(change));
    assertRowCounts(writes, await this.sendWrites(writes.map(({ format }) => format)));
  }

  override async saveIf(condition: Omit<Update, 'expectedCount'>, changes: Change[]): Promise<boolean> {
    const writes = changes.flatMap((change) => listWrites(change, 'EXISTS (SELECT FROM write0)'));
    const [matchCount, ...rowCounts] = await this.sendWrites([
      (builder) => builder.formatUpdate(condition),
      ...writes.map(({ format }) => format),
    ]);
    if (matchCount === 0) return false;
    assertRowCounts(writes, rowCounts);
    this.onSave?.(changes.filter(hasRows));
    return true;
  }

  async lockCounters(counter: Counter, ids: string[]): Promise<CounterRow[]> {
    const deltas = ids.map((id): [string, bigint] => [id, 0n]);
    // A cast to text would strip the padding of a char(n), which Prisma keeps.
    const formatRows = (builder: PostgresqlBuilder): string =>
      `SELECT concat(id), units::text FROM (${formatCounterLock(counter, deltas, builder)}) locked`;
    const { rows } = await this.sendStatement({ rows: formatRows }, this.limits.lockWaitMs);
    return rows.map(({ result, detail }) => toCounterRow(result, detail));
  }

  protected async writeCounters(counter: Counter, changes: CounterChange[]): Promise<CounterChange[]> {
    const rows = await this.tryAddToCounters(
      counter,
      changes.map(({ id, delta }) => [id, delta]),
    );
    assertRowCount(counter.table, rows.size, changes.length);
    return changes;
  }

  override async changeCounters<Refused>(
    update: CounterUpdate<Refused>,
  ): Promise<Verdict<CounterChange[], Refused>> {
    const { counter, deltas } = update;
    const rows = await this.tryAddToCounters(counter, [...deltas]);
    if (rows.size === 0) return super.changeCounters(update);
    assertRowCount(counter.table, rows.size, deltas.size);
    return update.decide(rows);
  }

  override async loadUnlessFound<Row extends object>(
    check: Lookup<Row>,
    lookups: Lookup[],
  ): Promise<{ found: Row[]; loaded?: object[][] }> {
    const { lockWaitMs, isRetry } = this.limits;
    // A retry checks separately, so that it also gets its result from a server that has become read-only.
    if (isRetry || lockWaitMs === 0) return super.loadUnlessFound(check, lookups);
    const nonEmpty = lookups.filter(hasKeys);
    // COALESCE does not evaluate what follows a value, so no lock is requested if the check finds rows.
    const formatExpressions = (builder: PostgresqlBuilder): string[] => [
      `COALESCE(${formatLookup(check, '', builder)},
        json_build_object('lists', json_build_array(${this.formatLookups(nonEmpty, lockWaitMs, builder)})))`,
    ];
    const { results } = await this.sendStatement({ expressions: formatExpressions }, lockWaitMs);
    const result = results[0] as object[] | { lists: JsonRows[] };
    if (!('lists' in result)) return { found: readRows(check.table, result) };
    const loaded = nonEmpty.map(({ table }, index) => readRows(table, result.lists[index]!));
    return { found: [], loaded: alignResults(lookups, loaded) };
  }

  override async insertOrFind<Row extends object>(table: Table<Row>, row: Row): Promise<Row | undefined> {
    const statement: Statement = {
      writes: (builder) => [
        `inserted AS (${formatInsert(table, [row], builder)} ON CONFLICT DO NOTHING RETURNING 1)`,
      ],
      expressions: (builder) => [
        `COALESCE((SELECT '[]'::json FROM inserted), ${formatLookup({ table, keys: [row] }, '', builder)})`,
      ],
    };
    const found = (await this.sendStatement(statement, this.limits.lockWaitMs)).results[0] as JsonRows;
    // A row that committed while the insert waited for it is not in this statement's snapshot.
    return found ? readRows(table, found)[0] : super.insertOrFind(table, row);
  }

  override async updateFirst<Row extends object>(search: Search<Row>, update: FirstUpdate): Promise<Row[]> {
    const { table } = search;
    const statement: Statement = {
      writes: (builder) => [
        `updated AS (${formatFirstUpdate(search, update, builder)} RETURNING ${formatColumns(table.columns)})`,
      ],
      rows: () => `SELECT row_to_json(updated)::text, NULL FROM updated ORDER BY "${table.key[0]}"`,
    };
    const { rows } = await this.sendStatement(statement, this.limits.lockWaitMs);
    return rows.map(({ result }) => readRow(table, JSON.parse(result)));
  }

  /** Sends the writes as one statement, in order, and returns the row count of each. */
  private async sendWrites(
    formatters: ((builder: PostgresqlBuilder) => string)[],
    needsCustomPlan = false,
  ): Promise<number[]> {
    const statement: Statement = {
      writes: (builder) =>
        formatters.map((format, index) => `write${index} AS (${format(builder)} RETURNING 1)`),
      expressions: () => formatters.map((_, index) => `(SELECT count(*) FROM write${index})`),
      needsCustomPlan,
    };
    return (await this.sendStatement(statement, this.limits.lockWaitMs)).results as number[];
  }

  /** Locks and changes all of the rows or none. Returns those that it changed, as they were before, by the id given. */
  private async tryAddToCounters(
    counter: Counter,
    deltas: [string, bigint][],
  ): Promise<Map<string, CounterRow>> {
    const statement: Statement = {
      writes: (builder) => [
        `locked AS MATERIALIZED (${formatCounterLock(counter, deltas, builder)})`,
        `updated AS (${formatCounterUpdate(counter, deltas.length, builder)} RETURNING locked.*)`,
      ],
      expressions: () => ['(SELECT json_agg(ARRAY[requested, concat(id), units::text]) FROM updated)'],
    };
    const rows = (await this.sendStatement(statement, this.limits.lockWaitMs)).results[0] as
      string[][] | null;
    return new Map(rows?.map(([requested, id, units]) => [requested!, toCounterRow(id, units)]));
  }

  private formatLookups(lookups: Lookup[], lockWaitMs: number, builder: PostgresqlBuilder): string[] {
    // The foreign key takes a reference's lock later. Taking it now is worth its cost only in order to
    // find out which row is locked, or to queue for it.
    const isDefaultWait = lockWaitMs > 0 && lockWaitMs === this.limits.lockWaitMs;
    return lookups.map((lookup) => {
      const { lock } = lookup;
      const isPlainRead = !lock || lock === 'latest' || (lock === 'reference' && isDefaultWait);
      const lockClause = isPlainRead ? '' : LOCK_CLAUSES[lock] + (lockWaitMs === 0 ? ' SKIP LOCKED' : '');
      return formatLookup(lookup, lockClause, builder);
    });
  }
}
