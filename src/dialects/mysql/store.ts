import { toCounterRow, type Counter, type CounterChange, type CounterRow } from '../../store/counter';
import type { Executor } from '../../store/executor';
import type {
  Aggregation,
  Change,
  GroupSummary,
  Lookup,
  Search,
  SearchResult,
  Selection,
  Update,
} from '../../store/filter';
import type { Limits } from '../../store/limits';
import { assertRowCount, readGroupSummary, readRows, Store } from '../../store/store';
import { splitIntoChunks } from '../../store/table';
import { MysqlBuilder } from './builder';
import { formatCounterLock, formatCounterUpdate, getTableReference } from './counters';
import { formatLookup, formatSearch, sortRows } from './search';
import { formatLockingSelect, formatWrite } from './statements';

// Well under the protocol's limit of 65,535.
const MAX_PARAMETERS = 20_000;

/** A row of a read: the name of its query, and its value as JSON. */
export interface Item {
  kind: string;
  item: string;
}

const parseItems = <Value = object>(items: Item[], expectedKind: string): Value[] =>
  items.filter(({ kind }) => kind === expectedKind).map(({ item }) => JSON.parse(item));

/** The session's side of the store's statements. */
export interface StatementSender {
  /** Sets the session's timeouts, and returns the executor for statements that may wait for a lock. */
  prepareToLock(lockWaitMs?: number): Promise<Executor>;
  /** Sends the union of `queries`, which return `Item` rows and take no lock. */
  sendRead(queries: string[], values: unknown[], isByKey?: boolean): Promise<Item[]>;
}

export class MysqlStore extends Store {
  constructor(
    limits: Limits,
    private readonly sender: StatementSender,
  ) {
    super(limits);
  }

  async search<Row extends object, Child extends object>(
    search: Search<Row, Child>,
  ): Promise<SearchResult<Row, Child>> {
    const builder = new MysqlBuilder();
    const items = await this.sender.sendRead(formatSearch(search, builder), builder.values);
    return {
      rows: sortRows(readRows(search.table, parseItems(items, 'row')), search),
      children: search.children ? readRows(search.children.table, parseItems(items, 'child')) : [],
    };
  }

  async count(selection: Selection): Promise<number> {
    const builder = new MysqlBuilder();
    const query = `SELECT 'count', CAST(COUNT(*) AS CHAR) ${builder.formatSelection(selection)}`;
    return Number((await this.sender.sendRead([query], builder.values))[0]!.item);
  }

  async summarize(aggregation: Aggregation): Promise<GroupSummary[]> {
    const { groupBy, min } = aggregation;
    const builder = new MysqlBuilder();
    const query = `(SELECT 'group', CAST(JSON_ARRAY(\`${groupBy}\`, COUNT(*), MIN(\`${min}\`)) AS CHAR)
      ${builder.formatSelection(aggregation)} GROUP BY \`${groupBy}\`)`;
    const items = await this.sender.sendRead([query], builder.values);
    return parseItems<unknown[]>(items, 'group').map(readGroupSummary);
  }

  protected updateRows(update: Update): Promise<number> {
    return this.sendWrite((builder) => builder.formatUpdate(update));
  }

  remove(selection: Selection): Promise<number> {
    return this.sendWrite((builder) => `DELETE ${builder.formatSelection(selection)}`);
  }

  protected async loadRows(lookups: Lookup[], lockWaitMs: number): Promise<object[][]> {
    const results: object[][] = [];
    for (const lookup of lookups)
      results.push(readRows(lookup.table, await this.loadLookup(lookup, lockWaitMs)));
    return results;
  }

  protected async saveRows(changes: Change[]): Promise<void> {
    for (const change of changes) {
      const { table, patch } = change;
      if (patch) await this.update({ table, ...patch });
      for (const kind of ['update', 'insert'] as const)
        for (const rows of splitIntoChunks(change[kind] ?? [], table.columns.length, MAX_PARAMETERS))
          await this.sendWrite((builder) => formatWrite(table, rows, kind, builder));
    }
  }

  async lockCounters(counter: Counter, ids: string[]): Promise<CounterRow[]> {
    const [builder, executor] = [new MysqlBuilder(), await this.sender.prepareToLock()];
    const sql = formatCounterLock(counter, await getTableReference(executor, counter), ids, builder);
    return (await executor.query(sql, builder.values)).map(({ id, units }) => toCounterRow(id, units));
  }

  protected async writeCounters(counter: Counter, changes: CounterChange[]): Promise<CounterChange[]> {
    const table = await getTableReference(await this.sender.prepareToLock(), counter);
    const rowCount = await this.sendWrite((builder) => formatCounterUpdate(counter, table, changes, builder));
    assertRowCount(counter.table, rowCount, changes.length);
    return changes;
  }

  private async loadLookup(lookup: Lookup, lockWaitMs: number): Promise<object[]> {
    const builder = new MysqlBuilder();
    if (!lookup.lock)
      return parseItems(
        await this.sender.sendRead([formatLookup(lookup, builder)], builder.values, true),
        'row',
      );
    // A reference is locked for update too. Its foreign key would wait later, for a whole second or more.
    const executor = await this.sender.prepareToLock(lockWaitMs);
    return executor.query(formatLockingSelect(lookup, lockWaitMs, builder), builder.values);
  }

  private async sendWrite(format: (builder: MysqlBuilder) => string): Promise<number> {
    const builder = new MysqlBuilder();
    return (await this.sender.prepareToLock()).execute(format(builder), builder.values);
  }
}
